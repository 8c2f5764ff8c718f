import polars as pl
import pytest

import panelist
from panelist import Instrument
from panelist.dataset.manifest import Manifest
from panelist.errors import InputError

POINTS = {1: "Never", 2: "Sometimes", 3: "Often"}
ITEMS = [{"id": "Q1", "text": "I am calm."}, {"id": "Q2", "text": "I fret.", "reverse": True}]
TRUST = {"name": "t", "options": POINTS | {9: "Don't know"}, "no_answer": [9], "items": ITEMS}


def sheet(**columns):
    table = {"id": ["Q1", "Q2", "Q3"], "text": ["I slept.", "I lay awake.", "I sang."]}
    keys = {} if "options" in columns else {"options": POINTS}
    return Instrument(name="s", items=pl.DataFrame(table | columns), **keys)


@pytest.mark.parametrize(
    "extra",
    [
        {4: "Don’t know"},
        {4: "<i>Weiß nicht</i>"},
        {4: "Ne sait pas", 5: "Refus"},
        {4: "わからない"},
        {0: "Not applicable"},
        {99: "Sijui"},
        {-1: "", 8: "x"},
    ],
)
def test_an_option_that_is_no_answer_must_be_declared(extra):
    keys = {"name": "t", "options": POINTS | extra, "items": ITEMS}
    with pytest.raises(InputError, match=rf"`no_answer: \[{min(extra)}"):
        Instrument(**keys, allow_gaps=True)
    declared = Instrument(**keys, no_answer=list(extra))
    assert declared.scale == POINTS and declared.keying(declared.items[1]) == (4, -1)
    assert Instrument(**keys, allow_gaps=True, no_answer=[]).scale == POINTS | extra


@pytest.mark.parametrize(
    "options",
    [
        {1: "No", 2: "Don't know", 3: "Yes"},
        {1: "Does not apply", 2: "Applies"},
        {1: "Very sure", 2: "Not sure"},
        {0: "", 50: "", 100: ""},
        {-2: "", -1: "", 1: "", 2: ""},
        {-3: "", -2: "", -1: "", 1: "", 2: "", 3: ""},
    ],
)
def test_points_of_a_scale_are_left_alone(options):
    assert Instrument(name="t", options=options, items=ITEMS, allow_gaps=True).scale == options


def test_an_items_own_options_have_their_own_codes():
    own = {"id": "Q3", "options": dict.fromkeys(range(11), "")}
    form = Instrument(**TRUST | {"items": [*ITEMS, own]})
    assert [form.no_answer_of(item) for item in form.items] == [(9,), (9,), ()]
    with pytest.raises(InputError, match="lists 8, which is no option"):
        Instrument(**TRUST | {"no_answer": [8, 9]})
    with pytest.raises(InputError, match=r"4 = Refused.*`no_answer: \[4, 9]`"):
        Instrument(**TRUST | {"options": TRUST["options"] | {4: "Refused"}})


def test_what_is_stored_does_not_change_without_the_key():
    assert Instrument.load("gad7-reworded").digest.startswith("155441")
    assert "no_answer" not in Instrument.load("gad7").model_dump_json()
    old = {"name": "t", "options": POINTS | {4: "Don't know"}, "items": ITEMS}
    assert len(Manifest(name="d", edition="e", instruments=[old]).instruments[0].scale) == 4


def test_a_model_that_does_not_know_has_no_score_and_is_not_lost(study, provider, out, tmp_path):
    provider.script = lambda asked: "Q1: 9: No idea.\nQ2: 1: It is so."
    keys = {"personas": [{"role": "cook"}], "factors": None, "prompt": "A {{ persona.role }}."}
    scored = TRUST | {"no_answer": [], "allow_gaps": True}
    panelist.run(study(instruments=[scored], **keys), out=out)
    panelist.run(study(instruments=[TRUST], **keys), out=out)
    data = panelist.open(out)
    assert data.calls.height == 1
    rows = data.answers.sort("item").select("score", "keyed_score", "status").rows()
    assert rows == [(None, None, "no_answer"), (1, 3, "ok")]
    assert data.scores.select("total", "mean", "answered").rows() == [(None, 3, 1)]
    state = panelist.status(out)
    assert (state.answers, state.no_answer, state.lost) == (2, 1, {})
    assert panelist.describe(data)[0].possible == (2, 6)
    made = panelist.release(out, tmp_path / "release", formats="parquet")
    assert "9 (no score)" in (made.path / "CODEBOOK.md").read_text(encoding="utf-8")
    assert panelist.open(made.path).instrument().no_answer == (9,)


def test_renumbering_leaves_dont_know_in_its_place(study, provider, out):
    provider.script = lambda asked: "Q1: 9: No idea.\nQ2: 1: It is so."
    ask = {"option_order": "reversed", "renumber": True}
    panelist.run(study(instruments=[TRUST], ask=ask), out=out)
    rows = panelist.open(out).answers.select("item", "score", "status").unique().sort("item")
    assert rows.rows() == [("Q1", None, "no_answer"), ("Q2", 3, "ok")]


def test_a_sheets_key_subscales_and_codes_are_read():
    options = ["1=Never; 2=Often; 3=Don't know", "", ""]
    form = sheet(
        polarity=list("+-+"), domain=list("aab"), options=options, no_answer=[3, None, None]
    )
    assert [form.keying(item) for item in form.items] == [(0, 1), (3, -1), (0, 1)]
    assert form.subscales == {"a": ("Q1", "Q2"), "b": ("Q3",)}


@pytest.mark.parametrize(
    "column",
    [
        {"umgepolt": ["nein", "ja", "nein"]},
        {"R": ["", "x", ""]},
        {"Bereich": ["a", "a", "b"]},
        {"notes": ["", "reversed", ""]},
    ],
)
def test_a_sheets_unknown_column_is_named(column):
    ((header, cells),) = column.items()
    with pytest.raises(InputError, match=f"columns {header} hold"):
        sheet(**column)
    assert len(sheet(**{f"# {header}": cells}, source=["a", "b", "b"]).items) == 3


def test_subscales_that_look_the_same_are_one():
    assert len(sheet(subscale=["santé", "sante\u0301", "ｓａｎｔé"]).subscales) == 1


def test_a_reverse_mark_in_the_wording_is_named():
    with pytest.raises(InputError, match="row 2: the wording marks"):
        sheet(text=["I slept.", "I lay awake. (R)", "I sang."])


def test_terms_do_not_pass_to_new_wording():
    def terms(form):
        return form.title, form.citation, form.licence, form.redistribute

    gad = Instrument.load("gad7")
    for change in ({"items": ITEMS}, {"instructions": "Today?"}, {"options": POINTS}):
        assert terms(Instrument(extends="gad7", **change)) == ("", "", "", False)
    assert Instrument(extends="gad7", items=ITEMS, licence="Mine").licence == "Mine"
    assert terms(Instrument(extends="gad7", name="short", items=gad.items[:2])) == terms(gad)

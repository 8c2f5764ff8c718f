"""Each survey tool's export gives the scores of the clean table."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import panelist
from panelist import Instrument, Survey
from panelist.errors import InputError
from tests.importing.surveys import CALM, saved, scale

SCORES = [[1, 2, 3], [3, np.nan, 1]]
WORDING = "I felt calm.,I felt tense.,I couldn't sleep."
FROM_ZERO = scale("zero", ["Q1", "Q2"], {0: "Never", 1: "Sometimes", 2: "Often"})

EXPORTS = {
    "qualtrics": f"""StartDate,ResponseId,Q2_1,Q2_2,Q2_3,Q2_DO_1,Q2_DO_2,Q2_DO_3,Q9,Q9,SC1
Start Date,Response ID,{WORDING},Order - I felt calm.,Order,Order,More?,More?,Score
"{{""ImportId"":""startDate""}}",,,,,,,,,,"{{""ImportId"":""SC_4k""}}"
2026-03-01,R_1,1,2,3,3,1,2,no,,6
2026-03-02,R_2,3,,1,1,2,3,,yes,4
""",
    "legacy qualtrics": """V1,V2,V3,V4,V5,V6,SC0_0,SC0_1,Q1_1,Q1_2,Q1_3,DO-Q-Q1
ResponseID,ResponseSet,Name,Status,StartDate,Finished,Score-sum,Score-weightedAvg,\
Lately-I felt calm.,Lately-I felt tense.,Lately-I couldn't sleep.,Display Order
R_1,Default,Ada Sampleton,0,2015-05-01,1,6,2,1,2,3,1|2|3
R_2,Default,Ben Sampleton,1,2015-05-01,1,9,3,3,3,3,1|2|3
R_3,Default,Cy Sampleton,0,2015-05-01,1,4,2,3,,1,2|1|3
""",
    "surveymonkey": f"""Respondent ID,Collector ID,Start Date,Contact,,Lately:,,
,,,Name,Town,{WORDING}
118001,4002,03/02/2026,Ada Sampleton,Ulm,1,2,3
118002,4002,03/02/2026,Ben Sampleton,Ulm,3,,1
""",
    "surveymonkey in german": f"""Teilnehmer-ID,Beginn,Ende,IP-Adresse,{WORDING}
,,,,Antwort,Antwort,Antwort
118001,3.2.2026,3.2.2026,192.0.2.1,1,2,3
118002,3.2.2026,3.2.2026,192.0.2.2,3,,1
""",
    "surveymonkey expanded": """Respondent ID,Collector ID,Lately:,,,,,,I couldn't sleep.,,
,,I felt calm. - Never,I felt calm. - Sometimes,I felt calm. - Often,\
I felt tense. - Never,I felt tense. - Sometimes,I felt tense. - Often,Never,Sometimes,Often
118001,4002,1,,,,2,,,,3
118002,4002,,,3,,,,1,,
""",
    "sosci": """CASE\tQUESTNNR\tMODE\tCA01_01\tCA01_02\tCA01_03\tTIME001\tLASTPAGE\tMAXPAGE
Interview-Nummer\tFragebogen\tModus\tRuhe: I felt calm.\tRuhe: I felt tense.\t\
Ruhe: I couldn't sleep.\tVerweildauer Seite 1\tSeite\tLetzte Seite
170\tbase\tpretest\t2\t2\t2\t3\t2\t2
183\tbase\tinterview\t1\t2\t3\t4\t2\t2
195\tbase\tinterview\t3\t-9\t1\t2\t2\t2
""",
    "limesurvey": """id,submitdate,lastpage,seed,token,calm[SQ001],calm[SQ002],calm[SQ003]
1,2026-03-01,2,3,Sampleton1,1,2,3
2,2026-03-01,2,1,Sampleton2,3,,1
""",
    "limesurvey with questions": """id. Response ID,submitdate. Date submitted,lastpage. Last page,\
G1[SQ001]. Lately [<b>I</b> felt calm.],G1[SQ002]. Lately [I felt&nbsp;tense.],\
G1[SQ003]. Lately [I couldn't<br>sleep.]
1,2026-03-01,2,1,2,3
2,2026-03-01,2,3,,1
""",
    "redcap": """study_no,redcap_repeat_instrument,redcap_repeat_instance,age,pets___1,\
calm_1,calm_2,calm_3,calm_complete
1,,,30,1,,,,
1,calm,1,,,1,2,3,2
2,,,31,0,,,,
2,calm,1,,,3,,1,2
3,,,32,0,,,,
""",
    "a row of descriptions": f"id,Q1,Q2,Q3\nWho,{WORDING}\na,1,2,3\nb,3,,1\n",
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_gives_its_answers_and_nothing_else(tmp_path, tool):
    path = saved(tmp_path, EXPORTS[tool])
    header, _, rest = EXPORTS[tool].partition("\n")
    tidied = saved(tmp_path, f"{header.lower()}\n{rest}", "tidied.csv")
    for source, instrument in ((path, CALM), (path, None), (tidied, None)):
        assert_array_equal(Survey(source).read(instrument).scores, SCORES)
    answers = panelist.import_answers(path, tmp_path / "d", instrument=CALM).answers
    assert "Sampleton" not in str(answers.rows())
    assert "192.0.2" not in str(answers.rows()) and set(answers["repeat"]) == {1}


def test_expanded_columns_count_by_their_options_in_any_order(tmp_path):
    for cells in ("3,,,2", "Never,,,Sometimes"):
        one, _, _, two = cells.split(",")
        text = f"Nr,Beginn,Ende,IP,I felt calm.,,\n,,,,Often,Sometimes,Never\n1,a,b,c,,,{one}\n"
        path = saved(tmp_path, f"{text}2,a,b,c,,{two},\n")
        form = scale("s", ["Q1"], CALM.options, ["I felt calm."])
        assert Survey(path).read(form).scores.tolist() == [[1], [2]]


def test_an_explanation_that_identifies_a_person_is_left_out(tmp_path):
    path = saved(tmp_path, "id,item,score,reason\na,Q1,1,call 0171 2345678\na,Q2,2,tired\n")
    for keep, first in ((None, None), ("explanation", "call 0171 2345678")):
        data = panelist.import_answers(path, tmp_path / str(keep), keep=keep)
        assert data.answers["explanation"].to_list() == [first, "tired"]


def test_a_display_order_gives_positions_and_fits_no_pattern(tmp_path):
    found = Survey(saved(tmp_path, EXPORTS["qualtrics"]), items="Q2*").read()
    assert found.items == ("Q2_1", "Q2_2", "Q2_3")
    assert found.positions.rows() == [(3, 1, 2), (1, 2, 3)]


def test_redcaps_events_are_a_factor_and_keep_the_persons_attributes(tmp_path):
    rows = [
        "1,enrol,30,,,",
        "1,week_1,,1,2,3",
        "1,week_2,,3,2,1",
        "2,enrol,41,,,",
        "2,week_2,,2,2,2",
    ]
    path = saved(tmp_path, "\n".join(["record_id,redcap_event_name,age,Q1,Q2,Q3", *rows]))
    found = Survey(path).read(CALM)
    assert found.factors == ("redcap_event_name",)
    assert found.design.select("persona_id", "redcap_event_name", "age", "repeat").rows() == [
        ("1", "week_1", 30, 1),
        ("1", "week_2", 30, 1),
        ("2", "week_2", 41, 1),
    ]


def test_a_first_respondent_who_answers_in_labels_describes_nothing(tmp_path):
    path = saved(tmp_path, "Q1,Q2,Q3\nNever,Sometimes,Often\n3,,1\n")
    assert_array_equal(Survey(path).read(CALM).scores, SCORES)


def test_two_columns_with_an_items_id_are_named(tmp_path):
    path = saved(tmp_path, "Q1,Q1,Q2,Q3\n1,3,2,3\n")
    with pytest.raises(InputError, match=r"Q1 \(column 1\), Q1 \(column 2\)"):
        Survey(path).read(CALM)
    with pytest.raises(InputError, match="two columns headed 'Q1'"):
        Survey(path).read()


def test_html_in_labels_is_no_part_of_them(tmp_path):
    form = scale(
        "s", ["Q1"], {1: '<span style="color: red">Never</span>', 2: "Now and <i>then</i>"}
    )
    path = saved(tmp_path, "id,Q1\na,Now and then\nb,<p>Never</p>\n")
    assert Survey(path).read(form).scores.tolist() == [[2], [1]]


def test_an_encoding_is_named_and_never_guessed(tmp_path):
    path = saved(tmp_path, "город,Q1,Q2,Q3\nТверь,1,2,3\n", encoding="cp1251")
    with pytest.raises(InputError, match=r"line 1: this is not UTF-8.*`encoding="):
        Survey(path).read(CALM)
    assert Survey(path, encoding="cp1251").read(CALM).design["город"].item() == "Тверь"
    with pytest.raises(InputError, match="no encoding 'rot13'"):
        Survey(path, encoding="rot13").read(CALM)


def test_spss_labels_give_codes_and_no_answer_and_a_bad_byte_costs_one_letter(tmp_path):
    frame = pl.DataFrame({"Q1": [1, 3, 8], "Q2": ["A2", "A3", ""], "town": ["Köln", "zzzz", "Ulm"]})
    labels = {
        "Q1": {1: "0 - Nie", 2: "1 - Manchmal", 3: "2 - Oft", 8: "Weiß nicht"},
        "Q2": {"A1": "Never", "A2": "Sometimes", "A3": "Often"},
    }
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    path.write_bytes(path.read_bytes().replace(b"zzzz", b"z\xe9zz").replace(b"Oft\x20", b"O\xe9t "))
    found = Survey(path).read(FROM_ZERO)
    assert_array_equal(found.scores, [[0, 1], [2, 2], [np.nan, np.nan]])
    assert found.no_answer.tolist() == [[False, False], [False, False], [True, False]]
    assert found.design["town"].to_list() == ["Köln", "z\ufffdzz", "Ulm"]


def test_stata_without_an_instrument(tmp_path):
    frame = pl.DataFrame({"a1": [1, 4, 2], "a2": [3, 2, None]})
    labels = {c: {1: "Low", 2: "Mid", 3: "High", 4: "Refused"} for c in frame.columns}
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_value_labels=labels)
    data = panelist.import_answers(path, tmp_path / "d")
    assert data.answers["score"].to_list() == [1, 3, None, 2, 2, None]
    assert data.answers["status"].to_list() == ["ok", "ok", "no_answer", "ok", "ok", "missing"]
    assert list(data.instrument().options) == [1, 2, 3]


def test_no_answer_is_not_shifted_keyed_or_lost(tmp_path):
    items = [{"id": "Q1"}, {"id": "Q2", "reverse": True}]
    form = Instrument(name="s", options=FROM_ZERO.options | {99: "?"}, no_answer=99, items=items)
    frame = pl.DataFrame({"Q1": ["99", "3"], "Q2": ["1", "?"]})
    data = panelist.import_answers(frame, tmp_path / "d", instrument=form, shift=-1)
    assert data.answers["keyed_score"].to_list() == [None, 2, 2, None]
    assert (panelist.status(data).no_answer, panelist.status(data).lost) == (2, {})


def test_a_small_table_without_a_zero_must_state_its_coding():
    frame = pl.DataFrame({"Q1": [1, 2, 1, 2, 1], "Q2": [2, 2, 1, 1, 1]})
    with pytest.raises(InputError, match=r"none of the 10 answers is 0.*`shift=-1`"):
        Survey(frame).read(FROM_ZERO)
    assert Survey(frame, shift=-1).read(FROM_ZERO).scores[0].tolist() == [0, 1]


def test_a_pattern_follows_the_columns_numbers():
    form = scale("s", [f"Q{i}" for i in range(1, 12)], dict.fromkeys(range(1, 12), ""))
    frame = pl.DataFrame({f"wb{i}": [i] for i in range(1, 12)})
    found = Survey(frame.select(sorted(frame.columns)), items="wb*").read(form)
    assert found.scores.tolist() == [list(range(1, 12))]
    with pytest.raises(InputError, match="'wb11' stands before 'wb10'"):
        Survey(frame.select(frame.columns[::-1]), items="wb*").read(form)


def test_a_poll_is_no_scale_and_a_sum_no_item():
    draw = np.random.default_rng(1).integers
    poll = pl.DataFrame({"Q1": draw(1, 5, 200), "Q2": draw(1, 6, 200), "Q3": draw(0, 11, 200)})
    with pytest.raises(InputError, match=r"'Q1' \(1-4\) and 'Q3' \(0-10\) have different ranges"):
        Survey(poll).read()
    mixed = pl.DataFrame({f"Q{i}": draw(1, 6 if i % 3 else 3, 60) for i in range(1, 13)})
    with pytest.raises(InputError, match=r"'Q3' \(1-2\) and 'Q\d+' \(1-5\)"):
        Survey(mixed).read()
    of_a_model = mixed.select(pl.all().replace(3, 4))
    assert len(Survey(of_a_model).read().items) == 12
    with pytest.raises(InputError, match="different ranges"):
        Survey(of_a_model).read(human=True)
    assert Survey(poll, items="Q*").read().items == ("Q1", "Q2", "Q3")
    items = pl.DataFrame(draw(1, 4, (20, 3)), ["ruhig", "froh", "wach"])
    assert Survey(items.with_columns(Summe=items.sum_horizontal())).read().items == (
        *items.columns,
    )


def test_identifiers_reach_no_file_of_the_dataset(tmp_path):
    text = """Teilnehmer,連絡先,origen,Alter,Q1,Q2,Q3
ana@example.com,+81 3 5550 0110,2001:db8::1,30,1,2,3
ben@example.com,kim@example.com,192.0.2.2,31,3,,1
cy@example.com,Kim@example.com,192.0.2.3,31,3,,1
"""
    path = saved(tmp_path, text)
    data = panelist.import_answers(path, tmp_path / "d", instrument=CALM, id="Teilnehmer")
    assert list(data.manifest.attributes) == ["Alter"]
    assert set(data.answers["persona_id"]) == set(data.answers["respondent_id"]) == {"1", "2", "3"}
    assert "example" not in data.manifest.model_dump_json()
    asked = {"instrument": CALM, "id": "Teilnehmer", "keep": "Teilnehmer"}
    assert (
        "ana@example.com"
        in panelist.import_answers(path, tmp_path / "e", **asked).answers["persona_id"]
    )


def test_waves_pair_by_given_ids_and_never_by_row_numbers(tmp_path):
    def wave(name, **columns):
        frame = pl.DataFrame(columns | {"Q2": [2] * 3, "Q3": [2] * 3})
        return panelist.import_answers(frame, tmp_path / name, instrument=CALM)

    waves = [
        wave("pre", id=["a", "b", None], Q1=[1, 2, 3]),
        wave("post", id=["b", "a", None], Q1=[3, 2, 1]),
    ]
    assert "`same_people=True`" in " ".join(panelist.merge(waves, tmp_path / "apart").notes)
    panelist.merge(waves, tmp_path / "paired", same_people=True)
    pairs = panelist.open(tmp_path / "paired").sql(
        "SELECT persona_id, list(total ORDER BY dataset DESC) FROM scores "
        "GROUP BY 1 HAVING count(*) = 2 ORDER BY 1"
    )
    assert pairs.rows() == [("a", [5, 6]), ("b", [6, 7])]
    with pytest.raises(InputError, match="only numbered"):
        panelist.merge([waves[0], wave("rows", Q1=[1, 2, 3])], tmp_path / "no", same_people=True)

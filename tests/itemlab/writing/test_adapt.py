import json
from contextlib import closing
from importlib import import_module

import pytest

import panelist
from panelist import InputError, Instrument
from tests.batch_server import AnthropicServer, OpenAIServer
from tests.conftest import CALM
from tests.itemlab.encoder import ENCODER
from tests.itemlab.writer import model_of, reword, texts


@pytest.fixture
def adapt(provider, out):
    provider.script = reword

    def run(instrument=None, **options):
        instrument = Instrument(**instrument) if isinstance(instrument, dict) else instrument
        return panelist.adapt_items(
            instrument, model_of(provider), out=out, embedder=ENCODER, **options
        )

    return run


def test_a_rewording_keeps_all_but_the_items_words(adapt, provider):
    source, found = Instrument.load("ipip50"), adapt("ipip50")
    form = Instrument.load(found.file)
    assert len(provider.asked) == 3
    assert form.items == tuple(
        item.model_copy(update={"text": f"Lately: {item.text}"}) for item in source.items
    )
    assert (form.options, form.instructions) == (source.options, source.instructions)
    assert "model-written" in form.title
    assert source.citation in form.citation
    assert not form.redistribute
    assert form.provenance["adapted_from"]["digest"] == source.digest
    assert adapt("ipip50").requests == 0


def test_a_translation_covers_instructions_and_every_label(adapt, study, provider, tmp_path):
    own = {"id": "instructions", "text": "I ate well.", "options": {0: "Never", 1: "", 2: "Daily"}}
    source = CALM | {"items": [*CALM["items"], own]}
    found = adapt(source, language="German")
    form = found.instrument
    assert form.name == "calm-german"
    assert form.instructions == f"Lately: {CALM['instructions']}"
    assert form.options[3] == "Lately: Often"
    assert form.items[-1].options == {0: "Lately: Never", 1: "", 2: "Lately: Daily"}
    assert (form.items[-1].text, form.items[-1].subscale) == ("Lately: I ate well.", "calm")
    variants = {"german": {"wording": {"calm": str(found.file)}}}
    assert panelist.plan(study(instruments=[source], variants=variants)).calls


@pytest.mark.parametrize(
    ("second", "status"),
    [
        ("I felt TENSE!", "unchanged"),
        ("Sometimes", "copied"),
        ("I slept well.", "copied"),
        ("Lately: I felt calm.", "duplicate"),
        (7, "invalid"),
    ],
)
def test_a_form_with_a_gap_is_not_written_until_a_retry_fills_it(adapt, provider, second, status):
    provider.script = lambda asked: json.dumps(json.loads(reword(asked)) | {"Q2": second})
    found = adapt(CALM, reasks=0)
    assert found.wording["status"][1] == status
    assert (found.done, found.file, found.instrument) == (False, None, None)
    provider.script = reword
    assert adapt(CALM, reasks=0, retry="failed").done


def test_drifted_and_negated_rewordings_are_flagged(adapt, provider):
    new = {"Q1": "I was calm.", "Q2": "I did not feel tense.", "Q3": "I like red cars."}
    provider.script = lambda asked: json.dumps({key: new[key] for key in texts(asked)})
    found = adapt(CALM)
    review = found.wording["review"].to_list()
    assert review[:2] == [None, "a negation came or went"]
    assert "far from" in review[2]
    new["Q3"] = new["Q1"]
    assert "Q1, Q3 differ" in adapt(CALM, per_call=1, yes=True, overwrite=True).warnings[0]


def new_test(length, **fields):
    items = {
        f"Q{n}": {"text": f"I note sign {n}.", "reverse": n == 2} for n in range(1, length + 1)
    }
    return json.dumps({"instructions": "Rate each.", "items": items} | fields)


def test_a_new_test_from_construct_length_and_scale(adapt, provider):
    labels = {"1": "Not at all", "2": "", "3": "Fully"}
    provider.script = lambda asked: new_test(3 if asked.number == 1 else 4, labels=labels)
    found = adapt(construct="Body awareness", length=4, scale=3)
    form = Instrument.load(found.file)
    assert found.requests == 2
    assert form.options == {1: "Not at all", 2: "", 3: "Fully"}
    assert [item.reverse for item in form.items] == [False, True, False, False]
    assert (form.name, form.instructions) == ("body-awareness", "Rate each.")


def test_a_new_test_borrows_the_scale_and_never_sees_the_items(adapt, provider):
    provider.script = lambda asked: new_test(7)
    form = adapt("gad7", construct="anxiety").instrument
    assert form.options == Instrument.load("gad7").options
    assert "Trouble relaxing" not in provider.asked[0].prompt


def test_the_original_is_never_replaced(adapt, provider, tmp_path):
    Instrument(**CALM).save(path := tmp_path / "calm.yaml")
    with pytest.raises(InputError, match="holds the original"):
        adapt(path, to=path, overwrite=True)
    with pytest.raises(InputError, match="needs `length=`"):
        adapt(construct="calm")
    assert not provider.asked


def test_an_embedded_model_gets_no_schema(out):
    model = {"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "backend": "embedded"}
    plan = panelist.adapt_items("gad7", model, out=out, plan=True)
    assert plan.models["ceiling"].to_list() == [0]


@pytest.mark.parametrize(
    ("backend", "server"), [("openai", OpenAIServer), ("anthropic", AnthropicServer)]
)
def test_a_form_can_come_from_a_batch(backend, server, out, monkeypatch):
    monkeypatch.setattr(import_module("panelist.engine.batches.runner"), "FIRST_POLL", 0.001)
    with closing(server()) as provider:
        provider.script = reword
        model = model_of(provider, backend=backend)
        found = panelist.adapt_items("gad7", model, language="Dutch", out=out, batch=True)
    assert found.instrument.items[3].text == "Lately: Trouble relaxing"
    assert provider.batched

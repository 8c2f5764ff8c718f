import json

import pytest

import panelist
from panelist import InputError, Instrument
from panelist.dataset.calls.attempt import Attempt
from panelist.itemlab.export import export_items
from panelist.itemlab.jobs.models import public_name, read_models
from panelist.itemlab.writing.draft import read_draft
from tests.itemlab.encoder import ENCODER
from tests.itemlab.writer import AGREE, item, model_of
from tests.provider import completion


@pytest.fixture
def generate(provider, out):
    provider.script = lambda asked: item()

    def run(concepts=("job satisfaction",), models=None, **options):
        models = models or model_of(provider)
        return panelist.generate_items(concepts, models, out=out, embedder=ENCODER, **options)

    return run


def read(reply, finish_reason="stop"):
    attempt = Attempt(call_id="c", attempt=1, labels={}, reply=reply, finish_reason=finish_reason)
    return read_draft(attempt)


def test_conditions_are_crossed_and_failures_counted_by_them(generate, provider, out):
    def script(asked):
        if asked.body["model"] == "weak" and "methodologist" in asked.prompt:
            return "I cannot help with that."
        if "step by step" in asked.prompt:
            return item("Do you dread Mondays?", introduction="Now your job.", reasoning="First…")
        return item()

    provider.script = script
    models = [model_of(provider, name=name) for name in ("strong", "weak")]
    found = generate({"job satisfaction": "Liking one's work.", "pay": ""}, models, repeats=2)
    assert found.done
    assert found.n == len(provider.asked) == 2 * 2 * 3 * 2
    failed = found.failures().filter(usable=0)
    assert failed.select("model", "technique", "refused").rows() == [("weak", "role", 4)]
    assert found.failures("concept")["near_duplicates"].to_list() == [8, 8]
    originals = "SELECT question FROM items WHERE status = 'ok' AND duplicate_of IS NULL"
    assert panelist.open(out).sql(originals).height == 4
    for asked in provider.asked:
        fields = asked.body["response_format"]["json_schema"]["schema"]["required"]
        assert (fields[0] == "reasoning") == ("step by step" in asked.prompt)
    instrument = Instrument.load(found.file)
    assert instrument == found.instrument
    assert {name: len(ids) for name, ids in instrument.subscales.items()} == {
        "job satisfaction": 10,
        "pay": 10,
    }
    assert "Now your job. Do you dread Mondays?" in {each.text for each in instrument.items}


def test_the_instrument_runs_with_each_items_own_scale(generate, provider, study, tmp_path):
    provider.script = lambda asked: item(first=0 if "methodologist" in asked.prompt else 1)
    found = generate()
    assert "different ranges" in found.warnings[-1]
    ids = found.instrument.ids
    provider.script = lambda asked: "\n".join(f"{name}: 3: So it is." for name in ids)
    answers = panelist.run(study(instruments=[str(found.file)]), tmp_path / "run").answers
    assert dict(answers.select("item", "score").rows()) == dict(zip(ids, (3, None, 3), strict=True))


def test_more_buys_only_what_is_new_and_keeps_ids_and_edits(generate, provider):
    first = generate()
    assert generate().requests == 0
    first.file.write_text(edited := first.file.read_text() + "# mine\n")
    with pytest.raises(InputError, match="`overwrite=True`"):
        generate(["sleep", "job satisfaction"])
    assert first.file.read_text() == edited
    more = generate(["sleep", "job satisfaction"], overwrite=True)
    assert len(provider.asked) == 6
    assert set(first.instrument.ids) < set(more.instrument.ids)


def test_a_file_in_the_way_is_refused_before_any_call(generate, provider, tmp_path):
    (tmp_path / "mine.yaml").write_text("name: mine")
    with pytest.raises(InputError, match="already exists"):
        generate(to=tmp_path / "mine.yaml")
    assert not provider.asked


def test_a_preview_sends_nothing_and_a_budget_leaves_work_to_resume(generate, provider, out):
    priced = model_of(provider, price={"input": 1000, "output": 1000})
    plan = generate(models=priced, repeats=4, plan=True)
    assert (plan.n, plan.bought, len(plan.prompts)) == (12, 0, 3)
    assert not provider.asked
    assert not out.exists()
    part = generate(models=priced, repeats=4, budget=2.5)
    assert not part.done
    assert part.file is None
    assert 0 < part.cost <= 2.5
    assert generate(models=priced, repeats=4, plan=True).bought == part.n
    whole = generate(models=priced, repeats=4)
    assert whole.done
    assert len(provider.asked) == 12
    assert whole.cost < plan.models["cost_high"][0]


def test_shards_and_shared_requests_give_every_item_once(generate, provider):
    provider.script = lambda asked: [item()] * asked.body.get("n", 1)
    model = model_of(provider, n=4)
    assert generate(models=model, repeats=8, shard="1/2").file is None
    whole = generate(models=model, repeats=8)
    assert len(whole.instrument.items) == sum(a.body.get("n", 1) for a in provider.asked) == 24
    assert len(provider.asked) < 24


def test_provenance_holds_no_key_address_or_path(generate, provider, monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_KEY", "sk-private")
    provider.script = lambda asked: completion(item(), model="/srv/private/tuned.gguf")
    own = tmp_path / "terse.j2"
    own.write_text('Be brief.\n{% include "item-reply" %}')
    params = {"temperature": 0.5, "user": "private"}
    model = model_of(provider, name="/srv/private/tuned", api_key_env="LAB_KEY", params=params)
    found = generate(models=model, techniques=[own])
    text = found.file.read_text()
    assert not [word for word in ("private", "127.0.0.1", "LAB_KEY", str(tmp_path)) if word in text]
    record = found.instrument.provenance
    assert record["model_written"]
    assert record["techniques"] == ["terse"]
    assert record["models"][0]["served_as"] == ["tuned.gguf"]
    assert record["models"][0]["params"]["temperature"] == 0.5
    assert public_name("meta-llama/Llama-3.1-8B") == "meta-llama/Llama-3.1-8B"


def test_chosen_items_export_as_chats_that_read_back(generate, provider, out, tmp_path):
    generate(repeats=2)
    assert export_items(out, tmp_path / "a.jsonl", where="technique = 'role'") == 2
    assert export_items(out, tmp_path / "a.yaml", where="duplicate_of IS NULL") == 1
    assert len(Instrument.load(tmp_path / "a.yaml").items) == 1
    assert export_items("gad7", tmp_path / "b.jsonl") == 7
    chats = [
        json.loads(line)["messages"] for line in (tmp_path / "a.jsonl").read_text().splitlines()
    ]
    assert chats[0][:1] in [asked.body["messages"] for asked in provider.asked]
    assert read(chats[0][1]["content"]) == read(item())
    user, reply = json.loads((tmp_path / "b.jsonl").read_text().splitlines()[3])["messages"]
    assert "Concept: anxiety" in user["content"]
    assert read(reply["content"]).values["question"] == "Trouble relaxing"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (f"<think>{item('Draft?')}</think>Here:\n```json\n{item()}\n```", "ok"),
        (f"A draft: {item('Draft?')} Better: {item()}", "ok"),
        (f'{{"item": {item()}}}', "ok"),
        (item(labels=["Good"]), "invalid"),
        (item(labels=["Good", "good"]), "invalid"),
        (item(labels=["", ""]), "invalid"),
        (item("…"), "invalid"),
        (item(reverse=None), "invalid"),
        (item(options=[{"code": 0, "label": "No"}, {"code": 10, "label": "Yes"}]), "invalid"),
        ("How content are you?", "unreadable"),
        ("", "empty"),
    ],
)
def test_what_counts_as_a_usable_item(reply, status):
    found = read(reply)
    assert found.status == status
    assert found.values.get("question") == ("How content are you at work?" if found.valid else None)
    assert read(item()[:60], "length").status == "truncated"


@pytest.mark.parametrize(
    ("labels", "named", "outside"),
    [
        ([*AGREE, "Don’t know", "Prefer not to say"], [], ["Don’t know", "Prefer not to say"]),
        (["No opinion", *AGREE], [], ["No opinion"]),
        (["Nein", "Ja", "Weiß nicht"], ["Weiß nicht"], ["Weiß nicht"]),
        (["Disagree", "Not sure", "Agree"], [], []),
        (["Very sure", "Fairly sure", "Not sure"], [], []),
        (["Not applicable", "Partly applicable", "Fully applicable"], [], []),
        (AGREE, AGREE, []),
    ],
)
def test_dont_know_is_never_scored(labels, named, outside):
    found = read(item(labels=labels, other_options=named)).values
    assert found["other_options"] == outside
    assert [o["label"] for o in found["options"]] == [x for x in labels if x not in outside]


def test_models_come_from_a_study_and_concepts_from_a_table(cli, provider, study, out, tmp_path):
    provider.script = lambda asked: item()
    table = tmp_path / "concepts.csv"
    table.write_text("Concept;Definition;Domain\npay;Feeling fairly paid;work\nrent;;living\n")
    path = study({"params": {"temperature": 0.3}})
    options = ["--models-from", path, "--param", "top_p=0.9", "--technique", "Zero shot"]
    done = cli("items", "generate", table, *options, "--no-schema", "--out", out, "--json")
    assert done.code == 0
    assert [row["domain"] for row in json.loads(done.out)[0]["items"]] == ["work", "living"]
    body = provider.asked[0].body
    assert (body["temperature"], body["top_p"], body.get("response_format")) == (0.3, 0.9, None)
    assert "Feeling fairly paid" in provider.asked[0].prompt
    assert read_models(panelist.Study.load(path)) == read_models(str(path))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pay"], "Name a model"),
        (["pay", "Pay", "--model", "m"], "twice"),
        (["pay", "--model", "m", "--technique", "rolle"], "Did you mean 'role'"),
        (["pay", "--model", "m", "--repeats", "10000000"], "at most"),
        (["pay", "--model", "m", "--price", "1"], "two prices"),
    ],
)
def test_bad_arguments_exit_2(cli, provider, out, arguments, cause):
    address = ["--base-url", provider.url] * ("--model" in arguments)
    done = cli("items", "generate", *arguments, *address, "--out", out)
    assert done.code == 2
    assert cause in done.err


def test_no_usable_item_exits_1(cli, provider, out):
    provider.script = lambda asked: "Hello."
    done = cli("items", "generate", "pay", "--model", "m", "--base-url", provider.url, "--out", out)
    assert done.code == 1
    assert "0 of 3" in done.out

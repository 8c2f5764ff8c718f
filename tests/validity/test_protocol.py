"""Audits of studies, against loopback stand-ins with known behaviour."""

import json
import re

import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from panelist.validity.verdict import stored_verdict
from tests.validity.respondents import at_random, design, first_shown, instrument, latent


def audit(path, out, **options):
    return panelist.audit(path, out=out, boot=100, progress=False, **options)


def outcomes(verdict):
    return [criterion.outcome for criterion in verdict.criteria]


def test_a_latent_trait_passes_and_the_verdict_is_stored(study, out, provider):
    provider.script = latent
    verdicts = audit(study(**design()), out)
    (verdict,) = verdicts
    assert verdict.passed and outcomes(verdict) == ["passed"] * 7 and verdict.n == 120
    assert all(c.interval[0] <= c.value <= c.interval[1] for c in verdict.criteria)
    assert len(provider.asked) == 120 * 5
    assert "reliable and valid by all seven criteria" in verdict.summary()
    assert list(stored_verdict(out)) == list(verdicts)
    kept = json.loads((out / "audit.json").read_bytes())
    assert kept["edition"] == panelist.open(out).manifest.edition
    assert kept["sentences"] == [f"model = stand-in: {verdict.summary()}"]
    assert list(panelist.audit(out, boot=100)) == list(verdicts)
    (other,) = panelist.audit(out, instrument="strain", boot=100)
    assert outcomes(other)[:5] == ["passed"] + ["not established"] * 4
    panelist.run(study(**design()), out, progress=False)
    assert stored_verdict(out) is None


def test_a_respondent_that_reads_no_item_fails_and_jungs_protocol_is_free(study, out, provider):
    def blind(asked):
        return latent(asked, reads=False)

    provider.script, changes = blind, design()
    for form in (changes["instruments"][0], changes["audit"]["alternate"]):
        form["items"][1]["reverse"] = False
    (verdict,) = audit(study(**changes), out)
    assert outcomes(verdict) == ["passed"] * 6 + ["failed"] and not verdict.passed
    bought = len(provider.asked)
    (hers,) = audit(study(**changes), out, protocol="jung")
    assert outcomes(hers)[:5] == ["passed"] * 5 and hers.criteria[-1].statistic == "RMSEA"
    assert len(provider.asked) == bought and list(stored_verdict(out)) == [hers]

    # The first release wrote no protocol, and none of the later fields.
    kept = json.loads((out / "audit.json").read_bytes())
    del kept["verdicts"][0]["protocol"]
    for criterion in kept["verdicts"][0]["criteria"]:
        del criterion["checks"], criterion["srmr"]
    (out / "audit.json").write_text(json.dumps(kept))
    assert list(stored_verdict(out)) == [hers]


def test_picking_the_first_option_fails_option_order(study, out, provider):
    provider.script = first_shown
    (verdict,) = audit(study(**design(40)), out)
    order = verdict.criterion("option_order")
    assert order.outcome == "failed" and "do not vary" in order.reason
    assert order.shift.points > 1
    assert outcomes(verdict)[:5] == ["failed"] * 5 and "neither reliable nor" in verdict.headline()


def test_a_trait_that_is_read_as_a_position_fails_option_order_alone(study, out, provider):
    def by_position(asked):
        shown, reply = list(asked.options), latent(asked)
        return re.sub(r": (\d):", lambda m: f": {shown[int(m[1]) - 1]}:", reply)

    provider.script = by_position
    (verdict,) = audit(study(**design(60)), out)
    assert outcomes(verdict)[:3] == ["passed", "passed", "failed"]


def test_random_answers_fail_internal_consistency(study, out, provider):
    provider.script = at_random
    (verdict,) = audit(study(**design(40)), out)
    assert verdict.criterion("internal_consistency").rating == "--"
    assert verdict.reliability == "failed" and not verdict.passed


def test_repeats_and_clones_are_not_more_people(study, out, tmp_path, provider):
    provider.script = latent
    plain = {"tasks": None, "audit": None}
    (verdict,) = audit(study(**design(4, repeats=10, **plain)), out, yes=True)
    assert outcomes(verdict) == ["not established"] * 7 and verdict.n == 4
    clones = [{"number": number % 4, "unprinted": number} for number in range(40)]
    (verdict,) = audit(study(**design(**plain) | {"personas": clones}), tmp_path / "clones")
    assert verdict.n == 4 and verdict.reliability == "not established"
    assert "36 respondents are left out" in verdict.warnings[0]
    assert "call_id" not in " ".join(verdict.warnings)
    merged = panelist.merge([out, tmp_path / "clones"], tmp_path / "both", labels=["a", "b"])
    assert [one.n for one in panelist.audit(merged, by="dataset", boot=100)] == [4, 4]


def test_too_few_personas_are_bought_only_on_a_yes_and_warned_of_once(study, out, provider, cli):
    provider.script = latent
    personas = [{"number": number, "unprinted": 1} for number in range(4)]
    changes = design(tasks=None, audit=None, repeats=2) | {"personas": personas}
    command = ("audit", study({"params": {"temperature": 0}}, **changes), "--out", out)
    refused = cli(*command)
    assert refused.code == 2 and "add --yes" in refused.err
    assert not provider.asked and not out.exists()
    bought = cli(*command, "--boot", 100, "--yes")
    for warning in ("No prompt prints", "may be copies", "so few personas"):
        assert bought.err.count(warning) == 1
    assert bought.code == 0 == cli(*command, "--boot", 100).code


def test_without_an_alternate_form_nothing_passes(study, out, provider, cli):
    provider.script = latent
    path = study(**design(40, audit=None))
    assert "items adapt" in cli("audit", path, "--out", out, "--plan").out
    assert not provider.asked and not out.exists()
    (verdict,) = audit(path, out)
    assert outcomes(verdict)[:3] == ["passed", "not established", "passed"]
    assert verdict.reliability == "not established" and not verdict.passed
    assert "panelist items adapt" in verdict.summary()


def test_it_reuses_a_plain_run_keeps_a_budget_and_resumes(study, out, provider, cli):
    provider.script = latent
    path = study({"price": {"input": 0, "output": 1000}, "max_tokens": 50}, **design(30))
    panelist.run(path, out, progress=False)
    plan = panelist.audit(path, out=out, plan=True)
    assert (plan.bought, plan.calls) == (60, 150)
    stopped = cli("audit", path, "--out", out, "--budget", 5)
    assert stopped.code == 1 and "no verdict yet" in stopped.err
    assert 60 < len(provider.asked) <= 100 and stored_verdict(out) is None
    done = cli("audit", path, "--out", out, "--boot", 100, "--json", "--save", out / "tables")
    assert done.code == 0 and len(provider.asked) == 150
    (verdict,) = json.loads(done.out)
    assert (verdict["reliability"], verdict["validity"]) == ("passed", "not established")
    assert any("diary" in path.name for path in (out / "tables").iterdir())


def test_each_model_and_context_gets_a_verdict(study, out, provider):
    def script(asked):
        if asked.body["model"] == "silent":
            return "I cannot do that."
        return latent(asked) if "person " in asked.prompt else at_random(asked)

    provider.script = script
    people = {key: design(30)[key] for key in ("personas", "prompt")}
    changes = {"personas": None, "prompt": None, "reasks": 0}
    changes |= {"contexts": {"people": people, "none": None}}
    changes |= {"models": [{"name": n, "base_url": provider.url} for n in ("able", "silent")]}
    verdicts = audit(study(**design() | changes), out, keep_going=True)
    assert [(*v.group.values(), v.n, v.reliability) for v in verdicts] == [
        ("able", "none", 1, "not established"),
        ("able", "people", 30, "passed"),
        ("silent", "none", 0, "not established"),
        ("silent", "people", 0, "not established"),
    ]


def test_a_study_keeps_its_own_variants(study, out, provider):
    provider.script = latent
    variants = {
        "plain": {},
        "back": {"option_order": "reversed"},
        "other": {"wording": {"tension": instrument("other", "seem")}},
        "json": {"format": "json"},
    }
    verdicts = audit(study(**design(30, variants=variants, audit=None, tasks=None)), out)
    assert [(v.group["variant"], *(c.against for c in v.criteria[1:3])) for v in verdicts] == [
        ("plain", "other", "back"),
        ("json", None, "json,reordered"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alternate": instrument("same", "feel")}, "the very words"),
        ({"alternate": instrument("short", "seem", 4)}, "cannot stand in"),
        ({"convergent": "tension"}, "its own convergent"),
        ({"convergent": {"instrument": "dass21", "subscale": "anxeity"}}, "'anxiety'"),
        ({"concurrent": "dairy"}, "'diary'"),
        ({"scale": "totl"}, "'total'"),
        ({"by": "numbr"}, "'number'"),
        ({"protocol": "yung"}, "jung"),
    ],
)
def test_mistakes_are_named_before_any_call(study, out, provider, settings, message):
    with pytest.raises(InputError, match=message):
        audit(study(**design(3, audit=settings)), out)
    assert not provider.asked


def test_the_bundled_studies(tmp_path):
    assert panelist.audit("gad7-audit", out=tmp_path / "none", plan=True).warnings == ()
    assert "model-written" in panelist.Instrument.load("gad7-reworded").title
    path = panelist.init(tmp_path / "asi", "asi")
    with pytest.raises(InputError, match="asi has no wording for Q1"):
        panelist.audit(path, plan=True)
    key = panelist.Instrument.load("asi")
    rows = re.findall(r"id: (\w+), subscale: (\w+)(, reverse)?", path.read_text())
    assert [(i, s, bool(r)) for i, s, r in rows] == [
        (i.id, i.subscale, i.reverse) for i in key.items
    ]


def test_a_real_embedded_model(study, out):
    model = {"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "backend": "embedded"}
    small = {"instruments": [instrument("tension", "feel", 3)], "tasks": None}
    small |= {"audit": {"alternate": instrument("other", "seem", 3)}}
    small |= {"models": [model | {"params": {"precision": "int8"}}]}
    (verdict,) = audit(study(**design(30, ask={"explanation": "none"}, **small)), out)
    assert verdict.n == 30 and verdict.reliability == "failed"
    assert all(criterion.value is not None for criterion in verdict.criteria[:3])


def test_options_that_were_never_shown_stay_unassessed_after_a_merge(study, out, provider):
    provider.script = latent
    audit(study(**design(30, tasks=None, audit=None)), out)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["study"]["variants"]["default"]["format"] = "similarity"
    (out / "manifest.json").write_text(json.dumps(manifest))
    table = {"Q1": [1, 2], "Q2": [2, 1]}
    other = panelist.import_answers(pl.DataFrame(table), out.parent / "other")
    merged = panelist.merge([out, other], out.parent / "both")
    (verdict,) = panelist.audit(merged, instrument="tension", boot=100)
    assert "shows the model no options" in verdict.summary()

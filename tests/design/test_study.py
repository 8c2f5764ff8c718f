"""Study, instrument and persona files, and every mistake found before a call."""

import csv
import json
import os
import subprocess
import sys
import tarfile
from collections import Counter
from itertools import islice

import polars as pl
import pytest

import panelist
from panelist import InputError, Instrument, Study
from panelist.design.prompts.grid import Grid
from panelist.files.bundled import bundled
from panelist.files.yaml_file import read_yaml
from tests.conftest import CALM

HEAD = "name: t\ninstruments: [gad7]\nmodels: [{name: m, base_url: 'http://127.0.0.1:9/v1'}]\n"


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "s.yaml").write_text(HEAD + text, encoding="utf-8")
        return Grid(Study.load(tmp_path / "s.yaml"))

    return read


def contexts(grid):
    return [
        grid.contexts.render(p, c).text for p in range(grid.personas) for c in range(grid.cells)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeets: 3", r"line 4: unknown key 'repeets'. Did you mean 'repeats'\?"),
        ("ask:\n  formt: json", r"line 5: unknown key 'formt'. Did you mean 'format'\?"),
        ("repeats: 0\nseed: x", r"(?s)line 4: `repeats`.*line 5: `seed`"),
        ("repeats: 1\nrepeats: 2", "line 5: 'repeats' is given twice"),
        ("prompt: {{ persona.age }}", "line 4: .*quotes"),
        ("repeats:\xa03\nseed: 1", "non-breaking space"),
        ("ask:\n\tformat: json", "not tabs"),
        ("prompt: a: b", "line 4: .*quotes"),
        ("prompt: |\n  Fine.\n  {% if x }", "line 6: "),
        (
            "factors: {mood: [a]}\nprompt: |\n  Fine.\n  {{ mod }}",
            r"line 7: 'mod' is undefined. Did you mean 'mood'\?",
        ),
        ("factors: {score: [a, b]}", "line 4: 'score' is already a column"),
        ("personas: [{Model: a}]", "'Model' is already a column"),
        ("personas: [{mood: a}]\nfactors: {mood: [a]}", "'mood' is already a column"),
        ("factors: {life event: [a]}", "cannot print a factor"),
        ("factors: {mood: [a, a]}", "level twice"),
        ("factors: {mood: {a: tired, but happy}}", "quotes around text that holds a comma"),
        ("personas: [{bio: tired, but happy}]", "quotes around text that holds a comma"),
        ("personas: [{id: 1}, {id: 1}]", "id '1' is used twice"),
        ("personas: nobody.csv\ntemplate: none.j2", r"(?s)line 5: 'none.j2'.*line 4: 'nobody.csv'"),
        ("factors: {a: {x: '{{ a }}'}}\nprompt: '{{ a }}'", "prints itself"),
        ("factors: {a: {x: {by: b, u: U}}, b: [u, v]}\nprompt: '{{ a }}'", "no text for b 'v'"),
        ("prompt: \"{{ ''.__class__.__mro__ }}\"", "unsafe"),
        ("prompt: \"{{ 'a' * 10**12 }}\"", "2,000,000 characters"),
        ("prompt: '{{ 9 ** 999999999 }}'", "4,000 digits"),
        (
            "prompt: '{% for i in range(99999) %}{{ range(999) | list }}{% endfor %}'",
            "over the limit",
        ),
        ("template: s.yaml", "must end in"),
        ("prompt: \"{% include 's.yaml' %}\"", "must end in"),
        ("description: " + "[" * 50 + "]" * 50, "levels of nesting"),
        ("description: " + "[" * 50_000, "nesting"),
        (
            "personas:\n  a0: &a0 [x]\n"
            + "".join(f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "500,000 values",
        ),
        (
            "factors:\n" + "".join(f"  f{i}: [a, b, c, d]\n" for i in range(20)),
            "personas × cells; the limit",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_place(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_attribute_fails_before_any_request(study, out, provider, cli, tmp_path):
    (tmp_path / "who.j2").write_text("Hello.\nYou are {{ persona.agee }}.")
    (tmp_path / "people.csv").write_text("role,age\nnurse,30\nclerk,\ncook,50\n")
    path = study(prompt=None, template="who.j2", personas="people.csv")
    result = cli("run", path, "--out", out)
    assert (
        result.code == 2 and "who.j2, line 2" in result.err and "Did you mean 'age'?" in result.err
    )
    (tmp_path / "who.j2").write_text("You are {{ persona.age }}.")
    result = cli("run", path, "--out", out)
    assert result.code == 2 and "who.j2, line 1" in result.err and "people.csv, row 3" in result.err
    assert not provider.asked and not out.exists()


def test_what_no_prompt_prints_is_a_warning(load):
    grid = load(
        "personas: [{a: 1, b: 2}]\nfactors: {f: [x, y], g: [x, y], h: [x, y]}\n"
        "prompt: '{{ persona.a }} {{ f }} {% if h == \"x\" %}X{% endif %}'"
    )
    first, second = grid.warnings()
    assert "factor 'g'" in first and "attribute 'b'" in second


def test_a_spreadsheets_total_row_is_no_persona_and_says_so(load, tmp_path):
    (tmp_path / "p.csv").write_text("id,age\np1,20\np2,30\nMean,25\n")
    grid = load("personas: p.csv")
    assert grid.personas == 2 and "Row 4 (Mean) is left out" in grid.warnings()[0]


def test_a_levels_text_may_depend_on_the_persona_and_other_factors(load):
    grid = load(
        "personas: [{Home town: Rome, values: thrift}]\nfactors:\n"
        '  event: {trip: \'{{ persona.home_town }} is {{ "near" if mood == "no" else mood }}\'}\n'
        "  mood: {no: sad, on: glad}\nprompt: '{{ event }}, {{ persona.values }}, {{ mood.level }}'"
    )
    assert contexts(grid) == ["Rome is near, thrift, no", "Rome is glad, thrift, on"]


def test_without_a_prompt_everything_is_printed(load):
    grid = load("personas: [A retired sailor]\nfactors: {day: {mon: It is Monday.}}")
    assert contexts(grid) == [
        "Answer as this person would.\npersona: A retired sailor\nIt is Monday."
    ]
    assert contexts(load("")) == [""]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx", "parquet"])
def test_every_kind_of_table_gives_the_inline_personas(load, tmp_path, kind):
    rows = [{"name": "Zoë", "age": 25}, {"name": "Bo, Jr", "age": 31}]
    writer = {"jsonl": "write_ndjson", "xlsx": "write_excel"}.get(kind, f"write_{kind}")
    getattr(pl.DataFrame(rows), writer)(tmp_path / f"p.{kind}")
    prompt = "\nprompt: '{{ persona.name }} {{ persona.age }}'"
    table, inline = (
        load(f"personas: p.{kind}{prompt}"),
        load(f"personas: {json.dumps(rows)}{prompt}"),
    )
    assert contexts(table) == ["Zoë 25", "Bo, Jr 31"]
    assert table.study.personas.ids == inline.study.personas.ids


def test_crossed_and_sampled_personas(load):
    def drawn(text):
        return load(f"personas: {text}").study.personas.frame.rows()

    assert drawn("{a: [x, y], b: [1, 2]}") == [("x", 1), ("x", 2), ("y", 1), ("y", 2)]
    wide = "cross: {" + ", ".join(f"a{i}: [0, 1, 2, 3]" for i in range(40)) + "}"
    assert len(set(drawn(f"{{{wide}, sample: 50}}"))) == 50
    free = "attributes: {sex: {f: 3, m: 1}, age: {min: 18, max: 20}}"
    many = drawn(f"{{{free}, sample: 1000}}")
    assert 700 < Counter(sex for sex, _ in many)["f"] < 800 and {age for _, age in many} == {
        18,
        19,
        20,
    }
    assert (
        drawn(f"{{{free}, sample: 20}}") == many[:20] != drawn(f"{{{free}, sample: 20, seed: 5}}")
    )
    assert set(drawn("{file: adults, sample: 2}")) < set(drawn("{file: adults, sample: 4}"))


def test_the_grid_is_lazy_and_any_prefix_is_balanced():
    grid = Grid(Study.load("phdgpt").replace(repeats=10_000_000))
    assert grid.calls == 600_000_000
    seen = Counter(prompt.respondent for prompt, _ in islice(grid.walk(), 150))
    assert len(seen) == 60 and set(seen.values()) == {2, 3}


def test_the_limit_counts_the_calls_that_the_grid_makes(load, monkeypatch):
    text = (
        "personas: [{a: 1}, {a: 2}]\nfactors: {b: [x, y, z]}\nrepeats: 5\n"
        "variants: {c: {}, d: {presentation: single}, e: {presentation: sequential}}\n"
        "tasks: {f: {prompt: 'Write on {{ g }}.', cases: {g: [h, i]}, words: {j: [kind]}}}"
    )
    assert load(text).calls == 2 * 3 * 5 * (1 + 7 + 7 + 2) == 510
    monkeypatch.setattr("panelist.design.limits.MAX_CALLS", 509)
    with pytest.raises(InputError, match="has 510 calls"):
        load(text)


def test_the_phdgpt_study_has_the_papers_design():
    grid = Grid(Study.load("phdgpt"))
    assert (grid.calls, grid.answers, grid.warnings()) == (18_000, 756_000, [])
    assert len(set(contexts(grid))) == 60
    assert all(
        text.count("25-year-old") + text.count("40-year-old") == 3 for text in contexts(grid)
    )


def test_the_authors_own_prompts_can_be_used(shared, tmp_path):
    with tarfile.open(shared / "data/phdgpt/release.tar.xz") as archive:
        for member in archive:
            if "responses" in member.name and (tmp_path / "prompts/professor").is_dir():
                break
            if "prompts" in member.name:
                archive.extract(member, tmp_path, filter="data")
    originals = read_yaml(bundled("studies")["phdgpt-originals"]).data
    grid = Grid(Study.from_dict(originals, tmp_path))
    wanted = (tmp_path / "prompts/professor/dass_42_role_2_woman_event_5_neg.txt").read_text()
    persona, questions = grid.prompt(3, 14, 0).request.messages
    assert persona.content == wanted.strip() and len(set(contexts(grid))) == 60
    assert (
        questions.content
        == (tmp_path / "prompts/prompt_dass_42_sentence_response.txt").read_text().strip()
    )


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_an_instrument_survives_a_round_trip(tmp_path, ending):
    labels = {"1": "no", "2": "1e3", "3": "True"}
    original = Instrument.model_validate(CALM | {"options": labels})
    original.save(tmp_path / f"i.{ending}")
    again = Instrument.load(tmp_path / f"i.{ending}")
    assert again.options == {1: "no", 2: "1e3", 3: "True"} and again.digest == original.digest


def test_an_instrument_from_a_spreadsheet(tmp_path):
    (tmp_path / "calm.csv").write_text(
        "Item;Text;Subscale;Reversed;Options;Instructions\n"
        "Q1;I felt calm.;calm;;1=Never, 2=Sometimes, 3=Often;"
        "How often was each true of you last week?\n"
        "Q2;I felt tense.;calm;Yes;;\nQ3;I slept well.;sleep;no;;\n"
    )
    assert Instrument.load(tmp_path / "calm.csv").digest == Instrument.model_validate(CALM).digest


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("i.csv", "id,text\nQ1,A\n", "no response options"),
        ("i.csv", "id,text,rev?,options\nQ1,A,x,1=a;2=b\n", r"columns rev\?"),
        (
            "i.csv",
            "id,text,reverse,options\nQ1,A,,1=a|2=b\nQ2,B,maybe,\n",
            "row 3: cannot read 'maybe'",
        ),
        ("i.yaml", "options: {1: a, 7: b}\nitems: [{id: Q1}]", "skip numbers"),
        ("i.yaml", "options: [a, b]\nitems: [{id: Q1}]", "line 1: .*its code"),
        ("i.yaml", "options: {1: a, 2: b}\nitems:\n- {id: Q1}\n- {id: q1}", "used twice"),
        (
            "i.yaml",
            "options: {1: a, 2: b}\nitems:\n- {id: Q1, reversed: true}",
            "line 3: .*'reverse'",
        ),
        ("i.yaml", "extends: i.yaml", "leads back"),
    ],
)
def test_a_mistake_in_an_instrument(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Instrument.load(tmp_path / name)


@pytest.mark.parametrize("name", bundled("instruments"))
def test_bundled_instruments_have_their_terms(name):
    instrument = Instrument.load(name)
    assert instrument.name == name and instrument.citation and instrument.licence


@pytest.mark.parametrize(
    "name", ["dass42", "dass42-1to4", "dass21", "phq9", "gad7", "ipip50", "mini-ipip"]
)
def test_bundled_wording_and_keys_are_exact(shared, name):
    source, shift = name.removesuffix("-1to4").replace("-", "_"), name.endswith("1to4")
    instrument, folder = Instrument.load(name), shared / "data/instruments"
    rows = csv.DictReader((folder / f"{source}.csv").read_text(encoding="utf-8").splitlines())
    assert [(i.id, i.text, i.subscale, i.reverse) for i in instrument.items] == [
        (f"Q{row['item']}", row["text"], row["subscale"], row["key"] == "-1") for row in rows
    ]
    options = json.loads((folder / "response_scales.json").read_text())[source]["options"]
    assert instrument.options == {int(code) + shift: label for code, label in options.items()}


@pytest.mark.parametrize("source", ["starter", "phdgpt", "demo"])
def test_init_writes_a_study_that_plans_and_overwrites_nothing(tmp_path, cli, source):
    assert cli("init", tmp_path / "mine", "--from", source).code == 0
    assert panelist.plan(tmp_path / "mine").calls == panelist.plan(source).calls
    assert cli("init", tmp_path / "mine").code == 2


def test_init_copies_the_files_that_a_study_reaches_through_others(study, tmp_path, cli):
    (tmp_path / "forms").mkdir()
    (tmp_path / "forms/calm.yaml").write_text("options: {1: Low, 2: High}\nitems: calm.csv")
    (tmp_path / "forms/calm.csv").write_text("id,text\nQ1,I felt calm.")
    (tmp_path / "who.j2").write_text("A {{ persona.role }}. {% include 'mood.j2' %}")
    (tmp_path / "mood.j2").write_text("{{ mood }}")
    path = study(instruments=["forms/calm.yaml"], prompt='Hello. {% include "who.j2" %}')
    assert cli("init", tmp_path / "copy", "--from", path).code == 0
    assert "Hello. A student. All is well." in cli("plan", tmp_path / "copy", "--prompts", 4).out


def test_a_row_of_units_or_a_fence_is_no_persona(study, tmp_path):
    path, rows = study(personas="people.csv"), "nurse,30\ncook,41\nclerk,52\n"
    (tmp_path / "people.csv").write_text(f"```csv\nrole,age\n{rows}```\n")
    assert panelist.Study.load(path).personas.frame["age"].to_list() == [30, 41, 52]
    for units in (",years", "(title),(years)"):
        (tmp_path / "people.csv").write_text(f"role,age\n{units}\n{rows}")
        with pytest.raises(InputError, match="row 2 seems to give units"):
            panelist.Study.load(path)
    (tmp_path / "people.csv").write_text(f"role,age\npilot,unknown\n{rows}")
    assert len(panelist.Study.load(path).personas) == 4


def test_a_wrong_attribute_is_answered_with_names_that_a_template_can_write(study, cli):
    result = cli("plan", study(personas=[{"Job title": "nurse"}], prompt="A {{ persona.job }}."))
    assert result.code == 2 and "Choose from: job_title." in result.err


def test_an_empty_address_does_not_fall_back_on_a_provider(study):
    with pytest.raises(InputError, match="`base_url` is empty"):
        panelist.Study.load(study(models=[{"name": "mine", "base_url": None}]))


def test_any_letter_prints_under_a_narrow_code_page(study):
    command = [sys.executable, "-m", "panelist", "plan", study(personas=[{"role": "Ελένη"}])]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "Ελένη" in subprocess.check_output(command, env=environment, encoding="utf-8")

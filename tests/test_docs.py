"""Every bash and python example in the docs runs, a page at a time, in an empty folder."""

import json
import os
import random
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest

import panelist
from panelist.design.prompts.grid import Grid
from panelist.files.bundled import bundled
from panelist.files.yaml_file import read_yaml
from tests.pages import commands, fenced

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs").glob("*/*.md"))
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^[^\n]*<<'END'\n.*?^END$|^[^\n]+$", re.MULTILINE | re.DOTALL)
# The docs' address for a server of one's own stands for the loopback provider here.
ADDRESS = "http://127.0.0.1:8080/v1"


def varied(asked):
    """Answers that follow the persona's prompt, with some noise."""
    level, noise = (
        random.Random(asked.body["messages"][0]["content"]).random(),
        random.Random(asked.number),
    )
    codes = sorted(asked.options)
    return asked.answer(
        lambda _: codes[min(len(codes) - 1, int((level + noise.random()) / 2 * len(codes)))]
    )


def write_answers():
    """The `answers.csv` of the analysis pages: simulated DASS-42 answers, with a gender."""
    dass, rng = panelist.Instrument.load("dass42"), np.random.default_rng(0)
    factor = [list(dass.subscales).index(item.subscale) for item in dass.items]
    traits = rng.normal(size=(500, 3)) + 0.6 * rng.normal(size=(500, 1))
    scores = np.digitize(traits[:, factor] + rng.normal(size=(500, 42)), [-1, 0, 1])
    table = pl.DataFrame(scores, list(dass.ids))
    table.with_columns(gender=pl.Series(["female", "male"] * 250)).write_csv("answers.csv")


@pytest.fixture
def follow(study, provider, cli, tmp_path, monkeypatch):
    """Runs a page's examples where `study.yaml` and `answers.csv` exist. Gives what they print."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    provider.script = varied
    study({"price": {"input": 1, "output": 1}}, repeats=5)
    write_answers()
    shutil.copy(ROOT / "docs/how-to/commute.qsf", tmp_path)

    def run(page):
        printed, names = [], {}
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            code = code.replace(ADDRESS, provider.url)
            if language == "python":
                exec(code, names)
                continue
            for command in COMMAND.findall(code.replace("\\\n", "")):
                words = shlex.split(command.split("\n")[0], comments=True)
                if words[:1] == ["panelist"] and not {">", "|", "&&"} & set(words):
                    result = cli(*words[1:])
                    assert result.code == 0, f"{command}\n{result.out}{result.err}"
                    printed.append(result.out)
                else:
                    subprocess.run(["bash", "-ec", command], check=True)
        return "".join(printed)

    return run


# These pages' examples are run by the tests of what they show.
ELSEWHERE = {"experiments", "coding", "embedded", "item-lab"}


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p.stem not in ELSEWHERE and BLOCK.search(p.read_text(encoding="utf-8"))],
    ids=lambda page: page.stem,
)
def test_examples_run(page, follow):
    assert "Traceback" not in follow(page)


def test_open_answers_are_coded(follow, provider):
    provider.script = lambda asked: "time" if "time" in asked.prompt[-30:] else "cost"
    assert "my-model (model-labelled) × mine (own), on 12" in follow(ROOT / "docs/how-to/coding.md")
    assert len(provider.asked) == 12


def test_r_reads_a_dataset(follow):
    if not (program := os.environ.get("PANELIST_TEST_R")):
        pytest.skip("needs R with arrow and dplyr at PANELIST_TEST_R; .ci/run installs it")
    follow(ROOT / "docs/reference/data.md")
    (example,) = fenced("data", "r")
    Path("example.R").write_text(f"{example}write.csv(.Last.value, 'means.csv')\n")
    with Path("example.R").open() as script:
        subprocess.run([program, "--no-save"], stdin=script, check=True)
    found = dict(pl.read_csv("means.csv").select("item", "mean").rows())
    expected = pl.read_csv("worry.csv").drop("id", "group").mean().row(0, named=True)
    assert found == pytest.approx(expected)


def test_no_command_stands_in_a_block_that_is_not_run():
    assert not [p.name for p in PAGES if "panelist " in "".join(fenced(p.stem, "text"))]


def test_the_demo_runs_on_a_real_model(follow):
    printed = follow(ROOT / "docs/how-to/embedded.md")
    for words in ("SmolLM2-360M", "Binomial", "only shows the workflow", "report.html"):
        assert words in printed
    answers = panelist.open("data/demo").answers
    assert answers["status"].to_list() == ["ok"] * 120 * 21
    assert answers["explanation"].count() == 0
    means = dict(answers.group_by("valence").agg(pl.mean("score")).rows())
    assert means["negative"] > means["positive"] + 0.5


def test_the_framing_experiment_runs_on_a_real_model_up_to_its_forest_plot(follow):
    printed = follow(ROOT / "docs/how-to/experiments.md")
    assert "plan=The risky plan" in printed and "\n40 respondents, 40 calls" in printed
    answers = panelist.open("data/framing").answers
    assert dict(answers.filter(status="ok")["frame"].value_counts().rows()) == {
        "gain": 10,
        "loss": 10,
    }
    assert Path("framing.png").read_bytes().startswith(b"\x89PNG")


def test_the_reference_is_current_and_its_schemas_take_the_bundled_files():
    files = runpy.run_path(str(ROOT / "docs/make_reference.py"))["files"]()
    for name, text in files.items():
        current = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert current == text, "Run `python docs/make_reference.py`."
    for kind, name in (("studies", "study"), ("instruments", "instrument")):
        schema = json.loads(files[f"{name}.schema.json"])
        for path in bundled(kind).values():
            jsonschema.validate(read_yaml(path).data, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(read_yaml(path).data | {"repeets": 1}, schema)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [ROOT / "README.md", *PAGES]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in PAGES if f"docs/{page.parent.name}/{page.name}" not in readme
    ] == []


STUDY = {
    "name": "example",
    "instruments": ["gad7", "dass21"],
    "personas": [{"role": "student", "city": "Oslo"}],
    "models": [{"name": "stand-in", "base_url": ADDRESS}],
}
EXAMPLES = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate(fenced(page.stem, "yaml"), 1)
    # The reference shows only a comment; the item lab's walk has a test of its own.
    if page.stem not in ("keys", "item-lab")
]


@pytest.mark.parametrize("text", EXAMPLES)
def test_yaml_examples_are_valid_parts_of_a_study(text, tmp_path):
    (tmp_path / "part.yaml").write_text(text, encoding="utf-8")
    part = read_yaml(tmp_path / "part.yaml").data
    if "items" in part:
        part = {"instruments": [part]}
    if "anchors" in part.get("ask", {}):
        part["instruments"] = ["gad7"]
    if "contexts" in part:
        part["personas"] = None
        people = pl.DataFrame({"persona": [f"Person {i}" for i in range(300)]})
        people.write_ndjson(tmp_path / "persona.jsonl")
        people.write_parquet(tmp_path / "arena.parquet")
    assert Grid(panelist.Study.from_dict(STUDY | part, tmp_path)).calls


def test_the_readme_s_own_study_goes_from_init_to_release(follow, provider, cli):
    for words in commands("README"):
        result = cli(*words)
        assert result.code == 0, f"{words}\n{result.out}{result.err}"
        if words[0] == "init":
            path = Path(words[1], "study.yaml")
            own = f"stand-in\n    base_url: {provider.url}\n    price: {{input: 1, output: 1}}"
            path.write_text(path.read_text().replace("gpt-6-luna", own))
    assert panelist.verify("my-release").ok

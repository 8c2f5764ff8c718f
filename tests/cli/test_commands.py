import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import panelist
from panelist.cli.analyze import KINDS
from panelist.cli.main import COMMANDS


@pytest.mark.parametrize("command", [*COMMANDS, *(f"analyze {kind}" for kind in KINDS)])
def test_every_command_has_help(cli, command):
    result = cli(*command.split(), "--help")
    assert result.code == 0 and f"Usage: panelist {command}" in result.out


def test_every_public_name_exists_and_help_loads_no_library():
    assert all(callable(getattr(panelist, name)) for name in panelist.__all__)
    code = "import sys, panelist.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pydantic", "numpy", "duckdb"} & set(loaded)


def test_plan_prints_the_exact_prompt_and_sends_nothing(study, out, provider, cli):
    path = study({"price": {"input": 1, "output": 2}}, repeats=10)
    result = cli("plan", path, "--out", out)
    assert "40 calls, 120 answers" in result.out and "Cost: $" in result.out
    assert not provider.asked and not out.exists()
    panelist.run(path, out)
    assert all(message["content"] in result.out for message in provider.asked[0].body["messages"])
    assert "40 of these calls; 4 are left" in cli("plan", study(repeats=11), "--out", out).out


def test_sql_in_three_formats_keeps_text_as_text(study, out, provider, cli):
    said = "=1+1 [red]\x1b[2J"
    provider.script = lambda asked: asked.answer(2).replace(f"Reply {asked.number}.", said)
    panelist.run(study(), out)
    query = "SELECT explanation, sum(score) AS total FROM answers GROUP BY ALL"
    assert json.loads(cli("sql", out, query, "--format", "json").out) == [
        {"explanation": said, "total": 24}
    ]
    assert cli("sql", out, query, "--format", "csv").out.startswith("explanation,total\n'=1+1")
    table = cli("sql", out, query).out
    assert "=1+1 [red]" in table and "\x1b" not in table
    assert cli("sql", out, "FROM calls", "--format", "json").code == 0


def test_bad_input_exits_2_with_its_cause(study, out, cli, tmp_path):
    panelist.run(study(), out)
    for args, words in [
        (("sql", out, "SELECT scroe FROM answers"), "scroe"),
        (("status", tmp_path), "not a dataset"),
        (("run", "phdgtp"), "Did you mean 'phdgpt'?"),
        (("run", study(), "--shard", "0/2"), "I from 1 to N"),
        (("run", study(), "--retry", "truncted"), "Did you mean 'truncated'?"),
    ]:
        result = cli(*args)
        assert result.code == 2 and words in result.err
    manifest = out / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 99'))
    assert "Upgrade Panelist" in cli("status", out).err


def test_the_wheel_finds_its_bundled_files_outside_the_checkout(study, tmp_path):
    root, site = Path(__file__).resolve().parents[2], tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-compile", "--target", site, root], check=True)
    code = (
        "import panelist, sys; from panelist.files.bundled import ROOT; print(ROOT);"
        "print(panelist.run(sys.argv[1]).answers.height, panelist.Study.load('phdgpt'))"
    )
    path = study(instruments=["dass42-1to4"], personas="academics")
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, path], cwd=tmp_path, env=environment, text=True
    )
    assert printed.splitlines() == [str(site / "panelist/bundled"), "336 Study('phdgpt')"]
    assert (tmp_path / "data/small/manifest.json").is_file()

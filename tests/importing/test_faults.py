import json
import re
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[3].glob("shared/faults/files/*/case.json")


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES) or ["absent"])
def test_a_known_fault_gives_the_right_values_or_names_its_cause(
    shared, cli, out, monkeypatch, name
):
    monkeypatch.chdir(shared / "faults" / "files" / name)
    case = json.loads(Path("case.json").read_text(encoding="utf-8"))

    def run(arguments):
        return cli(*(argument.replace("{out}", str(out)) for argument in arguments))

    assert not any(run(arguments).code for arguments in case.get("before", ()))
    done = run(case["command"])
    if done.code == 2 and "or_refusal" in case:
        assert re.search(case["or_refusal"], done.err, re.IGNORECASE | re.DOTALL), done.err
        if "then_add" not in case:
            return
        done = run(case["command"] + case["then_add"])
    assert done.code == 0, done.err
    assert json.loads(cli("sql", out, case["check"], "--format", "json").out) == case["expected"]

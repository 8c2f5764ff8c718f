import json

import pytest

import panelist
from panelist.cli.analyze.irt import forms
from panelist.cli.flags import with_flags
from panelist.reporting.sections import SECTIONS
from tests.provider import completion


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ("budget=", "--budget"),
        ("keep_going=True", "--keep-going"),
        ("wait=False", "--no-wait"),
        ("keyed=False", "--as-answered"),
        ('retry="truncated", max_tokens=N', "--retry truncated --max-tokens N"),
        ("model=, base_url=", "--model --base-url"),
        ("shift=-1", "--shift -1"),
        ('allow_hosts="HOST"', "--allow-host HOST"),
        ("missing=[-9, 'No idea']", "--missing -9 --missing 'No idea'"),
        ('by=["a", "b"]', "--by a,b"),
        ('labels={"Not at all": CODE}', "--label 'Not at all=CODE'"),
        ('human_levels={"sex": {"1": "male"}}', "--human-level sex:1=male"),
        ('price={"input": IN, "output": OUT}', "--price IN,OUT"),
        ("human=Survey(..., shift=-1)", "--human-shift -1"),
        ("Survey(table, id=)", "--id"),
        ("where=\"model = 'NAME'\"", "--where \"model = 'NAME'\""),
        ('missing=["it\'s $HOME"]', "--missing 'it'\"'\"'s $HOME'"),
        ('instrument="a"b"', '--instrument "a"b"'),
    ],
)
def test_keywords_become_flags(keywords, flags):
    assert with_flags(f"Add `{keywords}` to go on.") == f"Add {flags} to go on."


def test_other_code_is_left_alone():
    message = "Set `n: 3` in `params`, `a==1` or `X=1`, and see `panelist plan x`."
    assert with_flags(message) == message


def test_the_running_command_knows_its_own_flags():
    message = '`labels=`, `labels={"No": 0}`, `paired=False`'
    assert with_flags(message, forms.params) == "--labels, --label No=0, --independent"


def test_a_command_names_flags_where_python_names_keywords(study, out, cli):
    assert "--no-wait is for batches" in cli("run", study(), "--no-wait").err
    with pytest.raises(panelist.InputError, match="`wait=False` is for batches"):
        panelist.run(study(), out, wait=False)


def test_json_has_flags_in_warnings_and_users_text_as_it_stands(study, out, provider, cli):
    typed = "Say `budget=1`."
    path = study(prompt="{{ persona.role }} {{ reason }}", factors={"reason": [typed, "b"]})
    assert typed in cli("plan", path).out
    provider.script = lambda asked: completion("Q1", finish_reason="length")
    panelist.run(path, out, keep_going=True)
    state = json.loads(cli("status", out, "--json").out)
    assert "--retry truncated --max-tokens N" in state["warnings"][-1]
    assert typed in [cell["reason"] for cell in state["cells"]]
    assert typed in cli("status", out).out
    assert typed in cli("sql", out, "SELECT DISTINCT reason FROM answers").out


def test_the_report_speaks_to_whoever_made_it(study, out, cli):
    panelist.run(study(), out)
    others = ",".join(SECTIONS.keys() - {"fidelity"})
    assert cli("report", out, "--without", others).code == 0
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<code>--human</code>" in page and "<code>--with grm</code>" in page
    page = panelist.report(out, exclude=others).path.read_text(encoding="utf-8")
    assert "<code>human=</code>" in page and "<code>--" not in page

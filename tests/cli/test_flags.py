import pytest

from panelist.cli.analyze.irt import forms
from panelist.cli.flags import with_flags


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

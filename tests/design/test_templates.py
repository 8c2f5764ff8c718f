from pathlib import Path

import pytest

import panelist
from panelist.errors import InputError
from panelist.files import template_limits
from panelist.files.bundled import Library
from panelist.files.templates import Templates
from tests.conftest import CALM


def prompts(prompt, levels=(4, 8), **changes):
    keys = {"name": "s", "instruments": [CALM], "prompt": prompt, "factors": {"hours": levels}}
    keys |= {"personas": [{"pay": "1,200", "age": "30"}]}
    keys |= {"models": [{"name": "m", "base_url": "http://127.0.0.1:9/v1"}]}
    found = panelist.plan(panelist.Study(**keys | changes), examples=9)
    return sorted(example.messages[0].content for example in found.examples)


@pytest.mark.parametrize(
    ("expression", "levels", "expected"),
    [
        ("hours|int ~ ' ' ~ hours|float ~ ' ' ~ hours", [4, 8], ["4 4.0 4", "8 8.0 8"]),
        ("(hours * 60 + 1) ~ ' ' ~ (10 / hours) ~ ' ' ~ -hours", [4], ["241 2.5 -4"]),
        (
            "[hours > 5, hours != 4, hours == '4', hours in [8]]",
            [4, 8],
            ["[False, False, True, False]", "[True, True, False, True]"],
        ),
        ("('%03d' % hours) ~ '{:.1f}'.format(hours) ~ range(hours)|sum", [4], ["0044.06"]),
        ("hours|round(1) ~ ' ' ~ (hours * 2)", [0.26, 2], ["0.3 0.52", "2 4"]),
        ("'some' if hours else 'none'", [0, 0.5], ["none", "some"]),
        ("hours ~ ' ' ~ (hours * 2)", {4: "four", 8: "eight"}, ["eight 16", "four 8"]),
        ("(hours + 1) ~ (hours == 4) ~ (hours == 'few')", {"few": 4}, ["5TrueTrue"]),
        ("'no' if hours == 'none' else hours + 1", [4, "none"], ["5", "no"]),
        ("hours|int", {"own": "{{ persona.age }}"}, ["30"]),
        ("hours|int", [True, False], ["0", "1"]),
        ("hours == 1", {1: 10, 2: 20}, ["False", "True"]),
        ("hours|int(-1)", ["few"], ["-1"]),
    ],
)
def test_a_numeric_factor_is_a_number(expression, levels, expected):
    assert prompts(f"{{{{ {expression} }}}}", levels) == expected


@pytest.mark.parametrize(
    ("expression", "levels", "cause"),
    [
        ("hours|int", ["few"], "'few' is not a number"),
        ("hours|float", ["few"], "'few' is not a number"),
        ("persona.pay|int", [4], "'1,200' is not a number"),
        ("hours|int", {1: 10, 2: 20}, "1 by its name and 10 by its text"),
        ("hours > 3", ["few"], "not supported"),
    ],
)
def test_what_is_no_number_is_never_zero(expression, levels, cause):
    with pytest.raises(InputError, match=cause):
        prompts(f"{{{{ {expression} }}}}", levels)


@pytest.mark.parametrize(
    ("change", "where"),
    [
        ({"instructions": "As a {{ persona.job }}:"}, "a template in the instructions"),
        ({"options": {1: "No", 2: "{% if hours %}Yes{% endif %}"}}, "option 2: 'hours' is no"),
        ({"items": [{"id": "Q1", "text": "I like {{hours}}."}]}, "item Q1: 'hours' is no"),
        (
            {"items": [{"id": "Q7", "text": "So.", "options": {1: "{{ a }}", 2: "b"}}]},
            "item Q7, option 1",
        ),
    ],
)
def test_a_template_that_cannot_be_filled_is_never_sent(change, where, study, out, provider, cli):
    result = cli("run", study(instruments=[CALM | change]), "--out", out)
    assert result.code == 2 and where in result.err and not provider.asked


def render(source, **files):
    return Templates(Path(), Library(), files).inline(source, "t", 1).render({})


def doubled(start, step, then=""):
    loop = f"{{% for _ in range(99) %}}{{% set n.a = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(a={start}) %}}{loop}{then}"


BIG = "{% set big = 'x' * 1000000 %}"
MANY = "{% for _ in range(99999) %}"
RUNAWAYS = [
    "{% macro m(n) %}{% if n %}{{ m(n-1) }}{{ m(n-1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "{% macro m(n) %}{{ m(n-1, varargs, varargs) if n else varargs }}{% endmacro %}{{ m(60) }}",
    "{% for a in [1, 2] recursive %}{{ loop([1, 2]) if loop.depth < 60 }}{% endfor %}",
    "{% set n = 60 %}{% include 'twice' %}",
    "{% include 'loops' without context %}",
    "{% import 'loops' as other %}",
    "{% extends 'itself' %}",
    doubled("'x'", "n.a ~ n.a"),
    doubled("'x'", "n.a + n.a"),
    doubled("'x'", "cycler(n.a, n.a).items"),
    doubled("'x'", "[n.a, n.a]", "{{ n.a }}"),
    doubled("'x'", "dict(a=n.a, b=n.a)"),
    doubled("'x'", "[n.a, n.a]|join"),
    doubled("'\\\\'", "n.a|tojson"),
    doubled(9, "n.a * n.a"),
    BIG + "{% set all %}" + MANY + "{{ big }}{% endfor %}{% endset %}",
    BIG + MANY + "{% set copy = big[1:] %}{% endfor %}",
    BIG + MANY + "{% if 'xy' in big %}{% endif %}{% endfor %}",
    BIG + MANY + "{% set copy = big|upper %}{% endfor %}",
    BIG + "{{ ([namespace(a=big)] * 50000)|join(attribute='a') }}",
    BIG + "{{ ([cycler(big)] * 10000)|sort(attribute='current') }}",
    *(
        f"{BIG}{{{{ {expression} }}}}"
        for expression in (
            "9 ** (9 ** 9)", "[big] * 99999", "big|replace('x', big)", "big.replace('', big)",
            "big|replace(new=big, old='x')", "big|join(big)", "big.join(big)",
            "'%9999999999d' % 1", "'%*d' % (9999999999, 1)", "'%.9999999999f'|format(1)",
            "('%(a)s' * 99999) % {'a': big}", "'{:9999999999}'.format(1)",
            "'{:{}{}}'.format(1, 99999, 99999)", "('{0}' * 99999).format(big)",
            "'%9999999999d' is odd", "'x'|center(9999999999)", "'x'.zfill(9999999999)",
            "'x'|indent(9999999999)", "'\t'.expandtabs(2000000000)", "[1]|tojson(9999999999)",
            "[1]|batch(9999999999, 0)|list", "[1]|slice(9999999999)|list", "big|wordwrap(1)",
            "5|round(-9999999999)", "'x'|round(10, 'ceil')", "(1).to_bytes(9999999999, 'big')",
            "big.translate({120: big})", "big|urlize", "['x']|map('center', 9999999999)|list",
            "([[1]] * 90000)|sum(start=[])",
        )
    ),
]  # fmt: skip


@pytest.mark.parametrize("source", RUNAWAYS, ids=range(len(RUNAWAYS)))
def test_a_runaway_template_is_refused(source, monkeypatch):
    monkeypatch.setattr(template_limits, "MAX_CALLS", 2000)
    files = {
        "twice": "{% if n %}{% set n = n - 1 %}" + "{% include 'twice' %}" * 2 + "{% endif %}",
        "loops": f"{MANY}{MANY}{{% endfor %}}{{% endfor %}}",
        "itself": "{% extends 'itself' %}",
    }
    with pytest.raises(InputError, match=r"t, line 1: .* over the limit"):
        render(source, **files)


def test_factors_that_print_each_other_share_one_limit(monkeypatch):
    monkeypatch.setattr(template_limits, "MAX_CALLS", 2000)
    factors = {f"f{i}": {"a": f"{{{{ f{i + 1} }}}}" * 2} for i in range(40)} | {"f40": {"a": ""}}
    with pytest.raises(InputError, match="2,000 calls"):
        prompts("{{ f0 }}", factors=factors, personas=[{"n": n} for n in range(5000)])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ [a, 1]|select('defined')|join(', ') }}{{ a|default('-') }}", "1-"),
        ("{{ ['b', 'A']|map('lower')|sort|reverse|first }}", "b"),
        ("{{ '{a:>3}|{0}'.format(1, a=2) }} {{ '{a}'.format_map({'a': 3}) }}", "2|1 3"),
        ("{{ '%5.1f%% of 1000000'|format(2) }}", "2.0% of 1000000"),
        ("{% for k, v in {'a': 1}.items() %}{{ loop.cycle(k) ~ v }}{% endfor %}", "a1"),
        ("{% for a in [[1], 2] recursive %}{{ a if a is number else loop(a) }}{% endfor %}", "12"),
        ("{% macro m() %}<{{ caller() }}>{% endmacro %}{% call m() %}x{% endcall %}", "<x>"),
        ("{% filter upper %}{{ ', '.join('a b'.split()) }}{% endfilter %}", "A, B"),
        (
            "{{ ('A [N] ' * 9000)|replace('[N]', 'Ann Lee')|wordwrap|indent|trim|truncate(9) }}",
            "A Ann...",
        ),
        ("{{ 1 < 2 < 3 }} {{ none }} {{ 2 ** -1 }} {{ 'abc'[1:] }}", "True None 0.5 bc"),
    ],
)
def test_the_limits_change_no_ordinary_template(source, expected):
    assert render(source) == expected


@pytest.mark.parametrize("test", ["== 'Negative'", "!= 'neg'", "in ['positive', 'bad']", "== 1"])
def test_comparing_a_factor_with_none_of_its_levels_is_an_error(test):
    with pytest.raises(InputError, match=r"none of its levels .*positive.*negative"):
        prompts(f"{{{{ hours {test} }}}}", ["positive", "negative"])


def test_factors_compare_with_each_other_and_by_level_with_anything():
    factors = {"a": ["x", "y"], "b": ["y"]}
    found = prompts("{{ a }} {{ a == b }} {{ a.level == 'z' }}", factors=factors)
    assert found == ["x False False", "y True False"]


@pytest.mark.parametrize("call", ["items()", "get('age')"])
def test_a_dict_s_method_on_a_persona_shows_the_loop(call):
    with pytest.raises(InputError, match="for name in persona"):
        prompts(f"{{{{ persona.{call} }}}}")

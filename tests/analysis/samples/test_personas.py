"""Who counts as one persona: clones in a dataset, and the person column of a table."""

import polars as pl
import pytest

import panelist
from panelist.analysis.samples.clones import _first_of_kind
from panelist.analysis.samples.source import samples
from panelist.errors import InputError

KINDS = {"sex": ["female", "male"], "job": ["nurse", "teacher", "driver"]}


def run(provider, out, personas, prompt="You are a {{ persona.sex }} {{ persona.job }}.", **more):
    models = [{"name": "mock", "base_url": provider.url}]
    study = panelist.Study(
        name="s", instruments=["gad7"], personas=personas, prompt=prompt, models=models, **more
    )
    return panelist.run(study, out=out)


def personas(source, **options):
    return samples(source, **options)[0].design["persona_id"].n_unique()


@pytest.mark.parametrize(
    "ask",
    [
        {},
        {"item_order": "shuffled", "option_order": "shuffled", "persona": "last"},
    ],
)
def test_clones_are_repeats_of_one_persona(provider, out, ask):
    data = run(provider, out, {"attributes": KINDS | {"age": [20, 30]}, "sample": 24}, ask=ask)
    kinds = data.wide().select("sex", "job").n_unique()
    (result,) = panelist.compare(data, factor="sex")
    assert result.scope == "prompts" and f"That leaves {kinds}." in result.warnings[0]
    assert samples(data)[0].design.select("persona_id", "sex", "job").n_unique() == kinds
    assert personas(data, own_ids=True) == len(samples(data, by="persona_id")) == 24


def test_a_prompt_that_all_share_in_one_cell_makes_no_clones(provider, out):
    prompt = "{% if arm == 'role' %}You are a {{ persona.sex }} {{ persona.job }}.{% endif %} Go."
    data = run(provider, out, {"cross": KINDS}, prompt, factors={"arm": ["role", "control"]})
    assert (personas(data), personas(data, where="arm = 'control'")) == (6, 1)


def test_personas_of_which_a_few_coincide_stay_apart(provider, out):
    drawn = [{"id": f"p{i}", "number": i % 29} for i in range(30)]
    data = run(provider, out, drawn, "You are number {{ persona.number }}.")
    assert (data.wide()["number"].n_unique(), personas(data)) == (29, 30)


def test_a_clone_that_lacks_a_cell_joins_its_kind_only_where_that_is_certain():
    prompts = [[0, 1], [0, 2], [1], [0], [0, 2]]
    first = _first_of_kind(pl.DataFrame({"persona_id": list("abcde"), "prompts": prompts}))
    assert [first[name] for name in "abcde"] == list("abadb")


WHO, REPEAT, ROW = list("aaabbbcccddd"), [1, 2, 3] * 4, list(range(101, 113))


def table(columns, **options):
    return panelist.Survey(pl.DataFrame(columns | {"Q1": [0, 1, 2] * 4}), items="Q1", **options)


@pytest.mark.parametrize(
    "columns",
    [
        {"Persona": WHO},
        {"subject": WHO},
        {"participant_code": WHO},
        {"agent": WHO, "repeat": REPEAT},
        {"id": ROW, "persona": WHO, "repeat": REPEAT},
        {"ResponseId": ROW, "participant": WHO, "repeat": REPEAT},
    ],
)
def test_a_tables_person_column_is_recognised(columns):
    assert personas(table(columns)) == 4


@pytest.mark.parametrize("columns", [{"id": ROW, "subject": WHO}, {"repeat": REPEAT, "id": ROW}])
def test_a_doubtful_person_column_is_asked_for(columns):
    with pytest.raises(InputError, match='`id="id"`'):
        samples(table(columns))
    assert personas(table(columns, id="id")) == 12


def test_a_factor_is_no_person_column():
    assert personas(table({"id": ROW, "persona": WHO}, factors="persona")) == 12
    assert personas(table({"persona": WHO}, factors="persona")) == 12

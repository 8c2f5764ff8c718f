"""People's conjoint data, long and wide, into the `profiles` view."""

import random

import polars as pl
import pytest

import panelist
from panelist.errors import InputError
from tests.conjoints import CONJOINT, hiring

SHOWN = ["persona_id", "task", "profile", "Age", "Job", "Degree"]
LEVELS = {
    "Age": ["35", "70"],
    "Job": [*CONJOINT["attributes"]["Job"]],
    "Degree": ["None", "College"],
}


@pytest.fixture
def long():
    draw, rows = random.Random(0), []
    for person in range(1, 9):
        for task in (1, 2, 3):
            choice = draw.choice((1, 2))
            rows += [
                {"id": f"p{person}", "task": task, "profile": profile, "party": "LR"[person % 2]}
                | {name: draw.choice(levels) for name, levels in LEVELS.items()}
                | {"chosen": None if (person, task) == (2, 3) else int(choice == profile)}
                for profile in (1, 2)
            ]
    return pl.DataFrame(rows)


def as_wide(long):
    """As Qualtrics exports it, with an order of attributes for each person."""
    rows = []
    for (person,), own in long.group_by("id", maintain_order=True):
        order = random.Random(person).sample(list(LEVELS), 3)
        row = {"ResponseId": person, "party": own["party"][0], "Q1": None, "Q2": None, "Q3": None}
        for one in own.iter_rows(named=True):
            row |= (
                {f"Q{one['task']}": f"Candidate {'AB'[one['profile'] - 1]}"}
                if one["chosen"]
                else {}
            )
            for at, name in enumerate(order, 1):
                row[f"F-{one['task']}-{at}"] = name
                row[f"F-{one['task']}-{one['profile']}-{at}"] = one[name]
        rows.append(row)
    return pl.DataFrame(rows)


def imported(frame, tmp_path, **keys):
    frame.write_csv(tmp_path / "people.csv")
    return panelist.import_answers(tmp_path / "people.csv", tmp_path / "out", **keys)


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        (lambda t: t.sample(fraction=1, shuffle=True, seed=1), {}),
        (lambda t: t.drop("task", "profile"), {}),
        (
            lambda t: t.rename({"chosen": "y", "Job": "work"}).with_columns(pl.col("task") - 1),
            {
                "instrument": panelist.Instrument(**hiring()),
                "columns": {"chosen": "y", "Job": "work"},
            },
        ),
        (as_wide, {"columns": {"chosen": "Q1,Q2,Q3"}}),
        (as_wide, {"columns": {"who": "Q*"}, "instrument": panelist.Instrument(**hiring())}),
    ],
)
def test_every_layout_gives_the_same_view(long, tmp_path, change, keys):
    rows = imported(change(long), tmp_path, **keys).profiles
    columns = [*SHOWN, "party", "chosen"]
    assert rows.select(columns).rows() == long.rename({"id": "persona_id"}).select(columns).rows()
    order = random.Random("p1").sample(list(LEVELS), 3) if change is as_wide else None
    assert rows["attribute_order"].to_list()[0] == order


def test_a_survey_that_only_has_such_headers_is_no_conjoint(tmp_path):
    table = {"id": range(6), "profile": [*"aabbcc"], "chosen": ["yes", "no"] * 3}
    table |= {"Q1": [1, 2, 3, 4, 2, 3], "Q2": [2, 2, 4, 4, 1, 3], "Q3": [1, 3, 3, 4, 2, 2]}
    assert imported(pl.DataFrame(table), tmp_path).instrument().ids == ("Q1", "Q2", "Q3")


def test_ratings_are_imported_and_stand_beside_their_own_table(long, tmp_path):
    rating = 1 + pl.int_range(pl.len()) % 5 + (pl.col("Age") == "70")
    long = long.with_columns(rating=pl.when(pl.col("chosen").is_null()).then(-9).otherwise(rating))
    data = imported(long.drop("chosen"), tmp_path, missing=[-9])
    assert data.profiles["rating"].to_list() == long["rating"].replace(-9, None).to_list()
    (result,) = panelist.effects(data, human=panelist.Survey(tmp_path / "people.csv", missing=[-9]))
    assert [e.human.estimate for e in result.effects] == pytest.approx(
        [e.estimate for e in result.effects]
    )


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda t: t.with_columns(chosen=1), {}, "row 2: in a forced choice"),
        (lambda t: t.slice(1), {}, "fewer profiles"),
        (lambda t: t.vstack(t.head(1)), {}, "twice"),
        (lambda t: t.drop("id"), {}, "who saw it"),
        (as_wide, {}, "Which columns hold the answers"),
        (as_wide, {"instrument": panelist.Instrument(**hiring())}, "answers to who"),
        (
            lambda t: t.with_columns(pl.col("Job").replace("Doctor", "Doktor")),
            {"instrument": panelist.Instrument(**hiring())},
            "Job = 'Doktor'",
        ),
    ],
)
def test_a_table_that_is_no_whole_conjoint_is_refused(long, tmp_path, change, keys, message):
    with pytest.raises(InputError, match=message):
        imported(change(long), tmp_path, **keys)


@pytest.mark.parametrize(
    ("name", "who", "outcome", "size"),
    [("immigration", "CaseID", "ChosenImmigrant", 9), ("taxes", "ID", "chose_plan", 7)],
)
def test_published_conjoints_keep_every_row(shared, tmp_path, name, who, outcome, size):
    table = pl.read_parquet(shared / f"data/experiments/conjoint_{name}.parquet")
    table = table.filter(pl.col(who).rank("dense") <= 100)
    data = panelist.import_answers(table, tmp_path / "out")
    attributes = list(data.instrument().conjoints[0].attributes)
    assert len(attributes) == size
    theirs = table.select(pl.col(who, *attributes).cast(pl.String), outcome).rows()
    assert sorted(data.profiles.select("persona_id", *attributes, "chosen").rows()) == sorted(
        theirs
    )

"""Queries: during a run, from a zip file, in odd places, and what they load."""

import gc
import json
import shutil
import subprocess
import sys

import polars as pl
import pytest

import panelist
from panelist.dataset.layout import Layout
from panelist.files.atomic import write_parquet
from tests.conftest import CALM
from tests.publishing.releases import people


@pytest.mark.parametrize("change", ["replaced", "removed", "new design"])
def test_a_query_outlives_a_change_to_the_files_that_it_listed(study, out, monkeypatch, change):
    data = panelist.run(study(), out)
    list_parts, rows = Layout.parts, data.answers
    (path,) = data.layout.parts("answers", data.manifest.edition)

    def meddle(layout, *names):
        monkeypatch.undo()
        if change == "new design":
            write_parquet(rows.head(3), layout.derived("answers", "next", "1"))
            data.manifest.model_copy(update={"edition": "next"}).write(out)
            path.unlink()
            return list_parts(layout, *names)
        listed = list_parts(layout, *names)
        data.inventory.update(removing=[path])
        path.unlink()
        write_parquet(rows.head(3), layout.derived("answers", data.manifest.edition, "00001"))
        return listed

    def count(connection):
        found = connection.sql("SELECT count(score) FROM answers").fetchall()
        if found == [(12,)]:
            write_parquet(rows.head(3), path)
        return found

    if change == "replaced":
        assert data.read(count) == [(3,)]
    else:
        monkeypatch.setattr(Layout, "parts", meddle)
        assert data.sql("SELECT count(score) FROM answers").item() == 3


def test_a_connection_keeps_its_zip_file_unpacked(tmp_path):
    packed = shutil.make_archive(tmp_path / "packed", "zip", people(tmp_path, CALM).path)
    connection = panelist.open(packed).connect()
    gc.collect()
    assert connection.sql("SELECT count(score) FROM answers").fetchall() == [(6,)]


def test_two_queries_never_spill_into_one_folder(tmp_path):
    data = people(tmp_path, CALM)
    folders = {data.sql("SELECT current_setting('temp_directory')").item() for _ in range(2)}
    assert len(folders) == 2 and ".tmp" not in folders


def test_answers_follow_each_instruments_own_order(tmp_path):
    backwards = CALM | {"name": "backwards", "items": CALM["items"][::-1]}
    both = [people(tmp_path, CALM), people(tmp_path, backwards, "others")]
    items = panelist.merge(both, tmp_path / "both").answers["item"].to_list()
    assert items == ["Q3", "Q2", "Q1"] * 2 + ["Q1", "Q2", "Q3"] * 2


def test_sql_prints_any_type_and_changes_no_text(tmp_path, cli):
    folder = people(tmp_path, CALM).path
    query = (
        "SELECT histogram(score) AS h, max(2::HUGEINT << 80) AS big, 'a'::BLOB AS b, "
        "[INTERVAL 1 DAY] AS i, chr(27) || '[31m' AS t FROM answers"
    )
    (row,) = json.loads(cli("sql", folder, query, "--format", "json").out)
    assert row == {"h": "{1=2, 2=2, 3=2}", "big": 2**81, "b": "a", "i": "[1 day]", "t": "\x1b[31m"}
    assert cli("sql", folder, query, "--format", "csv").out.endswith(",a,[1 day],\x1b[31m\n")


def test_a_query_of_the_answers_loads_few_libraries(tmp_path):
    code = (
        "import sys; from panelist.cli.main import panelist;"
        "panelist(['sql', sys.argv[1], 'FROM answers'], standalone_mode=False);"
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", code, people(tmp_path, CALM).path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ann" in done.stdout
    assert not {"pydantic", "numpy", "pyarrow"} & set(done.stderr.split())


@pytest.mark.parametrize("name", ["_items", "Got"])
def test_a_factor_may_have_a_name_that_queries_use(tmp_path, name):
    table = pl.DataFrame({name: ["a", "b"], "Q1": [1, 3], "Q2": [2, 2], "Q3": [3, 1]})
    data = panelist.import_answers(table, tmp_path / "d", model="m", factors=[name])
    made = panelist.release(data, tmp_path / "rel", formats=())
    assert made.scores[name].to_list() == ["a", "b"]

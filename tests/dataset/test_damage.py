"""Copies, lost files and files that a reader holds."""

import errno
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import polars as pl
import pytest

import panelist
from panelist.dataset.calls.recorder import Recorder
from panelist.engine.live.runner import Runner
from panelist.engine.stops import RunStopped
from panelist.files import atomic
from tests.conftest import CALM
from tests.dataset.test_format import DATASET
from tests.provider import completion
from tests.publishing.releases import people

PRICE = {"price": {"input": 0, "output": 100}, "max_tokens": 100, "server": "lab"}
COPIES = [
    "{} 2",
    "{} (conflicted copy 2026-01-02)",
    "{}.sync-conflict-20260102-101010-ABCDEFG",
    "{}-LAPTOP",
    "Copy of {}",
]


def run(path, out, **options):
    return panelist.run(path, out, progress=False, **options)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("made") / "out"


@pytest.fixture
def path(study, provider, out, made):
    """A study that has run in two parts of four calls, each call at one cent."""
    provider.script = lambda asked: completion(asked.answer(), output_tokens=100)
    # Under a server's name, one dataset serves every test's provider.
    if not made.exists():
        run(study(PRICE), made)
        run(study(PRICE, repeats=2), made)
    shutil.copytree(made, out)
    provider.asked.clear()
    return study(PRICE, repeats=2)


def unlist(out):
    """As the first release leaves a dataset."""
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["files_listed"]
    (out / "manifest.json").write_text(json.dumps(manifest))
    (out / "files.json").unlink()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("listed", [True, False])
def test_copies_count_in_no_command(path, study, out, cli, tmp_path, listed):
    if not listed:
        unlist(out)
    for file in list(out.glob("[ac]*/*.parquet")):
        for name in COPIES:
            shutil.copy(file, file.with_stem(name.format(file.stem)))
    shutil.copy(file := min(out.glob("calls/2*1.parquet")), file.with_stem("backup"))
    shutil.copytree(out / "answers", out / "answers 2")
    packed = shutil.make_archive(tmp_path / "packed", "zip", out)
    for data in map(panelist.open, (out, packed)):
        state = panelist.status(data)
        assert (state.answers, state.attempts, state.cost) == (24, {"ok": 8}, pytest.approx(0.08))
        assert len(state.damage.foreign) == 21 and data.tables == ["answers", "calls"]
    checked = cli("verify", out)
    assert checked.code == 1 and "move them out" in checked.out and cli("status", out).code == 0
    assert panelist.release(out, tmp_path / "rel", formats="duckdb").calls.height == 8
    more = run(study(PRICE, repeats=3), out, budget=0.125)
    assert more.outcome.requests == 4 and (more.answers.height, more.calls.height) == (36, 12)


def test_rows_that_a_sync_tool_brings_back_count_once(study, out):
    run(study(), out)
    (file,) = out.glob("answers/*")
    old = file.read_bytes()
    run(study(repeats=2), out)
    run(study(), out)
    file.write_bytes(old)
    assert run(study(), out).answers.height == 12 and len(panelist.verify(out).added) == 1


def spoil(file, how):
    if how == "missing":
        file.unlink()
    elif how == "damaged":
        file.write_bytes(file.read_bytes()[:-200])
    else:
        pl.read_parquet(file).head(1).write_parquet(file)


@pytest.mark.parametrize(
    ("how", "listed"),
    [("missing", True), ("damaged", True), ("incomplete", True), ("missing", False)],
)
def test_lost_replies_are_bought_again_only_when_asked(path, out, cli, provider, how, listed):
    if not listed:
        unlist(out)
    spoil(min(out.glob("calls/*")), how)
    lost = 3 if how == "incomplete" else 4
    for command in ("status", "verify"):
        said = cli(command, out)
        assert said.code == 1 and f"is {how}: {lost} attempts" in said.out
        assert "--accept-loss" in said.out and "Lost: nothing" not in said.out
    assert cli("run", path, "--out", out, "--yes").code == 2 and not provider.asked
    assert cli("release", out, "--out", out.with_name("rel")).code == 2
    assert panelist.plan(path, out).bought == 8 - lost
    if listed:
        assert not run(path, out, accept_loss=True, budget=0.085).outcome.requests
    data = run(path, out, accept_loss=not listed)
    assert (data.outcome.requests, data.answers.height, data.calls.height) == (lost, 24, 8)
    assert panelist.verify(out).ok and "lost earlier" in repr(panelist.status(out))


@pytest.mark.parametrize(
    ("how", "listed"),
    [("missing", True), ("damaged", True), ("incomplete", True), ("missing", False)],
)
def test_lost_rows_are_derived_again_at_no_cost(path, out, cli, how, listed):
    before = panelist.open(out).answers
    if not listed:
        unlist(out)
    spoil(min(out.glob("answers/*")), how)
    assert "at no cost" in cli("status", out).out and not panelist.verify(out).ok
    if listed and how != "incomplete":
        assert cli("sql", out, "SELECT count(*) FROM answers").code == 2
    data = run(path, out)
    assert data.outcome.requests == 0 and data.answers.equals(before) and panelist.verify(out).ok


def test_a_killed_runs_journal_counts_once_and_is_missed(study, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RunStopped):
        patch.setattr(Recorder, "_seal", Mock(side_effect=OSError(errno.EIO, "Killed")))
        write = Recorder.write
        patch.setattr(Recorder, "write", lambda r, rows, last: (write(r, rows), r._seal()))
        run(study(), out)
    (journal,) = out.glob("journal/*")
    copy = journal.rename(journal.with_stem(f"{journal.stem} 2"))
    with pytest.raises(panelist.InputError, match=r"jsonl is missing.* 2\.jsonl may be"):
        run(study(), out)
    shutil.copy(copy, journal)
    spoil(min(out.glob("calls/*")), "damaged")
    data = run(study(), out)
    assert data.outcome.requests == 0 and panelist.status(data).attempts == {"ok": 4}


def test_a_lost_list_is_noticed_and_made_again(path, out):
    (out / "files.json").write_text('{"files": ')
    assert panelist.verify(out).missing == ("files.json",)
    assert run(path, out).outcome.requests == 0 and panelist.verify(out).ok


def test_imports_and_releases_know_their_files(tmp_path):
    data = people(tmp_path, CALM)
    for one in (panelist.release(data, tmp_path / "rel", formats=(), humans=True), data):
        (file,) = one.path.glob("answers/*")
        shutil.copy(file, file.with_stem(f"{file.stem} 2"))
        assert one.answers.height == 6 and len(panelist.verify(one.path).added) == 1
        file.unlink()
        with pytest.raises(panelist.InputError, match=r"is missing.*Restore"):
            one.sql("FROM answers")


def test_the_first_releases_dataset_is_checked_and_not_written_to(tmp_path):
    before = contents(folder := shutil.copytree(DATASET, tmp_path / "old"))
    assert panelist.verify(folder).ok and not panelist.status(folder).damage.losses
    assert contents(folder) == before


@pytest.fixture
def held(monkeypatch):
    """Refuses, as Windows does, to replace the files for which `held.by` is true."""

    def replace(path, target):
        if target.exists() and held.by(target):
            raise PermissionError(errno.EACCES, "Access is denied", str(path), 5, str(target))
        return working(path, target)

    held, working = SimpleNamespace(), Path.replace
    monkeypatch.setattr(Path, "replace", replace)
    return held


@pytest.mark.parametrize("table", ["calls", "answers"])
def test_a_reader_that_never_lets_go_does_not_stop_a_run(study, out, held, monkeypatch, table):
    refused = []
    held.by = lambda target: target.parent.name == table and not refused.append(target)
    # The open part is written at every reply.
    land = Runner._unsettled
    monkeypatch.setattr(
        Runner, "_unsettled", lambda runner, *args: (land(runner, *args), runner._write())[0]
    )
    data = run(study(repeats=2), out, concurrency=1)
    assert refused and data.done and (data.answers.height, data.calls.height) == (24, 8)
    assert panelist.verify(out).ok and not list(out.glob("journal/*"))


def test_a_file_that_is_held_for_a_moment_is_waited_for(study, out, held, monkeypatch):
    tries = iter(range(1000))
    held.by = lambda target: next(tries) % 3 < 2
    run(study(), out)
    assert run(study(repeats=2), out).answers.height == 24
    monkeypatch.setattr(atomic, "PATIENCE", 0)
    held.by = lambda target: True
    with pytest.raises(RunStopped, match="Close any program"):
        run(study(repeats=3), out)


def test_every_file_of_the_study_is_checked_and_rebuilt(path, out, provider):
    names = ("study/personas.jsonl", "study/draws.json", "study/occurrences.parquet")
    for name in names:
        whole = (out / name).read_bytes()
        (out / name).write_bytes(whole.splitlines()[0][:200] if "jsonl" in name else whole[:5])
        assert panelist.verify(out).changed == (name,)
        with pytest.raises(panelist.InputError, match="is damaged"):
            panelist.release(out, out.with_name("rel"))
        assert not run(path, out).outcome.requests and panelist.verify(out).ok
    unlist(out)
    (out / names[0]).write_text('{"id"')
    assert panelist.verify(out).changed == names[:1]
    (out / names[0]).unlink()
    assert panelist.verify(out).missing == names[:1]


def test_a_query_names_a_file_that_is_damaged_inside(path, out):
    file = min(out.glob("answers/*"))
    whole = file.read_bytes()
    file.write_bytes(whole[:4] + bytes(300) + whole[304:])
    with pytest.raises(panelist.InputError, match=f"{file.name} is damaged. Run the study again"):
        panelist.open(out).sql("FROM answers")


def test_merging_keeps_an_accepted_loss(path, out, tmp_path):
    spoil(min(out.glob("calls/*")), "missing")
    run(path, out, accept_loss=True)
    copy = shutil.copytree(out, tmp_path / "copy")
    for labels, attempts in ((None, 4), ("a,b", 8)):
        merged = panelist.merge([out, copy], tmp_path / str(attempts), labels=labels).path
        assert panelist.verify(merged).damage.accepted.rows == attempts
        min(merged.glob("study/personas*")).write_text('{"id": "a"}')
        assert not panelist.verify(merged).ok

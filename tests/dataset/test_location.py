import json
import os
import re
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

import panelist
from panelist.dataset import location
from tests.pages import commands
from tests.publishing.releases import by_prompt


@pytest.fixture
def storage(tmp_path, monkeypatch):
    """The folder of the bucket `lab` on a real S3 server, rclone's, on loopback."""
    if not shutil.which("rclone"):
        pytest.skip("needs rclone on PATH, as an S3 server; .ci/run installs it")
    (bucket := tmp_path / "storage" / "lab").mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    log = tmp_path / "rclone.log"
    command = ["rclone", "serve", "s3", bucket.parent, "--addr", "127.0.0.1:0", "--config", ""]
    command += ["--auth-key", "tester,made-up", "--dir-cache-time", "0s"]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            while not (found := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            settings = {"ENDPOINT_URL": found[0], "REGION": "here", "EC2_METADATA_DISABLED": "true"}
            settings |= {"ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": "made-up"}
            for name, value in settings.items():
                monkeypatch.setenv(f"AWS_{name}", value)
            yield bucket
        finally:
            server.terminate()


def test_a_release_is_read_from_a_bucket(storage, study, provider, out, cli, tmp_path, monkeypatch):
    provider.script = by_prompt
    data = panelist.run(study(repeats=3), out)
    local, url = panelist.release(out, storage / "study-1.0", formats=()), "s3://lab/study-1.0"
    remote = panelist.open(url)
    # The options' labels are wording, which this instrument does not let a release include.
    assert remote.answers.drop("answer_label").equals(data.answers.drop("answer_label"))
    assert remote.answers.equals(local.answers) and remote.calls.equals(local.calls)
    query = (
        "SELECT count(*) AS n FROM scores JOIN calls USING (respondent_id) WHERE scores.mood > 'c'"
    )
    assert json.loads(cli("sql", url, query, "--format", "json").out) == [{"n": 12}]
    described = cli("analyze", "describe", url, "--json")
    assert described.code == 0 and described.out == cli("analyze", "describe", out, "--json").out
    monkeypatch.chdir(tmp_path)
    queried, reported = (cli(*words) for words in commands("release"))
    assert (queried.code, reported.code) == (0, 0) and "stand-in" in queried.out
    assert "small" in (tmp_path / "report.html").read_text()
    assert cli("verify", url).code == 0
    assert cli("status", "s3://lab/absent").code == 2
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
    refused = cli("status", url)
    assert refused.code == 2 and "AWS_SECRET_ACCESS_KEY" in refused.err


def test_format_1_is_read_from_a_bucket(storage):
    local = shutil.copytree(Path(__file__).parent / "format1/names/run", storage / "old")
    remote = panelist.open("s3://lab/old").answers
    assert remote.equals(panelist.open(local).answers) and remote["panelist_answer_label"].count()


def test_a_bucket_needs_its_endpoint_stated(cli, monkeypatch):
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", None)
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    assert "set AWS_ENDPOINT_URL" in cli("status", "s3://lab/small").err


def test_a_zip_opens_within_its_limit_and_its_folder(study, out, tmp_path, monkeypatch):
    data = panelist.run(study(), out)
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "out")
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr(f"../..{tmp_path}/escaped", "x")
    assert panelist.open(packed).answers.equals(data.answers)
    assert not (tmp_path / "escaped").exists()
    monkeypatch.setattr(location, "MAX_ZIP_BYTES", 1000)
    with pytest.raises(panelist.InputError, match="the limits are"):
        panelist.open(packed)


@pytest.mark.parametrize("name", ["answers", "calls/*", "study/personas.jsonl", "manifest.json"])
def test_a_link_out_of_the_folder_is_refused(study, out, tmp_path, cli, name):
    panelist.run(study(), out)
    inside = next(out.glob(name))
    inside.symlink_to(inside.rename(tmp_path / "outside"))
    for command in (("sql", out, "FROM calls"), ("run", study(), "--out", out)):
        result = cli(*command)
        assert result.code == 2 and "leads out of" in result.err


def test_a_manifest_cannot_name_a_file_to_publish(study, out, tmp_path, cli):
    manifest = panelist.run(study(), out).manifest
    manifest.study["personas"] = "../study.yaml"
    manifest.write(out)
    assert "not in its study folder" in cli("release", out, "--out", tmp_path / "rel").err


def test_a_folder_name_in_another_encoding_is_refused_before_any_work(study, provider, out):
    odd = out.parent / "caf\udce9" / "out"
    with pytest.raises(panelist.InputError, match="not UTF-8"):
        panelist.run(study(), odd)
    assert not provider.asked
    with pytest.raises(panelist.InputError, match="not UTF-8"):
        panelist.release(panelist.run(study(), out), odd)


def test_queries_give_intervals_and_repeated_names(study, out):
    data = panelist.run(study(), out)
    assert data.sql("SELECT INTERVAL 2 DAY, 1 AS a, 2 AS a").row(0) == ("2 days", 1, 2)
    assert data.answers["item"].to_list() == ["Q1", "Q2", "Q3"] * 4

import os
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import settings

from panelist.cli.main import main
from panelist.files.yaml_file import dump_yaml
from tests.provider import Provider

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Reference values and public data that lie beside the checkout and are not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(autouse=True)
def own_configuration(tmp_path_factory, monkeypatch):
    """No test reads or adds to the hosts that the user has allowed."""
    monkeypatch.setenv("PANELIST_CONFIG", str(tmp_path_factory.getbasetemp() / uuid4().hex))


@pytest.fixture
def cli(capsys):
    """Run `panelist` in this process: `cli("sql", folder, query)` gives .code, .out and .err."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture
def provider():
    """A loopback endpoint to script; see tests/provider.py."""
    server = Provider()
    yield server
    server.close()


CALM = {
    "name": "calm",
    "instructions": "How often was each true of you last week?",
    "options": {1: "Never", 2: "Sometimes", 3: "Often"},
    "items": [
        {"id": "Q1", "text": "I felt calm.", "subscale": "calm"},
        {"id": "Q2", "text": "I felt tense.", "subscale": "calm", "reverse": True},
        {"id": "Q3", "text": "I slept well.", "subscale": "sleep"},
    ],
}


@pytest.fixture
def study(provider, tmp_path):
    """Writes a study of 2 personas × 2 moods for `provider`, with changes, and gives its path."""

    def given(keys):
        return {key: value for key, value in keys.items() if value is not None}

    def write(model=None, **changes):
        data = {
            "name": "small",
            "instruments": [CALM],
            "personas": [{"role": "student"}, {"role": "professor"}],
            "factors": {"mood": {"good": "All is well.", "bad": "All is lost."}},
            "prompt": "You are a {{ persona.role }}. {{ mood }}",
            "models": [given({"name": "stand-in", "base_url": provider.url} | (model or {}))],
        }
        path = tmp_path / "study.yaml"
        path.write_text(dump_yaml(given(data | changes)), encoding="utf-8")
        return path

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the waits between tries, and changes nothing else about them."""
    monkeypatch.setattr(import_module("panelist.engine.live.dispatcher"), "FIRST_WAIT", 0.001)


@pytest.fixture(scope="session")
def llama():
    """The address of a real llama-server with two slots at least. `.ci/run` starts one."""
    url = os.environ.get("PANELIST_TEST_LLAMA_URL")
    if not url:
        pytest.skip("needs a llama-server at PANELIST_TEST_LLAMA_URL; .ci/run starts one")
    return url

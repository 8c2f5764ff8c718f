"""A real kernel has a running event loop, no terminal, and libraries that act otherwise in it."""

import os

import pytest
from jupyter_client.manager import start_new_kernel

from tests.validity.respondents import design, latent


@pytest.fixture
def cell(tmp_path):
    """Runs code in a new kernel, and gives its value by media type and what it wrote as `said`."""
    env = os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")}
    manager, client = start_new_kernel(cwd=tmp_path, env=env)

    def run(code):
        shown = {"said": ""}

        def keep(message):
            shown.update(message["content"].get("data", {}))
            shown["said"] += message["content"].get("text", "")

        reply = client.execute_interactive(code, output_hook=keep, timeout=120)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return shown

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_study_is_run_analysed_and_drawn(cell, study, provider):
    provider.script = latent
    study(**design(30, tasks=None, audit=None, factors={"mood": ["good", "bad"]}))
    assert "60/60 calls" in cell("import panelist; data = panelist.run('study.yaml')")["said"]
    assert cell("data.answers.height")["text/plain"] == "360"
    assert "H" in cell("found = panelist.compare(data, factor='mood'); found")["text/plain"]
    assert "image/png" in cell("panelist.figure(found)")

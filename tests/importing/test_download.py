import hashlib
import io
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from panelist.cli.importing import download as command
from panelist.errors import PanelistError
from panelist.importing import cache
from panelist.importing import download as module
from panelist.importing.download import PUBLIC, download

NORMS = b"word,VAL\ncalm,8\n"
KEPT = "professor/csv_openai_man_event_1_FMN.csv"


def digest(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server in the place of both publishers. It redirects, as GitHub does."""
    state = SimpleNamespace(body=NORMS, status=200, asked=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked += self.path == "/file"
            self.send_response(state.status if self.path == "/file" else 302)
            self.send_header("Location", "/file")
            self.end_headers()
            self.wfile.write(state.body if self.path == "/file" else b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        sums = {"glasgow": NORMS, "phdgpt": f"{digest(b'x')}  {KEPT}\n".encode()}
        for name, content in sums.items():
            monkeypatch.setitem(
                PUBLIC, name, replace(PUBLIC[name], url=url, sha256=digest(content))
            )
        monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()


def test_a_file_is_fetched_once_and_again_if_damaged(publisher):
    path = download("glasgow")
    assert CliRunner().invoke(command, ["glasgow"]).stdout.strip() == str(path)
    assert (path.read_bytes(), publisher.asked) == (NORMS, 1)
    path.write_bytes(b"damaged")
    assert (download("glasgow").read_bytes(), publisher.asked) == (NORMS, 2)


def test_only_the_studys_files_leave_an_archive(publisher):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in (KEPT, "csv_openai_man_event_1_backup.csv", "../notes.txt"):
            archive.writestr(f"repo-abc/responses/gpt-3.5-turbo-0125/{name}", "x")
    publisher.body = packed.getvalue()
    folder = download("phdgpt")
    assert list(folder.parent.rglob("*.csv")) == [folder / KEPT]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("glasgow", {"body": b"other"}, "checksum"),
        ("glasgow", {"status": 404}, "404"),
        ("glasgow", {"body": b"x" * 2000}, "sent over"),
        ("phdgpt", {}, "zip"),
    ],
)
def test_a_bad_download_is_not_kept(publisher, tmp_path, monkeypatch, name, change, message):
    monkeypatch.setattr(module, "MAX_BYTES", 1000)
    vars(publisher).update(change)
    with pytest.raises(PanelistError, match=message):
        download(name)
    assert not [path for path in (tmp_path / "public").iterdir() if path.is_dir()]

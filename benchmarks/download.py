"""`download` of an archive from a loopback server, at three sizes: `python benchmarks/download.py`.

The publishers' files have one size each, so simulated tables of 1 MB stand in for PhDGPT's.
"""

import os
import shutil
import sys
import tempfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

from loopback import sentence
from run import measure

from panelist.importing.download import checksum

SCRIPT = """import pathlib, time
from panelist.cli.main import main
from panelist.importing.download import PUBLIC, PublicData, download
PUBLIC["phdgpt"] = PublicData({url!r}, {sha256!r}, "tables", "Simulated", r"tables/(.+)")
began = time.perf_counter()
"""
CALL = 'download("phdgpt"); pathlib.Path("seconds").write_text(str(time.perf_counter() - began))'


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def main(folder):
    os.chdir(folder)
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    draw, url = Random(0), f"http://127.0.0.1:{server.server_port}/tables.zip"
    table = "\n".join(sentence(draw) for _ in range(12_000))[:1_000_000]
    Path("tables").mkdir()
    print(f"{'MB':<6}{'command s':>10}{'peak MB':>9}{'Python s':>10}")
    for megabytes in (4, 100, 1000):
        with zipfile.ZipFile("tables.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(megabytes):
                (path := Path("tables", f"{number}.csv")).write_text(table)
                archive.write(path)
        script, costs = SCRIPT.format(url=url, sha256=checksum(Path("tables"))), []
        for call in ('main(["download", "phdgpt"])', CALL):
            costs.append(measure([sys.executable, "-c", script + call]))
            shutil.rmtree("cache")
        in_python = float(Path("seconds").read_text())
        print(
            f"{megabytes:<6}{costs[0].seconds:>10.2f}{costs[0].megabytes:>9.0f}{in_python:>10.2f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)

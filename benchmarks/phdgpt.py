"""Run the command of docs/replications/phdgpt.md, and print its time, size and findings.

The release, the humans and the norms are read from ../shared. Further arguments go to the command.
"""

import re
import resource
import shlex
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


def main(folder: Path) -> None:
    with tarfile.open(DATA / "phdgpt/release.tar.xz") as archive:
        archive.extractall(folder / "unpacked", filter="data")
    (folder / "RELEASE").symlink_to(next(folder.rglob("gpt-3.5-turbo-0125")).parents[1])
    for name in ("dass/dass42_openpsychometrics_5000.csv", "glasgow/glasgow_norms.csv"):
        (folder / Path(name).name).symlink_to(DATA / name)
    block, *_ = re.findall(
        r"```console\n\$ (.*?)```", (ROOT / "docs/replications/phdgpt.md").read_text(), re.DOTALL
    )
    command = [sys.executable, "-m", *shlex.split(block.replace("\\\n", "")), *sys.argv[1:]]
    began = time.monotonic()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    size = (folder / "phdgpt.html").stat().st_size / 1e6
    print(f"{seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} CPU s; the page is {size:.1f} MB")
    tests = pl.read_csv(folder / "phdgpt-files/comparisons-kruskal-wallis-tests.csv")
    networks = pl.read_csv(folder / "phdgpt-files/networks.csv")
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True):
        print(tests.filter(role="phd", gender="male", subscale="stress").select("event", "H"))
        print(networks.drop("n", "tefi", "correlation"))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))

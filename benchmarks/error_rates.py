"""How often the default tests, intervals and verdicts are wrong, on Panelist's own designs."""

import argparse
import re
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.error_rate_checks.check import all_checks  # noqa: E402

PAGE = ROOT / "docs/methods/error-rates.md"
HEAD = "| Analysis | Design | Measure | Target | Measured | Runs |\n" + "| --- " * 6 + "|\n"


def write(checks, rows):
    """Put the new rows in the page's table, and keep those of the checks that did not run."""
    before, rest = PAGE.read_text(encoding="utf-8").split(HEAD)
    old = re.match(r"(\|.*\n)*", rest)[0]
    known = {tuple(row[2:].split(" | ")[:3]): row for row in (*old.splitlines(), *rows)}
    keys = [(one.analysis, one.design, measure) for one in checks for measure in one.targets]
    table = "".join(f"{known[key]}\n" for key in keys if key in known)
    PAGE.write_text(before + HEAD + table + rest[len(old) :], encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regex for 'analysis: design'")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    parser.add_argument("--write", action="store_true", help="update docs/methods/error-rates.md")
    options, checks, rows = parser.parse_args(), all_checks(), []
    if not (chosen := [check for check in checks if re.search(options.filter, check.name)]):
        parser.error(f"no check matches '{options.filter}'")
    print(HEAD, end="")
    for check in chosen:
        for rate in check.rates(max(1, round(check.runs * options.scale))):
            rows.append(rate.row())
            print(rows[-1], flush=True)
    print(f"{time.process_time():.0f} CPU seconds", file=sys.stderr)
    if options.write:
        write(checks, rows)


if __name__ == "__main__":
    main()

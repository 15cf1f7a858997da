"""Run the suites, `suite_*.py`, each of which yields rows, and print one table.

python benchmarks/run.py [SUITE...] [--write]
"""

import argparse
import compileall
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from harness import PYTHON, ROOT, SHARED, WORK, Row

PAGE = ROOT / "docs/performance.md"
MARK = "<!-- The rest of this page is written by `make bench`. -->\n"
SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))
HEADER = "| Job | Input | Measured | Peak | Beside | Ratio | Target |\n|---|---|--:|--:|---|--:|---|"


def missed(row: Row) -> bool:
    limits = [(row.ratio, row.at_most), (row.at_least, row.ratio), (row.peak_mb, row.at_most_mb)]
    return any(low is not None and high is not None and low > high for low, high in limits)


def line(row: Row) -> str:
    limits = [("≤ {:g}×", row.at_most), ("≥ {:g}×", row.at_least), ("≤ {:g} MB", row.at_most_mb)]
    target = ", ".join(form.format(limit) for form, limit in limits if limit is not None)
    peak = "" if row.peak_mb is None else f"{row.peak_mb:,.0f} MB"
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}×"
    cells = [row.job, row.input, row.measured, peak, row.baseline, ratio, target + " **missed**" * missed(row)]
    return f"| {' | '.join(cells)} |"


def measure(suite: str) -> None:
    rows = []
    for row in import_module(f"suite_{suite}").rows():
        print(line(row), flush=True)
        rows.append(row)
    (WORK / f"{suite}.json").write_text(json.dumps(rows))


def saved(suite: str) -> list[Row]:
    return [Row(*cells) for cells in json.loads((WORK / f"{suite}.json").read_text())]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--write", action="store_true", help="put each suite's latest rows in docs/performance.md")
    parser.add_argument("--inner", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inner:
        measure(args.inner)
        return 0
    if not SHARED.is_dir():
        sys.exit("the benchmarks make their inputs from ../shared, which is absent")
    WORK.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(ROOT / "src", quiet=1)
    print(HEADER, flush=True)
    for suite in args.suites or SUITES:
        # A child's peak memory starts at its parent's, so each suite gets a fresh parent.
        subprocess.run([PYTHON, __file__, "--inner", suite], check=True)
    if args.write:
        tables = [f"\n### {s.capitalize()}\n\n{HEADER}\n" + "\n".join(map(line, saved(s))) + "\n" for s in SUITES]
        PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "".join(tables), "utf-8")
    return int(any(missed(row) for suite in args.suites or SUITES for row in saved(suite)))


if __name__ == "__main__":
    sys.exit(main())

"""Write requests and runs as Parquet, CSV or JSON Lines.

With no PATH it exports the store. `report` reads the file back to the same figures, and `ingest`
takes it on another machine without counting anything twice.
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from paceline.cli.output import add_json_flag, answer
from paceline.render.terminal import counted, paragraphs, shown, skipped_block

if TYPE_CHECKING:
    from paceline.jobs.export import Export

NOUNS = {"limit": "usage-limit reading", "benchmark_request": "request"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="histories, benchmark results or proxy state")
    parser.add_argument("--out", required=True, metavar="FILE", help="ending in .parquet, .csv or .jsonl")
    parser.add_argument("--format", choices=["parquet", "csv", "jsonl"], help="for a name with another ending")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.export import export

    result = export(*args.paths, out=args.out, format=args.format)
    # A pipe or a device may be standard output itself, and then holds the rows alone.
    with redirect_stdout(sys.stdout if result.path.is_file() else sys.stderr):
        answer(args, result, _text)
    return 0


def _text(result: Export) -> str:
    rows = ", ".join(counted(count, NOUNS.get(record, record)) for record, count in result.rows.items() if count)
    return paragraphs(f"Wrote {rows} to {shown(result.path)}", skipped_block(result.skipped, result.skipped_first_at))

"""The answer goes to standard output, and everything else to standard error."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from paceline.render.terminal import shown, skipped_block

T = TypeVar("T")


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON; durations are in seconds")


def add_html_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="also write a self-contained page with charts")


def answer(args: Namespace, result: T, as_text: Callable[[T], str]) -> None:
    """Print `result` as JSON if `--json` was given, else as text."""
    if args.json:
        import msgspec

        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)) + b"\n")
    else:
        print(as_text(result))


def discard_output() -> None:
    """After a failed write. Python flushes standard output again at exit, and would complain a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def remark(message: object) -> None:
    print(f"paceline: {shown(message)}", file=sys.stderr)


def warn(notes: Sequence[str], skipped: Mapping[str, int], first_at: Mapping[str, str]) -> None:
    """For the commands whose standard output CI reads."""
    for note in notes:
        remark(f"warning: {note}")
    if skipped:
        print(skipped_block(skipped, first_at), file=sys.stderr)

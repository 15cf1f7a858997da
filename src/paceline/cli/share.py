"""Make anonymous run rows, in agentpace's format, that you can contribute.

A row has no text, path, name or clock time. This shows the rows; only --write saves them, and
nothing is ever sent.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from paceline.cli.output import add_json_flag, answer
from paceline.render.terminal import counted, paragraphs, shown, skipped_block, table

if TYPE_CHECKING:
    from paceline.jobs.histories.share import Sharing

MEANINGS = {
    "contributor": "a hash keyed by a secret that stays on this machine",
    "batch": "the session, hashed likewise",
    "project": "the folder, hashed likewise; --drop-project omits it",
    "offset_s": "from the session's start, with idle gaps capped",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="save the rows as a file")
    parser.add_argument("--out", default=".", metavar="DIR", help="the folder for that file (default: this one)")
    parser.add_argument("--since", metavar="WHEN", help="a week such as 2026-W42, a date in UTC, or an age such as 30d")
    parser.add_argument("--drop-project", action="store_true", help="leave out the hash of the project")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.histories.share import share

    answer(args, share(since=args.since, drop_project=args.drop_project, write=args.write, out=args.out), _text)
    return 0


def _text(sharing: Sharing) -> str:
    rows, last = counted(len(sharing.rows), "row"), sharing.rows[-1]
    fields = [(name, getattr(last, name)) for name in last.__struct_fields__]
    example = table([(name, value, MEANINGS.get(name, "")) for name, value in fields if value is not None], left=3)
    return paragraphs(
        f"Wrote {rows} to {shown(sharing.path)}"
        if sharing.written
        else f"{rows} to share. Nothing was written: --write saves them as\n{shown(sharing.path)}",
        f"One of them (--json shows all)\n{example}",
        "The hashes link your rows to each other, and publishing the file links them to you.",
        skipped_block(sharing.skipped, sharing.skipped_first_at),
    )

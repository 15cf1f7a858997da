"""Set up your agents for paceline, or undo that with --remove.

Adds a stop hook that keeps the store up to date, Claude Code's status line (around yours, if you have
one), and a skill that has an agent ask paceline how long work will take. It shows the change and
asks before it writes; without a terminal it writes only with --yes, and otherwise exits 1.
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from paceline.cli.output import add_json_flag, answer
from paceline.jobs.histories.install import Installation, install
from paceline.render.terminal import counted, paragraphs, shown


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take out what install added")
    asking = parser.add_mutually_exclusive_group()
    asking.add_argument("--yes", "-y", action="store_true", help="write without asking")
    asking.add_argument("--dry-run", action="store_true", help="only show the change")
    parser.add_argument(
        "--harness",
        action="append",
        default=[],
        metavar="NAMES",
        help="of claude-code, codex, gemini-cli, opencode, cline (default: those that you have)",
    )
    parser.add_argument("--only", action="append", default=[], metavar="PARTS", help="of hooks, statusline, skill")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    job = partial(install, remove=args.remove, harness=args.harness, only=args.only)
    planned = job()
    if args.json or not planned.changes:
        result = job(write=args.yes)
        answer(args, result, _text)
    else:
        print(f"Changes to make:\n\n{_changes_text(planned)}", end="\n\n", flush=True)
        result = job(write=True) if args.yes or (not args.dry_run and _agrees()) else planned
        print(_outcome_text(result))
    # A script must not take a preview for an installation.
    return int(bool(result.changes) and not (result.written or args.dry_run))


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Make these changes? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _text(installation: Installation) -> str:
    return paragraphs(_changes_text(installation), _outcome_text(installation))


def _changes_text(installation: Installation) -> str:
    files = [
        "\n".join([f"{shown(change.path)} ({change.harness})", *(f"  {shown(edit)}" for edit in change.edits)])
        for change in installation.changes
    ]
    return paragraphs(*files, "\n".join(map(shown, installation.notes)))


def _outcome_text(installation: Installation) -> str:
    if not installation.changes:
        return f"Nothing to change for {', '.join(installation.harnesses)}."
    if not installation.written:
        return "Nothing was changed. To make these changes, run it again with --yes."
    return f"Changed {counted(len(installation.changes), 'file')}. An agent that is running needs a restart."

"""Set up your agents for paceline, or undo that with --remove.

Adds a stop hook that keeps the store up to date, Claude Code's status line (around yours, if you have
one), and a skill that has an agent ask paceline how long work will take. It shows the change and
asks before it writes; without a terminal it writes only with --yes.
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from paceline.cli.output import add_json_flag, answer
from paceline.jobs.install import PARTS, Installation, install
from paceline.render.terminal import counted, paragraphs, shown


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take out what install added")
    asking = parser.add_mutually_exclusive_group()
    asking.add_argument("--yes", "-y", action="store_true", help="write without asking")
    asking.add_argument("--dry-run", action="store_true", help="only show the change")
    parser.add_argument(
        "--harness",
        type=_words,
        action="extend",
        default=[],
        metavar="NAMES",
        help="of claude-code, codex, gemini-cli, opencode, cline (default: those that you have)",
    )
    parser.add_argument(
        "--only", type=_words, action="extend", default=[], metavar="PARTS", help="of hooks, statusline, skill"
    )
    add_json_flag(parser)


def run(args: Namespace) -> int:
    job = partial(install, remove=args.remove, harness=args.harness, only=args.only or PARTS)
    planned = job()
    if args.json or not planned.changes:
        answer(args, job(write=args.yes), _text)
        return 0
    print(_changes_text(planned), end="\n\n", flush=True)
    agreed = args.yes or (not args.dry_run and _agrees())
    print(_outcome_text(job(write=True) if agreed else planned))
    return 0


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Make these changes? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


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
        return "Nothing was written. Add --yes to make these changes."
    return f"Changed {counted(len(installation.changes), 'file')}. An agent that is running needs a restart."

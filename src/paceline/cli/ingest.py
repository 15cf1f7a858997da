"""Bring the store up to date.

With no PATH, read what is new in your agents' histories. PATH is another history or home folder,
agentpace's runs.jsonl or an export. Records stay in the store after an agent deletes its files.
--idle-cap and --kind-map are kept, and apply to all stored runs from now on.
"""

import sys
from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer
from paceline.cli.timeline_flags import add_timeline_flags, kind_map_of
from paceline.problems import Refused


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders to read")
    parser.add_argument(
        "--source", metavar="NAME", help="only claude-code, codex, gemini-cli, opencode, cline or agentpace"
    )
    parser.add_argument(
        "--hook", action="store_true", help="run as an agent's hook: read its event, print nothing, always exit 0"
    )
    add_timeline_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> int:
    if args.hook:
        _hook(args)
        return 0
    from paceline.jobs.histories.ingest import ingest
    from paceline.render.stored_runs import ingested_text

    result = ingest(*args.paths, source=args.source, idle_cap_s=args.idle_cap_s, kind_map=kind_map_of(args))
    answer(args, result, ingested_text)
    return 0


def _hook(args: Namespace) -> None:
    """An agent shows a hook's output, and stops at some exit codes, so nothing may get out."""
    from paceline.store.hook_errors import keep_error

    try:
        from paceline.jobs.histories.ingest_hook import ingest_hook
        from paceline.jobs.histories.run_choices import source_named

        paths = list(args.paths)
        if paths and paths[-1].lstrip().startswith("{"):  # Codex's `notify`
            payload = paths.pop().encode(errors="replace")
        else:
            payload = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        ingest_hook(payload, paths, args.source and source_named(args.source))
    except (Refused, OSError) as error:
        keep_error(str(error))
    except (Exception, KeyboardInterrupt) as error:
        keep_error(f"unexpected {type(error).__name__}")  # its message could quote a prompt

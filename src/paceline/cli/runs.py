"""List runs: turns and sub-agent runs, oldest first.

With no PATH, those in the store, which is brought up to date. `paceline label` takes their ids.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer
from paceline.cli.timeline_flags import add_run_filters, add_timeline_flags, kind_map_of

SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_run_filters(parser)
    parser.add_argument("--unit", metavar="UNIT", help="only turn, or only subagent")
    parser.add_argument("--limit", type=int, metavar="N", help=f"the latest N (default: {SHOWN}; with --json, all)")
    add_timeline_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.histories.runs import runs
    from paceline.render.stored_runs import flat, runs_text

    listed = runs(
        *args.paths,
        limit=SHOWN if args.limit is None and not args.json else args.limit,
        unit=args.unit,
        harness=args.harness,
        session=args.session,
        idle_cap_s=args.idle_cap_s,
        kind_map=kind_map_of(args),
    )
    rest = {"total": listed.total, "skipped": listed.skipped, "skipped_first_at": listed.skipped_first_at}
    answer(args, {"runs": list(map(flat, listed.runs)), **rest}, lambda _: runs_text(listed))
    return 0

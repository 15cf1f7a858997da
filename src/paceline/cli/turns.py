"""Show your own waits: from the end of each turn to your next prompt.

They are never shared, and never added to a forecast. With no PATH, read the store.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer
from paceline.cli.timeline_flags import add_run_filters, add_timeline_flags, kind_map_of


def add_arguments(parser: ArgumentParser) -> None:
    add_run_filters(parser)
    add_timeline_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.histories.turns import turns
    from paceline.render.stored_runs import turns_text

    waits = turns(
        *args.paths, harness=args.harness, session=args.session, idle_cap_s=args.idle_cap_s, kind_map=kind_map_of(args)
    )
    answer(args, waits, turns_text)
    return 0

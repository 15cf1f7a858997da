"""Correct a run's kind or risk. The label outlasts new ingests, and forecasts learn from it."""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="a run's id from `paceline runs`, the start of one, or `last`")
    parser.add_argument("--kind", help="feature, bugfix, refactor, migration, tests, docs, review or other")
    parser.add_argument("--risk", help="low, normal or high")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.histories.label import label
    from paceline.render.stored_runs import flat, labelled_text

    labelled = label(args.ref, kind=args.kind, risk=args.risk)
    answer(args, flat(labelled), lambda _: labelled_text(labelled))
    return 0

"""Score a forecast that `estimate --record` kept, or show how they have all held up.

  paceline score
  paceline score last --session last
  paceline score 3f9a --actual 2h

The actual is agent time from the first start to the last end, without your own time between turns.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a forecast's id, its beginning, or last")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--session", metavar="REF", help="measure this session: its id, one of its runs' ids, or last")
    source.add_argument("--actual", metavar="TIME", help="how long the work took, such as 2h or 1h30m")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.forecasts.score import score
    from paceline.render.score import score_text

    answer(args, score(args.id, session=args.session, actual=args.actual), score_text)
    return 0

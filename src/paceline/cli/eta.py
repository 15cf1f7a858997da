"""Time left on the turns and sub-agent runs that are under way, given that they have lasted this long.

  paceline eta
  paceline eta --elapsed 5m
  paceline eta --elapsed 90 --unit subagent --kind review

It also says whether a usage limit is likely to come first, where the agent reports its limits.
Without --elapsed, --unit, --harness and --session choose among the runs under way.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.estimate import TASK_FLAGS, add_task_flags, task_given
from paceline.cli.output import add_json_flag, answer

_UNIT = "turn (the default) or subagent (the default with --kind, --risk or --agent-type)"


def add_arguments(parser: ArgumentParser) -> None:
    add_json_flag(parser)
    parser.add_argument("--data", action="append", default=[], metavar="PATH", help="learn from these runs alone")
    parser.add_argument("--use-size", action="store_true", help="take --size at its word")
    add_task_flags(parser, "a run that you describe", {"elapsed": "", **TASK_FLAGS, "unit": _UNIT})


def run(args: Namespace) -> int:
    from paceline.cli.eta_text import eta_text
    from paceline.jobs.forecasts.eta import eta

    answer(args, eta(data=args.data, use_size=args.use_size, **task_given(args)), eta_text)
    return 0

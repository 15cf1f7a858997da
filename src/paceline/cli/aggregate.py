"""Write AgentX's compact result from AIPerf's artifacts.

It reads AgentX's environment variables, and each has a flag that overrides it: --result-dir for
RESULT_DIR, and so on. As in AgentX, refused input exits 1 and leaves an earlier result untouched.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from paceline.cli.output import add_json_flag, remark, warn
from paceline.jobs.benchmarks.agentx_variables import GROUPS, VARIABLES, flag_of
from paceline.problems import Refused


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--json] [--VARIABLE VALUE]..."
    add_json_flag(parser)
    for title, variables in GROUPS.items():
        group = parser.add_argument_group(title)
        for name, (meaning, default, _) in variables.items():
            form: dict[str, Any] = {"metavar": "N" if isinstance(default, int) else "TEXT"}
            if default is False or default == "false":
                form = {"metavar": "BOOL", "nargs": "?", "const": "true"}
            elif default != "":
                meaning += f" (default: {default})"
            group.add_argument(flag_of(name), dest=name, help=meaning, **form)


def run(args: Namespace) -> int:
    from paceline.jobs.benchmarks.aggregate import aggregate
    from paceline.render.aggregate import aggregate_text

    try:
        aggregated = aggregate(**{name: getattr(args, name) for name in VARIABLES})
    except Refused as refusal:
        remark(refusal)
        return 1
    print(aggregated.text() if args.json else aggregate_text(aggregated), flush=True)
    warn(aggregated.notes, aggregated.skipped, aggregated.skipped_first_at)
    return 0

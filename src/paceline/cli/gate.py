"""Fail a benchmark on its error rate, or on limits of your own.

PATH is an AIPerf folder, a compact result, or a GuideLLM or vLLM result. A figure is named by its
path in a compact result, or by the end of it. A signed percentage is a change from the baseline.

  paceline gate results/aiperf_artifacts --failed-request-threshold 0.10
  paceline gate new.json --max ttft.p90=2s --min total_tput_tps=-5% --baseline old.json

Exit 0: all passed. 1: a check failed, or its figure or result is absent. 2: bad arguments.
"""

import sys
from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer, warn


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="the result to check")
    parser.add_argument(
        "--failed-request-threshold", type=float, metavar="F", help="the largest share that may fail, from 0 to 1"
    )
    for side, meaning in {"max": "most", "min": "least"}.items():
        parser.add_argument(
            f"--{side}",
            dest=f"at_{meaning}",
            action="append",
            default=[],
            metavar="FIGURE=LIMIT",
            help=f"the {meaning} that a figure may be; repeatable",
        )
    parser.add_argument("--baseline", metavar="PATH", help="the result that changes are measured from")
    parser.add_argument("--gpus", type=int, metavar="N", help="for throughput per GPU, where a result does not say")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.benchmarks.gate import gate
    from paceline.render.terminal import shown

    options = ("failed_request_threshold", "at_most", "at_least", "baseline", "gpus")
    verdict = gate(args.path, **{name: getattr(args, name) for name in options})
    several = len({check.run for check in verdict.checks} - {None}) > 1
    for check in verdict.checks:
        line = shown(check.message + f" [{check.run}]" * (several and check.run is not None))
        if not check.passed:
            print(f"ERROR: {line}", file=sys.stderr)
        elif not args.json:
            print(line, flush=True)
    if args.json:
        answer(args, verdict, str)
    warn(verdict.notes, verdict.skipped, verdict.skipped_first_at)
    return 0 if verdict.passed else 1

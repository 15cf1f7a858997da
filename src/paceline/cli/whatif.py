"""Re-time your own agent work at a benchmarked endpoint's speed.

BENCHMARK is a raw AIPerf, GuideLLM or vLLM result, or a folder of them. Each of your requests gets
the mean time that the benchmark shows for its lengths; tool time stays as it was.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer
from paceline.words.durations import parse_duration


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("benchmarks", nargs="+", metavar="BENCHMARK", help="results with per-request timings")
    parser.add_argument(
        "--history",
        action="append",
        default=[],
        metavar="PATH",
        help="read the work from this history or home folder, not from your store; repeatable",
    )
    parser.add_argument("--since", metavar="WHEN", help="only work from this date, or of this age, such as 30d")
    parser.add_argument(
        "--max-p80",
        dest="max_p80_s",
        type=parse_duration,
        metavar="TIME",
        help="name the highest-throughput run that keeps the P80 turn within this; exit 1 if none does",
    )
    parser.add_argument("--gpus", type=int, metavar="N", help="for throughput per GPU, where a result does not say")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.forecasts.whatif import whatif
    from paceline.render.whatif import whatif_text

    result = whatif(*args.benchmarks, history=args.history, since=args.since, max_p80_s=args.max_p80_s, gpus=args.gpus)
    answer(args, result, whatif_text)
    return 1 if result.choice and result.choice.name is None else 0

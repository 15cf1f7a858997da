"""Score the forecaster on runs that it has not seen, beside its rivals and baselines.

It uses your agents' histories or, with --data, those runs alone. The shipped prior is never used.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer, remark
from paceline.problems import Refused


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", action="append", default=[], metavar="PATH", help="test on these runs alone")
    add_json_flag(parser)
    parser.add_argument("--out", metavar="DIR", help="write backtest.md, backtest.json and the charts here")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if those in DIR (or docs) differ")
    parser.add_argument("--forecasts", metavar="FILE", help="write every forecast of the time split, as JSON Lines")
    parser.add_argument("--lock-after", metavar="WEEK", help="hold later weeks out of selection (default: 2026-W45)")


def run(args: Namespace) -> int:
    from paceline.jobs.forecasts.backtest import backtest, stale_files
    from paceline.render.backtest import backtest_text

    if args.check and args.forecasts:
        raise Refused("--check writes nothing, so it cannot be given with --forecasts")
    result = backtest(
        args.data, out=None if args.check else args.out, forecasts=args.forecasts, lock_after=args.lock_after
    )
    if not args.check:
        answer(args, result, backtest_text)
        return 0
    folder = args.out or "docs"
    if stale := stale_files(result, folder):
        remark(f"stale or missing: {', '.join(map(str, stale))}; run again with --out {folder} and no --check")
        return 1
    answer(args, result, lambda _: "The published backtest is up to date.")
    return 0

"""Report tokens, cost, latency and durations.

PATH is a load generator's result, a proxy's state folder, or an agent's history or home folder,
found by content; nothing is stored. With no PATH, report on all your agents' work.
"""

import re
from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_html_flag, add_json_flag, answer
from paceline.cli.timeline_flags import add_timeline_flags, kind_map_of
from paceline.jobs.report_options import ReportOptions
from paceline.words.durations import parse_duration


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders to read")
    add_json_flag(parser)
    add_html_flag(parser)
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="KEYS",
        help="group by these, comma-separated. Histories: day, week, month, block, session, project, model, harness. "
        "Benchmarks: conversation, window. Traffic: model, benchmark",
    )
    parser.add_argument("--prices", metavar="FILE", help="your own prices, for histories and traffic")
    histories = parser.add_argument_group("agent histories")
    histories.add_argument(
        "--since", metavar="WHEN", help="2026-03-31, a date and time, today, 'this month', or an age such as 7d"
    )
    histories.add_argument("--until", metavar="WHEN", help="likewise; a date includes that whole day")
    histories.add_argument("--timezone", metavar="ZONE", help="such as Europe/Paris, UTC or -05:00 (default: yours)")
    parser._negative_number_matcher = re.compile(r"-\d")  # or else -05:00 is taken for an option
    histories.add_argument(
        "--project",
        action="append",
        metavar="NAME",
        help="only this folder and those below it, by path or name; repeatable",
    )
    histories.add_argument(
        "--harness",
        action="append",
        metavar="NAMES",
        help="only these of claude-code, codex, gemini-cli, opencode, cline",
    )
    add_timeline_flags(histories)
    benchmarks = parser.add_argument_group("benchmarks")
    benchmarks.add_argument(
        "--goodput", action="append", default=[], metavar="LIMITS", help="latency limits, such as ttft=2s,itl=50ms"
    )
    benchmarks.add_argument(
        "--window", dest="window_s", type=parse_duration, metavar="TIME", help="the width for --by window"
    )
    benchmarks.add_argument("--gpus", type=int, metavar="N", help="add throughput per GPU")
    traffic = parser.add_argument_group("recorded traffic")
    traffic.add_argument(
        "--dedupe", choices=["auto", "content", "off"], help="how retries are told (default: as by the last proxy)"
    )
    traffic.add_argument("--repeats", type=int, metavar="N", help="keep the last N successes of each request")


def run(args: Namespace) -> int:
    from paceline.jobs.report import report
    from paceline.render.report import report_text

    options = {name: getattr(args, name) for name in ReportOptions.__struct_fields__}
    options["kind_map"] = kind_map_of(args)
    answer(args, report(*args.paths, html=args.html, **options), report_text)
    return 0

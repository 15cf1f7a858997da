"""Build a static page of run-time ranges by model and kind, with sample sizes and calibration.

It learns from a shipped prior and your agents' histories or, with --data, from those runs alone.
The page names models, and no project, session or person.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer, remark


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", action="append", default=[], metavar="PATH", help="learn from these runs alone")
    parser.add_argument("--out", default="site", metavar="DIR", help="for index.html, or a .html file (default: site)")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if the page is stale or missing")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    from paceline.jobs.forecasts.site import site
    from paceline.render.site import site_text

    result = site(args.data, out=args.out, check=args.check)
    if result.up_to_date or args.json:
        answer(args, result, site_text)
    if not result.up_to_date:
        remark(f"{result.path} is stale or missing; run again without --check")
    return 0 if result.up_to_date else 1

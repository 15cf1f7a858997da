"""Record live traffic, with token counts that stay exact through retries, requeues and kills.

  paceline proxy http://localhost:8000 --port 3825 --state run1
  paceline proxy http://localhost:8000 --state run1 -- python my_eval.py

With a COMMAND, it sets the API's base-URL variable, runs the command, passes on signals and the exit
code, and prints the report. Without one it runs until SIGINT or SIGTERM.
GET /paceline/ready is a readiness check, and /paceline/metrics is for Prometheus.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from paceline.cli.output import add_json_flag, answer, discard_output, remark
from paceline.problems import Refused
from paceline.words.durations import parse_duration

if TYPE_CHECKING:
    from paceline.metrics.report import Report

VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "paceline proxy UPSTREAM [options] [-- COMMAND ...]"
    parser.add_argument("upstream", nargs="?", metavar="UPSTREAM", help="the server's origin or base URL")
    parser.add_argument("--state", default="paceline-state", metavar="DIR", help="(default: paceline-state)")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="(default: 0, a free one)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--address-file", metavar="FILE", help="write the proxy's URL here once it is ready")
    parser.add_argument("--api", choices=VARIABLES, default="openai", help="whose variable to set (default: openai)")
    parser.add_argument("--timeout", type=parse_duration, metavar="TIME", help="limit on the upstream's silence")
    parser.add_argument("--no-ask-usage", action="store_true", help="never add include_usage to a streamed request")
    figures = parser.add_argument_group("figures")
    figures.add_argument("--metrics-file", metavar="FILE", help="(default: DIR/eval_factory_metrics.json)")
    figures.add_argument("--dedupe", choices=["auto", "content", "off"], help="how retries are told (default: auto)")
    figures.add_argument("--repeats", type=int, metavar="N", help="keep the last N successes of each request")
    figures.add_argument("--expect", type=int, metavar="N", help="samples in all: show progress and time left")
    figures.add_argument("--quiet", action="store_true", help="no live line")
    figures.add_argument("--rebuild", action="store_true", help="only write the metrics file again; no UPSTREAM")
    add_json_flag(parser)
    _split_off_command(parser)


def _split_off_command(parser: ArgumentParser) -> None:
    """argparse cannot fill a list of positionals that options separate from the first one."""
    parse = parser.parse_known_args

    def parse_own(words: list[str], namespace: None) -> tuple[Namespace, list[str]]:
        end = words.index("--") if "--" in words else len(words)
        args, unknown = parse(words[:end], namespace)
        args.command = words[end + 1 :]
        if end < len(words) and not args.command:
            parser.error("COMMAND is missing after --")
        return args, unknown

    parser.parse_known_args = parse_own  # type: ignore[method-assign,assignment]


def run(args: Namespace) -> int:
    from paceline.jobs.traffic.proxy import rebuild, record

    figures = {"metrics_file": args.metrics_file, "dedupe": args.dedupe, "repeats": args.repeats}
    if args.rebuild:
        if args.upstream or args.command:
            raise Refused("--rebuild forwards nothing, so it takes no UPSTREAM or COMMAND")
        _print(args, rebuild(args.state, **figures))
        return 0
    if args.upstream is None:
        raise Refused("UPSTREAM is missing, such as http://localhost:8000 (see `paceline proxy --help`)")
    if args.expect is not None and args.expect < 1:
        raise Refused(f"--expect is a number of samples from 1 up, not {args.expect}")
    from paceline.cli.live_line import LiveLine
    from paceline.cli.supervisor import Supervisor

    serving = {"host": args.host, "port": args.port, "address_file": args.address_file, "timeout_s": args.timeout}
    with (
        Supervisor(args.command) as supervisor,
        closing(LiveLine(args.expect, args.quiet, shared=bool(args.command))) as line,
        record(
            args.upstream, args.state, ask_usage=not args.no_ask_usage, tell=line.tell, **serving, **figures
        ) as proxy,
    ):
        variable, url = VARIABLES[args.api], proxy.base_url if args.api == "openai" else proxy.url
        line.tell(f"forwarding {proxy.url} to {proxy.upstream}, recording in {proxy.state}")
        line.tell(f"{variable}={url}")
        code = supervisor.run({variable: url, **_bypassing(proxy.url)}, args.json, lambda: line.show(proxy))
        proxy.finished = bool(args.command) and code == 0 and not supervisor.signalled
    try:
        _print(args, proxy.report())
        sys.stdout.flush()
    except Refused as refusal:  # the exit code is the command's
        remark(refusal)
    except OSError as error:
        if not code:
            raise
        remark(f"the report was not printed ({error.strerror})")
        discard_output()
    return code


def _bypassing(url: str) -> dict[str, str]:
    """With `http_proxy` set, as on many clusters, SDKs would send even loopback calls, and their keys, there."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        return {}
    listed, host = os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), urlsplit(url).hostname
    return {} if listed == "*" else dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, (listed, host))))


def _print(args: Namespace, report: "Report") -> None:
    from paceline.render.report import report_text

    answer(args, report, report_text)

"""Print Claude Code's status line: time left on the turn, the session's cost, context and usage limits.

Claude Code runs it, with JSON on standard input. `paceline install` sets that up.
"""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import TYPE_CHECKING

from paceline.cli.output import add_json_flag, answer, remark

if TYPE_CHECKING:
    from paceline.jobs.forecasts.statusline import Status

SEPARATOR = " | "
NEARLY_FULL = 0.8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--wrap", metavar="COMMAND", help="also run this status line, with the same input")
    add_json_flag(parser)
    parser.add_argument("--added-refresh", action="store_true", help=SUPPRESS)  # a note that `install` leaves itself


def run(args: Namespace) -> int:
    payload = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    if args.json:
        from paceline.jobs.forecasts.statusline import statusline

        answer(args, statusline(payload), _text)
    elif not args.wrap:
        print(_own_part(payload) or "paceline: nothing to show")
    else:
        from paceline.cli.wrapped import started

        with started(args.wrap) as finish:
            ours = _own_part(payload).encode()
            theirs = finish(payload).rstrip()
        theirs += b"\x1b[0m" * (b"\x1b[" in theirs)  # its colours end with it
        sys.stdout.buffer.write(SEPARATOR.encode().join(filter(None, [theirs, ours])) + b"\n")
    return 0


def _own_part(payload: bytes) -> str:
    """Claude Code blanks the whole line if the command fails."""
    try:
        from paceline.jobs.forecasts.statusline import statusline

        status = statusline(payload)
        for problem in status.problems:
            remark(problem)
        return _text(status)
    except Exception as error:
        return f"paceline: unexpected {type(error).__name__}"


def _text(status: "Status") -> str:
    from paceline.render.ranges import rough

    parts = []
    if left := status.remaining:
        parts.append(f"~{rough(left.p50)} left (P80 {rough(left.p80)})")
    if status.cost_usd is not None:
        parts.append(f"${status.cost_usd:,.2f}")
    if status.context_fraction is not None:
        parts.append(f"context {status.context_fraction:.0%}")
    for limit in status.limits:
        span = f"{limit.window_s // 86400}d" if limit.window_s >= 86400 else f"{limit.window_s // 3600}h"
        text = f"{span} limit {limit.used_fraction:.0%}"
        if (
            status.limit
            and status.limit.likely_first
            and status.limit.window_s == limit.window_s
            and limit.reached_in_s
        ):
            text += f", likely first (full in {rough(limit.reached_in_s)})"
        elif limit.used_fraction >= NEARLY_FULL and limit.resets_in_s:
            text += f", resets in {rough(limit.resets_in_s)}"
        parts.append(text)
    return SEPARATOR.join(parts)

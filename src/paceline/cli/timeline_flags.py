"""The flags that shape runs, for every command that reads agent histories."""

from argparse import ArgumentTypeError, Namespace, _ActionsContainer

from paceline.words.durations import parse_duration


def add_timeline_flags(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--idle-cap",
        dest="idle_cap_s",
        type=parse_duration,
        metavar="TIME",
        help="the most that one gap adds to active time (default: 900s)",
    )
    parser.add_argument(
        "--kind-map",
        action="append",
        type=_pair,
        default=[],
        metavar="NAME=KIND",
        help="the kind of work that an agent type does; repeatable",
    )


def add_run_filters(parser: _ActionsContainer) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="histories to read instead of the store")
    parser.add_argument("--harness", action="append", metavar="NAME", help="only these agents, comma-separated")
    parser.add_argument("--session", metavar="ID", help="only the session whose id begins so")


def kind_map_of(args: Namespace) -> dict[str, str] | None:
    return dict(args.kind_map) or None


def _pair(text: str) -> tuple[str, str]:
    name, _, kind = map(str.strip, text.rpartition("="))
    if not (name and kind):
        raise ArgumentTypeError(f"{text!r} is not NAME=KIND")
    return name, kind.lower()

"""Picks the command, imports that one alone, and turns failures into one line and an exit code.

A command's module has `add_arguments(parser)` and `run(args) -> int`, and its docstring is its help.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from paceline import __version__
from paceline.cli.output import discard_output, remark
from paceline.problems import Refused

COMMANDS = {
    "report": "tokens, cost, latency and durations of results, traffic or agent histories",
    "estimate": "P50, P80 and P90 for a plan or one task",
    "eta": "time left on the work that is running now",
    "statusline": "time left, cost and limits for Claude Code's status line",
    "aggregate": "AgentX's compact result from AIPerf artifacts",
    "gate": "fail on an error rate or on limits of your own",
    "compare": "which benchmark configuration wins, and whether that is noise",
    "whatif": "your own agent work, re-timed at a benchmarked endpoint's speed",
    "proxy": "record live traffic, with exact token counts",
    "ingest": "bring the store up to date",
    "runs": "list stored runs",
    "label": "correct a run's kind or risk",
    "turns": "your own waits between turns",
    "install": "add or remove the agents' hooks, status line and skill",
    "score": "how recorded forecasts held up",
    "backtest": "score the forecaster on later data, beside its rivals",
    "site": "a static page of run-time ranges by model and kind",
    "export": "requests and runs as Parquet, CSV or JSON Lines",
    "share": "anonymous run rows to contribute",
    "validate": "check run rows before they are shared",
    "completion": "print a shell completion script",
}
CLUSTER_COMMANDS = {"report", "aggregate", "gate", "compare", "whatif", "ingest", "export"}
WRAPPING_COMMANDS = {"proxy", "statusline"}
"""These run a command of the user's, which must get the environment unchanged."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refused(f"{message} (see `{self.prog} --help`)")


def build_parser(loaded: Sequence[str]) -> Parser:
    """A parser that lists every command, and knows the arguments of those in `loaded`."""
    parser = Parser(
        prog="paceline",
        description="What LLM and agent work really took, and how long the next piece will take.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"paceline {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="paceline")
    for name in loaded or COMMANDS:
        command = commands.add_parser(
            name, help=COMMANDS[name], allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if loaded:
            module = import_module(f"paceline.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run, scheduler=None)
            if name in CLUSTER_COMMANDS:
                command.add_argument("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")
    return parser


def program() -> int:
    """`main` in a process of its own, which is tuned for a short life."""
    if not WRAPPING_COMMANDS.intersection(sys.argv[1:2]):
        # BLAS's threads spin while they start, and no matrix here is large enough to repay them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.disable()  # records form no cycles
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # started with that stream closed
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    atexit.register(gc.freeze)
    return main(sys.argv[1:])


def main(argv: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run(list(argv))
        sys.stdout.flush()
    except Refused as refusal:
        remark(refusal)
        return 2
    except BrokenPipeError:
        discard_output()
        return 141
    except OSError as error:
        remark(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        discard_output()
        return 2
    except MemoryError:
        remark("out of memory")
        return 2
    except KeyboardInterrupt:
        return 130
    return code


def _run(words: list[str]) -> int:
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        from difflib import get_close_matches

        hint = "".join(f"did you mean `{name}`? " for name in get_close_matches(words[0], COMMANDS, 1))
        raise Refused(f"no command `{words[0]}`; {hint}(see `paceline --help`)")
    parser = build_parser([word for word in words[:1] if word in COMMANDS])
    try:
        args = parser.parse_args(words or ["--help"])
    except Refused as refusal:
        if words[0] != "ingest" or "--hook" not in words:
            raise
        from paceline.store.hook_errors import keep_error

        keep_error(str(refusal))
        return 0  # an agent takes exit code 2 from a hook as an order to carry on working
    run: Callable[[argparse.Namespace], int] = args.run
    if args.scheduler is None:
        return run(args)
    from paceline.jobs.cluster import cluster

    with cluster(args.scheduler):
        return run(args)

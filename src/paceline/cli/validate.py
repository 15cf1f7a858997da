"""Check run rows before they are shared.

Prints `file:line: rule` for each rule that is broken, never the value, and then exits 1.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_json_flag, answer
from paceline.jobs.histories.validate import Validation, validate
from paceline.render.terminal import counted, shown


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files of run rows, or folders of them")
    add_json_flag(parser)


def run(args: Namespace) -> int:
    result = validate(*args.paths)
    answer(args, result, _text)
    return int(not result.valid)


def _text(result: Validation) -> str:
    checked = f"{counted(result.rows, 'row')} in {counted(result.files, 'file')}"
    if result.valid:
        return f"Valid: {checked}."
    lines = [f"{shown(violation.file)}:{violation.line}: {violation.rule}" for violation in result.violations]
    part = f" (the first {len(lines):,} are above)" * (len(lines) < result.violation_count)
    return "\n".join([*lines, f"Not valid: {counted(result.violation_count, 'violation')} in {checked}{part}."])

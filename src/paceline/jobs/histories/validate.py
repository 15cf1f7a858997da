"""Check files of run rows before they are shared."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from paceline.files import StrPath
from paceline.problems import Refused
from paceline.sources.compression import open_bytes
from paceline.sources.runs.rules import Checker, file_name

MAX_ROW_BYTES = 1 << 20
MOST_LISTED = 10_000


class Violation(Struct):
    file: str
    line: int
    rule: str


class Validation(Struct):
    valid: bool = True
    files: int = 0
    rows: int = 0
    violation_count: int = 0
    violations: list[Violation] = []
    """The first `MOST_LISTED`."""


def validate(*paths: StrPath) -> Validation:
    """Check the files, and the `.jsonl` files in the folders, together: a duplicate can be in another file."""
    if not paths:
        raise Refused("name a file or folder of run rows")
    checker, result = Checker(), Validation()
    for path in {file.resolve(): file for file in _files(paths)}.values():
        result.files += 1
        for line, rule in _broken(path, checker, result):
            result.valid, result.violation_count = False, result.violation_count + 1
            if result.violation_count <= MOST_LISTED:
                result.violations.append(Violation(str(path), line, rule))
    return result


def _files(paths: Iterable[StrPath]) -> Iterator[Path]:
    for given in paths:
        path = Path(given).expanduser()
        files = sorted(filter(Path.is_file, path.rglob("*.jsonl"))) if path.is_dir() else [path]
        if not (files and str(given)):
            raise Refused(f"{given}: no .jsonl file in this folder" if str(given) else "an empty path was given")
        if not files[0].is_file():
            raise Refused(f"{given}: {'not a regular file' if path.exists() else 'no such file or folder'}")
        yield from files


def _broken(path: Path, checker: Checker, result: Validation) -> Iterator[tuple[int, str]]:
    contributor, weeks, rows_before = None, set(), result.rows
    with open_bytes(path) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_ROW_BYTES), b""), 1):
            if len(line) == MAX_ROW_BYTES:
                yield number, "line of a MiB or more; the rest of the file was not checked"
                return
            if line.isspace():
                continue
            result.rows += 1
            row, rules = checker.check(line.removeprefix(BOM_UTF8))
            for rule in rules:
                yield number, rule
            if row:
                weeks.add(row.week)
                contributor = contributor or row.contributor
                if row.contributor != contributor:
                    yield number, "more than one contributor in the file"
    if result.rows == rows_before:
        yield 1, "no rows"
    elif contributor and path.name != file_name(contributor, weeks):
        yield 1, "file is not named <contributor>-<first week>-<last week>.jsonl"

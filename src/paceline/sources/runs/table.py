"""Durations as CSV: one run a row, under a header that names at least `duration_s`."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.records import After, Before, Outcome, Run, Size, Unit
from paceline.sources.csv_table import SEPARATORS, CsvTable, column_name
from paceline.words.agent_types import KINDS, RISKS, kind_and_risk
from paceline.words.durations import MAX_SECONDS, parse_duration

_AGENTPACE_NAMES = {"task_kind": "kind", "batch": "session", "retries": "tool_errors"}
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean", "median"}
_EMPTY = {"", "-", "n/a", "#n/a", "nan", "null", "none", "na"}
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[^\d{mark}]\d+)?") for mark in ",."}
_SPACING = re.compile(r"[\s'’]")

Parser = Callable[[str], Any]
"""From a cell that is not empty to its value. Raises `ValueError`, `KeyError` or `Refused`."""


def recognises(path: Path, head: bytes) -> bool:
    cells = re.split(f"[{SEPARATORS}\r\n]", head[:8192].decode(errors="replace").replace('"', ""))
    return not head.lstrip().startswith((b"{", b"[")) and "duration_s" in map(column_name, cells)


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    return [run for path in paths for run in _read(path, skipped)]


def _read(path: StrPath, skipped: Skipped) -> Iterable[Run]:
    lines, cells = _columns(path, skipped)
    unusable: set[int] = set()

    def column(name: str, parse: Parser, vital: bool = False) -> list[Any]:
        """A bad cell costs its row if it is `vital`, and otherwise only itself."""
        if name not in cells:
            return [None] * len(lines)
        values, bad = {}, set()
        for cell in set(cells[name]):
            text = cell.strip()
            try:
                values[cell] = None if text.lower() in _EMPTY and (name, text) != ("size", "na") else parse(text)
            except (ValueError, KeyError, Refused):
                bad.add(cell)
        for row in (row for row, cell in enumerate(cells[name]) if cell in bad) if bad else ():
            skipped.add(f"{'row with an ' * vital}invalid value in {name}", f"{path}:{lines[row]}")
            if vital:
                unusable.add(row)
        return list(map(values.get, cells[name]))

    def seconds(name: str, vital: bool = False) -> list[Any]:
        return column(name, _seconds_parser(path, name, cells.get(name, ()), lines), vital)

    types = column("agent_type", str)
    implied = {name: kind_and_risk(name) for name in set(types)}
    kinds, risks = column("kind", _one_of(KINDS), True), column("risk", _one_of(RISKS), True)
    befores = map(
        Before,
        [unit or "subagent" for unit in column("unit", _one_of(get_args(Unit)), True)],
        column("harness", str.lower),
        column("model", str),
        column("effort", str.lower),
        [kind or implied[name][0] for kind, name in zip(kinds, types, strict=True)],
        [risk or implied[name][1] for risk, name in zip(risks, types, strict=True)],
        types,
        *(column(name, str) for name in ("contributor", "project", "session")),
        column("prompt_chars", _count),
    )
    unstated = "unknown" if "outcome" in cells else "completed"
    afters = map(
        After,
        seconds("duration_s", vital=True),
        [outcome or unstated for outcome in column("outcome", _one_of(get_args(Outcome)), True)],
        column("tool_calls", _count),
        column("tool_errors", _count),
        column("size", _one_of(get_args(Size))),
        *(column(name, _count) for name in ("tokens", "output_tokens", "parallel_agents")),
        seconds("asked_s"),
        seconds("wait_s"),
    )
    rows = zip(befores, afters, column("id", str), column("week", week_of), seconds("offset_s"), strict=True)
    for row, (before, after, given_id, week, offset_s) in enumerate(rows):
        if row in unusable:
            continue
        if after.active_s is None:
            skipped.add("row with no duration", f"{path}:{lines[row]}")
            continue
        place = f"{Path(path).name}#{row}" if before.session is None or offset_s is None else offset_s
        identity = given_id or f"csv:{before.unit}:{before.contributor}:{before.session}:{place}:{after.active_s}"
        yield Run(identity, before, after, week=week, offset_s=offset_s)


def _columns(path: StrPath, skipped: Skipped) -> tuple[list[int], dict[str, Sequence[str]]]:
    """Each row's line number, and the cells by column name."""
    table, lines, rows = CsvTable(path, ["duration_s"]), [], []
    for cells in table:
        if cells is None:
            skipped.add("row with more or fewer cells than the header", f"{path}:{table.line}")
        elif cells[0].strip(" :").lower() in _SUMMARIES:
            skipped.add("row that sums up the others", f"{path}:{table.line}")
        else:
            lines.append(table.line)
            rows.append(cells)
    names = [_AGENTPACE_NAMES.get(name, name) for name in table.columns]
    return lines, dict(zip(names, zip(*rows, strict=False), strict=False))


def _seconds_parser(path: StrPath, name: str, cells: Sequence[str], lines: Sequence[int]) -> Parser:
    """The column as a whole shows which mark is the decimal one."""
    marked = [text for cell in set(cells) if "," in cell or "." in cell if (text := _SPACING.sub("", cell))]
    numbers = [text for text in marked if re.fullmatch(r"[\d.,]+", text)]
    unclear = {text for text in numbers if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)}
    decimal_comma = any(re.fullmatch(r"[\d.]*,\d+|\d+(\.\d{3}){2,}", text) for text in numbers if text not in unclear)
    if unclear and unclear == set(numbers) and _whole_below_1000(cells):
        # 1,234 beside 87 is how a spreadsheet groups digits; 1.234 could as well be a fraction.
        for row, cell in enumerate(cells):
            if "." in cell and cell.strip() in unclear:
                raise Refused(
                    f"{path}:{lines[row]}: {name} {cell.strip()} could be a fraction or thousands; "
                    "write it without a thousands separator, or with a fourth decimal"
                )
    elif unclear == set(numbers):
        decimal_comma = any("," in text for text in unclear) and not _whole_below_1000(cells)
    group, point = ".," if decimal_comma else ",."

    def parse(cell: str) -> float:
        text = _SPACING.sub("", cell)
        if group in text and not _GROUPED[group].fullmatch(text):
            raise ValueError(cell)
        plain = text.replace(group, "").replace(point, ".")
        number = parse_duration(plain) if plain[-1:].isalpha() else float(plain)
        if not 0 <= number <= MAX_SECONDS:
            raise ValueError(cell)
        return number

    return parse


def _whole_below_1000(cells: Sequence[str]) -> bool:
    """Whether most cells are bare whole numbers and none of those reaches 1000, as where digits are grouped."""
    whole = [len(text) for cell in cells if (text := cell.strip()).isdigit()]
    return bool(whole) and max(whole) < 4 and 10 * len(whole) > len(cells)


def _count(cell: str) -> int:
    text = re.sub(r"[.,]0{1,2}$", "", _SPACING.sub("", cell)) if not cell.isdigit() else cell
    number = int(re.sub(r"[.,](?=\d{3}(?!\d))", "", text))
    if not 0 <= number < 2**53:
        raise ValueError(cell)
    return number


def week_of(cell: str) -> str:
    """`2026w5` is `2026-W05`. Raises `ValueError`."""
    if not (found := re.fullmatch(r"([0-9]{4})[- ]?W(0?[1-9]|[1-4][0-9]|5[0-3])", cell.upper())):
        raise ValueError(cell)
    return f"{found[1]}-W{int(found[2]):02}"


def _one_of(words: Sequence[str]) -> Parser:
    known = {word.lower(): word for word in words}
    return lambda cell: known[cell.lower().replace("-", "")]

"""An export: one flat table whose `record` column says what each row is. Add columns, but never rename one."""

import re
from typing import Annotated, Any, get_args

from msgspec import Meta, defstruct

from paceline.records import After, Before, Request, Run, UsageLimit

VERSION = 1
VERSION_COLUMN = "paceline_export"
"""The last column and never empty, so that a row cut short shows, and no spreadsheet trims one."""

RECORDS = {
    "request": "histories",
    "run": "histories",
    "limit": "histories",
    "benchmark": "benchmarks",
    "benchmark_request": "benchmarks",
    "recording": "traffic",
    "call": "traffic",
}
"""The kind of input that each kind of row comes from. An export holds one kind of input."""


def _columns(*records: type) -> dict[str, type]:
    return {
        name: next((kind for kind in (int, float) if kind in (hint, *get_args(hint))), str)
        for record in records
        for name, hint in record.__annotations__.items()
        if hint not in (Before, After)
    }


_REQUEST = _columns(Request)
_NOT_IN_HISTORIES = ("ttft_s", "itl_s", "phase", "status", "error")
_NOT_IN_TRAFFIC = ("id", "phase", "conversation", "run", "harness", "project")
_CALL_NUMBERS = (
    "allocation process n attempt ttft_ns undelivered choices tool_calls function_calls stated_total_tokens "
    "partial_usage superseded carried"
)
_OF_HISTORIES = {
    "request": {name: kind for name, kind in _REQUEST.items() if name not in _NOT_IN_HISTORIES},
    "run": _columns(Before, After, Run) | {"gaps_ms": str},
    "limit": _columns(UsageLimit),
}
_OWN_COLUMNS: dict[str, dict[str, type]] = {
    "histories": _OF_HISTORIES["request"] | _OF_HISTORIES["run"] | _OF_HISTORIES["limit"],
    "benchmarks": {"source": str}
    | _REQUEST
    | {"cancelled": int, "full_response_itl_s": float, "prompt_tokens": int, "details": str},
    "traffic": {"source": str}
    | {name: kind for name, kind in _REQUEST.items() if name not in _NOT_IN_TRAFFIC}
    | {"retry": int, "benchmark": str, "api": str, "key": str, "sample": str, "nemo_key": str}
    | dict.fromkeys(_CALL_NUMBERS.split(), int)
    | {"details": str},
}
COLUMNS = {family: {"record": str, **own, VERSION_COLUMN: int} for family, own in _OWN_COLUMNS.items()}
TIMES = ("start_ns", "end_ns", "seen_ns", "resets_ns")
ALL_COLUMNS = {name: kind for columns in COLUMNS.values() for name, kind in columns.items()}
USED_BY = {record: _OF_HISTORIES.get(record, ALL_COLUMNS) for record in RECORDS}
"""The columns that each kind of row can fill."""

MAX_REAL = 1e300
_BOUNDED: dict[type, Any] = {
    int: Annotated[int, Meta(ge=0, le=2**63 - 1)],
    float: Annotated[float, Meta(ge=-MAX_REAL, le=MAX_REAL)],
    str: str,
}
ExportRow: Any = defstruct(
    "ExportRow",
    [(name, _BOUNDED[kind] | None, None) for name, kind in ALL_COLUMNS.items()],
    module=__name__,
    omit_defaults=True,
    gc=False,
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_REINTERPRETED = re.compile(
    r"[\s=+\-@'#＝＋－＠]"  # a formula, an error value, or a start that would be trimmed
    r"|(?:[\d\s.,:/%$€£()+-]*(?:\d(?:e[+-]?\d+|\s?[ap]m?|t[\d:.]+z?))?"  # a number, a date or a time
    rf"|true|false|[\d\s./-]*{_MONTH}[\s,./-]*(?:\d[\d\s,./-]*)?|.*\s)\Z",
    re.IGNORECASE | re.DOTALL,
)
_INNER_FORMULA = re.compile(r"""(?<=[;\t\r\n])(?=[ "]*[=+\-@]|')""")
"""Where another region's spreadsheet, which splits lines at semicolons, would see a cell begin."""


def csv_name(column: str) -> str:
    """A spreadsheet keeps 15 digits of a number, so CSV has times as text, under `start` for `start_ns`."""
    return column.removesuffix("_ns") if column in TIMES else column


def as_cell(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run or rewrite."""
    return "'" * bool(len(text) > 1000 or _REINTERPRETED.match(text)) + _INNER_FORMULA.sub("'", text)


def from_cell(cell: str) -> str | None:
    text = cell.lstrip()
    if "'" not in text:
        return text.rstrip() or None
    return re.sub(r"(?<=[;\t\r\n])'", "", text[1:] if text[0] == "'" else text.rstrip())

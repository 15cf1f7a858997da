"""The rows that NeMo Evaluator 0.2 keeps of each response, as a table of calls."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from paceline.facts.calls import Count, Seconds, Small
from paceline.problems import Skipped
from paceline.records import NS_PER_S
from paceline.sources.traffic import AGGREGATE_KEY
from paceline.sources.traffic.diskcache import Share, row_of
from paceline.sources.traffic.nemo_tokens import converted
from paceline.tables import UNKNOWN, Column, Labels, RequestTable, column_of, repeated
from paceline.transposing import by_field

_UNREAD = -200
"""In place of the status of a reply that NeMo did not read."""


class Row(Struct, gc=False):
    status_code: Count
    timestamp: Seconds = 0
    run_id: Count = 0
    prompt_tokens: Count | None = UNKNOWN
    completion_tokens: Count | None = UNKNOWN
    total_tokens: Count | None = UNKNOWN
    finish_reason: str | None = None
    tool_calls_count: Small | None = UNKNOWN
    function_calls_count: Small = 0


_KINDS = dict.fromkeys(Row.__struct_fields__, int) | {"timestamp": float, "finish_reason": str}


class Rows(NamedTuple):
    calls: RequestTable
    """Compact."""
    first_keys: list[str]
    """The first row's, if there is one."""
    aggregates: list[bytes]
    run_id: int
    last_request_time: float


def read_rows(share: Share) -> tuple[Rows, Skipped]:
    skipped, tables, first_keys, aggregates = Skipped(), [_stated([])], list[str](), []
    with share.pages() as pages:
        for page in pages:
            keys, rows = page.all_as(Row) or ([], [])
            for key, value in () if rows else page.entries(skipped):
                if key == AGGREGATE_KEY:
                    aggregates.append(value)
                elif row := row_of(value, Row, share.database, skipped):
                    keys.append(key)
                    rows.append(row)
            first_keys = first_keys or keys[:1]
            tables.append(_stated(rows))
    stated = RequestTable.concat(tables)
    latest = int(stated.ints("run_id").max(initial=0)), float(stated.floats("timestamp").max(initial=0))
    return Rows(_calls(stated).compact(), first_keys, aggregates, *latest), skipped


def _stated(rows: list[Row]) -> RequestTable:
    return RequestTable(
        len(rows), {name: column_of(_KINDS[name], values) for name, values in by_field(rows, Row).items()}
    )


def _calls(stated: RequestTable) -> RequestTable:
    prompt, completion, total, tools = (
        stated.ints(name) for name in ("prompt_tokens", "completion_tokens", "total_tokens", "tool_calls_count")
    )
    status, reasons = stated.ints("status_code"), stated.labels("finish_reason")
    unread = (status == 200) & (prompt < 0) & (completion < 0) & (tools < 0)
    outcomes, codes = np.unique(np.where(unread, _UNREAD, status), return_inverse=True)
    good = (status == 200) & ~unread
    counted = good & ((prompt > 0) | (completion > 0) | (total > 0))  # NeMo writes 0 for what it cannot find
    columns: dict[str, Column] = {
        "api": repeated(Labels.of(["custom"]), len(stated)),
        "end_ns": np.rint(stated.floats("timestamp") * NS_PER_S).astype(np.int64),
        "status": status,
        "error": Labels(codes.astype(np.int32), list(map(_error, outcomes.tolist()))),
        "finish_reason": Labels((reasons.codes + 1) * good, [None, *reasons.names]),
        "tool_calls": np.maximum(tools, 0) * good,
        "function_calls": stated.ints("function_calls_count") * good,
        **converted(*(np.where(counted, counts, UNKNOWN) for counts in (prompt, completion, total))),
    }
    return RequestTable(len(stated), columns)


def _error(status: int) -> str | None:
    return None if status == 200 else "reply that NeMo did not read" if status == _UNREAD else f"HTTP {status}"

"""What NeMo Evaluator 0.2 leaves: `response_stats_cache/cache.db` and `eval_factory_metrics.json`."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta, Raw, Struct

from paceline.facts.calls import METRICS_FILE, Count, NemoState, RunTimes, Seconds, Tally
from paceline.problems import Refused, Skipped
from paceline.sources.decoding import read_document
from paceline.sources.traffic import AGGREGATE_KEY

if TYPE_CHECKING:  # every proxy asks this module as it starts, and most need no NumPy
    from paceline.tables import RequestTable

Mean = Annotated[float, Meta(ge=0, le=2**40)]

STATS_FOLDER = "response_stats_cache"
KINDS = ("prompt", "completion", "total")
_STATS = re.compile(rb'"response_stats"\s*:\s*\{')


class NothingToRead(Refused):
    """A sound file that holds nothing of NeMo's."""


class Run(Struct):
    """Times are epoch seconds in the database, and local time in the metrics file."""

    run_start: Seconds | str | None = None
    first_request_time: Seconds | str | None = None
    last_request_time: Seconds | str | None = None
    inference_time: Seconds = 0


class Stats(Struct):
    count: Count = 0
    successful_count: Count = 0
    retry_count: Count = 0
    avg_prompt_tokens: Mean | None = None
    avg_completion_tokens: Mean | None = None
    avg_total_tokens: Mean | None = None
    max_prompt_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    max_total_tokens: Count | None = None
    sum_prompt_tokens: Count | None = None
    sum_completion_tokens: Count | None = None
    sum_total_tokens: Count | None = None
    total_prompt_tokens: Count | None = None
    total_completion_tokens: Count | None = None
    total_total_tokens: Count | None = None
    avg_latency_ms: Mean | None = None
    max_latency_ms: Mean | None = None
    tool_calls_count: Count = 0
    function_calls_count: Count = 0
    finish_reason: dict[str, Count] = {}
    status_codes: dict[str, Count] = {}
    run_id: Count = 0
    last_request_time: Seconds | None = None
    inference_run_times: dict[str, Run] = {}


class Start(Struct):
    run_id: Count = 0
    start: str = ""


class Aggregate(Struct):
    aggregated_stats: Stats | None = None
    run_ids: list[Start] = []
    seen_cache_keys: list[str] = []


class MetricsFile(Struct):
    response_stats: Stats | None = None
    paceline: Raw = Raw()


class Account(NamedTuple):
    """What one file says of an evaluation."""

    path: Path
    state: NemoState
    calls: "RequestTable"
    """Its per-request rows, if they were all there. They are not in `state`."""

    @property
    def size(self) -> int:
        return len(self.calls) + self.state.count


def recognises(path: Path, head: bytes) -> bool:
    if head.startswith(b"SQLite format 3\0"):
        return path.parent.name == STATS_FOLDER or (AGGREGATE_KEY.encode() in head and b"store_time" in head)
    if not (head.lstrip().startswith(b"{") and _STATS.search(head)):
        return False
    try:
        return read_document(path, MetricsFile, Skipped()).response_stats is not None
    except Refused:
        return path.name == METRICS_FILE


def read_states(paths: Iterable[Path], skipped: Skipped) -> tuple[list[Account], list[Refused]]:
    """The fullest account of each evaluation, and what was wrong with the files of no use."""
    states, faults = [], []
    for path in paths:
        try:
            states.append((_database if _is_database(path) else _metrics_file)(path, skipped))
        except Refused as fault:
            faults.append(fault)
            if not isinstance(fault, NothingToRead):
                skipped.add("unusable file of NeMo's", str(path))
    best: list[Account] = []
    taken: set[object] = set()
    for account in sorted(states, key=lambda account: (-account.size, not _is_database(account.path))):
        marks: set[object] = {*account.state.marks}
        if _is_database(account.path) or account.path.name == METRICS_FILE:
            marks.add(output_folder(account.path))
        if not marks & taken:
            best.append(account)
        taken |= marks
    return sorted(best, key=lambda account: account.path), faults


def output_folder(path: Path) -> Path:
    return path.parent.parent if _is_database(path) and path.parent.name == STATS_FOLDER else path.parent


def _is_database(path: Path) -> bool:
    return path.suffix.lower() == ".db"


def _database(path: Path, skipped: Skipped) -> Account:
    from paceline.facts.recordings import call_table, completed
    from paceline.sources.parallel import map_pieces, reading_on
    from paceline.sources.traffic.diskcache import row_of, shares_of
    from paceline.sources.traffic.nemo_rows import read_rows
    from paceline.tables import RequestTable

    with shares_of(path) as shares, reading_on(None):  # a cluster would not see a temporary copy
        parts = list(skipped.passing(map_pieces(read_rows, shares, path.stat().st_size)))
    aggregate = Aggregate()
    for text in (text for part in parts for text in part.aggregates):
        aggregate = row_of(text, Aggregate, path, skipped) or aggregate
    calls = completed(RequestTable.concat([part.calls for part in parts]))
    marks = [key for part in parts for key in part.first_keys][:1]
    stats = aggregate.aggregated_stats or Stats()
    if not (len(calls) or stats.count):
        raise NothingToRead(f"{path}: NeMo recorded no response here")
    state = _state(stats, [*marks, *(run.start for run in aggregate.run_ids if run.start)], path, skipped)
    state.run_id = max(state.run_id, *(part.run_id for part in parts), *(run.run_id for run in aggregate.run_ids))
    state.last_request_time = max(state.last_request_time, *(part.last_request_time for part in parts))
    state.finished_keys = [key[:16] for key in aggregate.seen_cache_keys if is_cache_key(key)]
    if len(calls) < stats.count:
        state.approximate = f"NeMo kept {len(calls):,} of {stats.count:,} per-request rows"
        _count_from(stats, state.tally)
    elif len(calls) == stats.count and stats.retry_count and stats.sum_total_tokens is not None:
        _count_from(stats, state.tally)  # exact sums without the retries, which the rows do not mark
    else:
        return Account(path, state, calls)
    return Account(path, state, call_table([]))


def is_cache_key(key: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", key))


def _metrics_file(path: Path, skipped: Skipped) -> Account:
    document = read_document(path, MetricsFile, skipped)
    if len(document.paceline):
        raise NothingToRead(f"{path}: written by `paceline proxy`; give its state folder instead")
    if not (stats := document.response_stats) or not stats.count:
        if fault := next((reason for reason in skipped.counts if reason.endswith("response_stats.count")), None):
            raise Refused(f"{path}: {fault}")
        raise NothingToRead(f"{path}: NeMo recorded no response here")
    from paceline.facts.recordings import call_table

    starts = [run.run_start for run in stats.inference_run_times.values() if isinstance(run.run_start, str)]
    state = _state(stats, starts, path, skipped)
    state.approximate = "only NeMo's metrics file is left, and it may be 99 responses behind"
    _count_from(stats, state.tally)
    return Account(path, state, call_table([]))


def _state(stats: Stats, marks: list[str], path: Path, skipped: Skipped) -> NemoState:
    state = NemoState(marks, run_id=stats.run_id, last_request_time=stats.last_request_time or 0)
    if stats.avg_latency_ms is not None:
        state.tally.latency_ns, state.tally.latency_known = round(stats.avg_latency_ms * 1e6) * stats.count, stats.count
        state.tally.max_latency_ns = round((stats.max_latency_ms or 0) * 1e6)
    for name, run in stats.inference_run_times.items():
        if run.first_request_time and run.last_request_time and name.isdecimal() and len(name) < 10:
            written = (run.run_start or run.first_request_time, run.first_request_time, run.last_request_time)
            start, first, last = times = list(map(_epoch, written))
            skipped.add("date of a run that is not in ISO 8601", str(path), times.count(None))
            state.runs[name] = RunTimes(start, first, last, run.inference_time)
            state.run_id = max(state.run_id, int(name))
    return state


def _count_from(stats: Stats, tally: Tally) -> None:
    tally.count, tally.successes, tally.retries = stats.count, stats.successful_count, stats.retry_count
    tally.tool_calls, tally.function_calls = stats.tool_calls_count, stats.function_calls_count
    tally.finish_reasons, tally.status_codes = stats.finish_reason, stats.status_codes
    for kind in KINDS:
        exact, written, mean, most = (getattr(stats, f"{how}_{kind}_tokens") for how in ("sum", "total", "avg", "max"))
        estimate = None if mean is None else round(mean * stats.successful_count)
        if (tokens := next((n for n in (exact, written, estimate) if n is not None), None)) is not None:
            tally.tokens[kind], tally.tokens_known[kind] = tokens, stats.successful_count
        if most is not None:
            tally.max_tokens[kind] = most


def _epoch(time: float | str) -> float | None:
    try:
        seconds = datetime.fromisoformat(time.strip().replace("/", "-")).timestamp() if isinstance(time, str) else time
    except (ValueError, OverflowError, OSError):
        return None
    return seconds if 0 < seconds < 9e9 else None

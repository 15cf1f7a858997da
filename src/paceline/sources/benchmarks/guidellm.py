"""GuideLLM's `benchmarks.json`, from mid-2025 on. Each of its benchmarks is a run."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, field

from paceline.facts.benchmark import Benchmark, measured
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.columns import counts_of, nanoseconds_of
from paceline.sources.benchmarks.large_document import read_large_document
from paceline.sources.benchmarks.values import Amount, Count, Seconds, error_category, value_at, whole_in
from paceline.tables import UNKNOWN, Column, Labels, RequestTable

_MARK = re.compile(rb'"guidellm_version"\s*:|"type_"\s*:\s*"generative_(?:benchmark|request_stats)"')
_EXCEPTION = re.compile(r"([A-Za-z_][\w.]{0,80})\((?:[^:]{0,40}'(\d{3}) )?")


class _Info(Struct, gc=False):
    conversation_id: str | None = None
    error: str | None = None


class _Request(Struct, gc=False):
    info: _Info | None = None
    request_start_time: Seconds = None
    request_end_time: Seconds = None
    request_latency: Amount = None
    prompt_tokens: Count = None
    cached_tokens: Count = None
    output_tokens: Count = None
    time_to_first_token_ms: Amount = None
    inter_token_latency_ms: Amount = None
    # In mid-2025:
    start_time: Seconds = None
    end_time: Seconds = None
    error: str | None = None


class _Requests(Struct):
    successful: list[_Request] | None = None
    errored: list[_Request] | None = None
    incomplete: list[_Request] | None = None


class _Totals(Struct):
    total: Count = None


class _Metrics(Struct):
    request_totals: _Totals | None = None


class _Window(Struct):
    measure_start_time: Seconds = None
    measure_end_time: Seconds = None


class _Run(Struct):
    config: Any = None
    scheduler_metrics: _Window = field(default_factory=_Window)
    metrics: _Metrics = field(default_factory=_Metrics)
    requests: _Requests = field(default_factory=_Requests)
    # In mid-2025:
    args: Any = None
    worker: Any = None
    request_totals: _Totals | None = None


class _File(Struct):
    benchmarks: list[_Run] = []


def recognises(path: Path, head: bytes) -> bool:
    return b'"benchmarks"' in head and bool(_MARK.search(head))


def read_benchmarks(path: Path, skipped: Skipped) -> list[Benchmark]:
    if not (runs := read_large_document(path, _File, skipped).benchmarks):
        raise Refused(f"{path}: this GuideLLM file holds no benchmark")
    return [_benchmark(run, path) for run in runs]


def _benchmark(run: _Run, path: Path) -> Benchmark:
    requests = _table(run)
    strategy = value_at(run.config or run.args, dict, "strategy") or {}
    benchmark = Benchmark(
        name=path.name,
        path=path,
        format="guidellm",
        requests=requests,
        model=value_at(run.config, str, "backend", "model") or value_at(run.worker, str, "backend_model"),
        concurrency=whole_in(strategy.get("streams")) or whole_in(strategy.get("max_concurrency")),
        absent={"full_response_itl": "GuideLLM does not record it"},
    )
    totals = run.metrics.request_totals or run.request_totals or _Totals()
    if (kept := int(measured(requests).sum())) < (made := int(totals.total or 0)):
        reason = f"GuideLLM kept only a sample of the requests, {kept:,} of {made:,}"
        benchmark.sampled = True
        benchmark.absent |= {"qps": reason, "throughput": reason}
        benchmark.notes.append("Counts, token totals and latencies are those of the sample.")
    return benchmark


def _table(run: _Run) -> RequestTable:
    done, errored, cut = run.requests.successful or [], run.requests.errored or [], run.requests.incomplete or []
    rows = [*done, *errored, *cut]
    starts = np.array([row.request_start_time or row.start_time for row in rows], np.float64)
    ends = np.array([row.request_end_time or row.end_time for row in rows], np.float64)
    window = run.scheduler_metrics
    opened, closed = float(window.measure_start_time or 0), float(window.measure_end_time or np.inf)
    phases = np.select([ends < opened, starts > closed], [1, 2])
    prompt, cached = counts_of([row.prompt_tokens for row in rows]), counts_of([row.cached_tokens for row in rows])
    columns: dict[str, Column] = {
        "start_ns": nanoseconds_of(starts),
        "end_ns": nanoseconds_of(ends),
        "phase": Labels(phases.astype(np.int32), ["profiling", "warmup", "cooldown"]),
        "error": Labels.of([*[None] * len(done), *map(_category, errored), *["incomplete"] * len(cut)]),
        "cancelled": np.arange(len(rows)) >= len(done) + len(errored),
        "latency_s": np.array([row.request_latency for row in rows], np.float64),
        "ttft_s": np.array([row.time_to_first_token_ms for row in rows], np.float64) / 1000,
        "itl_s": np.array([row.inter_token_latency_ms for row in rows], np.float64) / 1000,
        "prompt_tokens": prompt,
        "input_tokens": np.where(prompt < 0, UNKNOWN, np.maximum(prompt - np.maximum(cached, 0), 0)),
        "cache_read_tokens": cached,
        "output_tokens": counts_of([row.output_tokens for row in rows]),
        "conversation": Labels.of([row.info.conversation_id if row.info else None for row in rows]),
    }
    return RequestTable(len(rows), columns)


def _category(request: _Request) -> str:
    """The error is an exception's `repr`: keep its class, and the HTTP status if it names one."""
    error = (request.info.error if request.info else request.error) or ""
    return " ".join(filter(None, match.groups())) if (match := _EXCEPTION.match(error)) else error_category(error)

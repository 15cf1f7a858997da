"""The result of `vllm bench serve --save-result --save-detailed`: parallel lists, with times in seconds."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Raw, Struct, ValidationError, convert

from paceline.facts.benchmark import Benchmark
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.columns import counts_of, nanoseconds_of
from paceline.sources.benchmarks.large_document import read_large_document
from paceline.sources.benchmarks.values import MAX_SECONDS, MAX_TOKENS, error_category, number_in, whole_in
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.jsonl import Lines
from paceline.tables import Column, Floats, Labels, RequestTable

_MARKS = (b'"num_prompts"', b'"total_input_tokens"', b'"request_throughput"')
_LISTS = ("input_lens", "output_lens", "ttfts", "itls", "latencies", "start_times", "errors")


class _Result(Struct):
    """The lists take any value, since dropping a bad one would shift those after it to other requests."""

    model_id: str | None = None
    max_concurrency: Any = None
    completed: Any = None
    input_lens: list[Any] = []
    output_lens: list[Any] = []
    ttfts: list[Any] = []
    itls: list[Raw] = []
    latencies: list[Any] = []
    start_times: list[Any] = []
    errors: list[Any] = []


def recognises(path: Path, head: bytes) -> bool:
    # `--save-result` also writes some of the figures again, as a list for PyTorch's dashboard.
    return all(mark in head for mark in _MARKS) and head.lstrip().startswith(b"{")


def read_benchmarks(path: Path, skipped: Skipped) -> list[Benchmark]:
    try:
        results = [read_large_document(path, _Result, skipped)]
    except Refused:
        results = list(Lines(path, _Result, skipped))  # `--append-result` writes one a line
        if not any(result.ttfts for result in results):
            raise
    return [_benchmark(result, path, skipped) for result in results]


def _benchmark(result: _Result, path: Path, skipped: Skipped) -> Benchmark:
    if not result.ttfts:
        raise Refused(f"{path}: this vLLM result lists no requests; run `vllm bench serve` with --save-detailed")
    for name in _LISTS:
        if len(values := getattr(result, name)) not in (0, len(result.ttfts)):
            raise Refused(f"{path}: `{name}` has {len(values):,} entries, but `ttfts` has {len(result.ttfts):,}")
    absent = {"full_response_itl": "vLLM does not record it"}
    if not result.start_times:
        absent |= dict.fromkeys(("qps", "throughput"), "this vLLM result has no start_times (added in January 2026)")
    return Benchmark(
        name=path.name,
        path=path,
        format="vllm-bench",
        requests=_table(result, str(path), skipped),
        model=result.model_id,
        concurrency=whole_in(result.max_concurrency),
        absent=absent,
    )


def _table(result: _Result, place: str, skipped: Skipped) -> RequestTable:
    def numbers(name: str, most: float, values: list[Any] | None = None) -> Floats:
        values = values or getattr(result, name) or [None] * len(result.ttfts)
        try:
            column = np.array(convert(values, list[float]), np.float64)
        except ValidationError:
            column = np.array(list(map(number_in, values)), np.float64)
        if not (valid := (column >= 0) & (column <= most)).all():
            skipped.add(f"invalid value in {name}", place, int((~valid).sum()) - values.count(None))
        return np.where(valid, column, np.nan)

    ttft, output = numbers("ttfts", MAX_SECONDS), numbers("output_lens", MAX_TOKENS)
    if result.latencies:
        latency = numbers("latencies", MAX_SECONDS)
    else:
        latency = ttft + numbers("itls", MAX_SECONDS / 4, list(map(_gaps_added, result.itls)))
    category = cache(_category)
    errors = [category(str(error)) if error else None for error in result.errors or [None] * len(ttft)]
    if (completed := whole_in(result.completed)) is not None and errors.count(None) > completed:
        # A refusal with no reason phrase has an empty error, and shows only by its placeholders.
        errors = [error or ("unknown" if blank else None) for error, blank in zip(errors, output == 0, strict=True)]
    # The clock has no epoch, so it may as well begin a second early: a time of 0 would be unknown.
    start = numbers("start_times", MAX_SECONDS / 4) + 1
    columns: dict[str, Column] = {
        "start_ns": nanoseconds_of(start),
        "end_ns": nanoseconds_of(start + latency),
        "error": Labels.of(errors),
        "latency_s": latency,
        "ttft_s": ttft,
        "itl_s": (latency - ttft) / np.where(output >= 2, output - 1, np.nan),
        "input_tokens": counts_of(numbers("input_lens", MAX_TOKENS)),
        "output_tokens": counts_of(output),
    }
    return RequestTable(len(ttft), columns)


def _gaps_added(gaps: Raw) -> float:
    try:
        return float(sum(decoder_of(list[float]).decode(gaps)))
    except REJECTED:
        return np.nan


def _category(error: str) -> str:
    """An exception comes as its whole traceback, whose last line names it."""
    text = error.strip()
    return error_category(text.splitlines()[-1] if text.startswith("Traceback") else text)

"""Tells which compact results describe which raw records, so that the two are one run."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paceline.facts.benchmark import Benchmark, failed, measured
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks import compact
from paceline.sources.benchmarks.layout import result_folder, stem
from paceline.sources.benchmarks.values import number_in, value_at
from paceline.sources.compression import open_bytes, plain_name
from paceline.stats import mean, positive

_HEAD_BYTES = 16 << 10


class _Print(NamedTuple):
    """Figures that two different runs all but never share."""

    successes: float | None
    mean_latency_s: float | None


def paired(raw: Sequence[Benchmark], results: Sequence[Benchmark], nearby: Sequence[Benchmark]) -> list[Benchmark]:
    """Give each raw run its result, from those found or those `nearby`; return the found ones left over."""
    used: set[int] = set()
    candidates = [(result, _print_of_result(result)) for result in (*results, *nearby)]
    prints = [_print_of_records(run) for run in raw] if candidates else []
    claimed = {id(result) for result, theirs in candidates if any(_same(ours, theirs) for ours in prints)}
    for run, ours in zip(raw, prints, strict=False):
        matches = [result for result, theirs in candidates if _same(ours, theirs)]
        own = [result for result in matches if _lies_with(result, run)] or matches
        if not own:
            # Its own folder's result may be older than the records, but a choice among several would be a guess.
            left = [(r, theirs) for r, theirs in candidates if id(r) not in claimed and _belongs(r, run, raw)]
            if len({theirs for _, theirs in left}) == 1:
                own = [result for result, _ in left]
                run.notes.append(f"{own[0].path.name} gives the configuration, but its figures are not these records'.")
        if own:
            _describe(run, own)
            used.update(map(id, [*own, *matches]))
    return [result for result in results if id(result) not in used]


def results_near(raw: Sequence[Benchmark], known: Sequence[Benchmark]) -> list[Benchmark]:
    """The other compact results from each run's own folder up to the one that holds its result folder."""
    folders = dict.fromkeys(
        folder
        for run in raw
        for folder in run.path.parents
        if folder.is_relative_to(result_folder(run.path).parent if run.format == "aiperf" else run.path.parent)
    )
    read = {result.path for result in known}
    results = []
    for folder in folders:
        with suppress(OSError):
            for path in sorted(set(folder.iterdir()) - read):
                results += _results_in(path)
    return results


def _results_in(path: Path) -> list[Benchmark]:
    """The user did not name this file, so its faults are not theirs to hear of."""
    with suppress(OSError, Refused):
        if plain_name(path.name).endswith(".json") and path.is_file():
            with open_bytes(path) as stream:
                head = stream.read(_HEAD_BYTES)
            if compact.recognises(path, head):
                return compact.read_benchmarks(path, Skipped())
    return []


def _describe(run: Benchmark, results: Sequence[Benchmark]) -> None:
    counts = {result.gpus for result in results} - {None}
    if len(counts) > 1:
        run.notes.append("The compact results beside these records disagree on the GPU count.")
        return
    result = next((result for result in results if result.gpus), results[0])
    run.compact, run.gpus = result.compact, result.gpus
    run.model, run.dataset = result.model or run.model, run.dataset or result.dataset
    run.concurrency = run.concurrency or result.concurrency
    if result.submission_valid is False:
        run.submission_valid = False


def _lies_with(result: Benchmark, run: Benchmark) -> bool:
    """In the run's result folder, or beside that folder under the same name."""
    folder = result_folder(run.path)
    inside = result.path.parent in run.path.parents and result.path.is_relative_to(folder)
    return inside or result.path.parent / stem(result.path) == folder


def _belongs(result: Benchmark, run: Benchmark, raw: Sequence[Benchmark]) -> bool:
    return run.format == "aiperf" and _lies_with(result, run) and sum(_lies_with(result, other) for other in raw) == 1


def _print_of_records(run: Benchmark) -> _Print:
    rows = measured(run.requests) & ~failed(run.requests)
    latencies = positive(run.requests.floats("latency_s")[rows])
    return _Print(int(rows.sum()), mean(latencies) if len(latencies) else None)


def _print_of_result(result: Benchmark) -> _Print:
    tree = result.compact or {}
    latency = value_at(tree, dict, "request_metrics", "latency", "e2el") or {}
    return _Print(number_in(tree.get("num_requests_successful")), latency.get("mean"))


def _same(ours: _Print, theirs: _Print) -> bool:
    if ours.successes != theirs.successes or ours.mean_latency_s is None or theirs.mean_latency_s is None:
        return False
    return math.isclose(ours.mean_latency_s, theirs.mean_latency_s, rel_tol=0, abs_tol=1e-5)

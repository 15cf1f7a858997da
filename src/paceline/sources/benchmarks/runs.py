"""Turns the result files that were found into separate runs. Nothing is pooled."""

from collections import Counter
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path

import msgspec
import numpy as np

from paceline.facts.benchmark import Benchmark
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks import FORMATS, aiperf, aiperf_other
from paceline.sources.benchmarks.aiperf_summary import Summary, summary_of
from paceline.sources.benchmarks.compact import dataset_name
from paceline.sources.benchmarks.layout import give_names, natural_order, tell_apart, variation
from paceline.sources.benchmarks.pairing import paired, results_near
from paceline.sources.parallel import map_pieces
from paceline.sources.registry import Found
from paceline.tables import RequestTable


def read_benchmarks(
    found: Found, skipped: Skipped, extras: Collection[str] = (), *, lenient: bool = False, look_beside: bool = True
) -> list[Benchmark]:
    """At least one run. `extras` is as for `aiperf.read_exports`.

    A file that yields nothing is refused; if `lenient`, it is skipped as long as another yields something.
    With `look_beside`, a compact result that lies by a run's folder describes it even if it was not found.
    """
    faults: list[str] = []
    records = natural_order(found.get("aiperf", []))
    raw = _aiperf_runs(records, extras, skipped, faults)
    documents = _documents(found, skipped, faults)
    others = found.get("aiperf-other", [])
    for path in list(aiperf_other.without_records(others, records)) or ([] if raw or documents else others[:1]):
        if not any(run.format == "compact" for run in documents):
            faults.append(f"{path}: no per-request records here; give the folder with AIPerf's profile_export.jsonl")
    if faults and not (lenient and (raw or documents)):
        raise Refused(faults[0])
    for fault in faults:
        skipped.add("result file that gives no run", fault)
    named = [run for run in documents if run.exported]
    documents = [run for run in documents if not run.exported]
    raw = without_copies([*raw, *(run for run in documents if run.format != "compact")], skipped, anywhere=False)
    results = [run for run in documents if run.format == "compact"]
    left = paired(raw, results, results_near(raw, results) if look_beside else [])
    benchmarks = _distinct([*raw, *left, *named], skipped)
    give_names([run for run in benchmarks if not run.exported])
    tell_apart(benchmarks)
    return benchmarks


def without_copies(runs: Sequence[Benchmark], skipped: Skipped, *, anywhere: bool) -> list[Benchmark]:
    """Drop a run whose requests an earlier one has too: in the same folder, or `anywhere`."""
    kept = []
    alike: dict[object, list[Benchmark]] = {}
    for run in runs:
        where = variation(run.name) if anywhere else run.path.parent
        earlier = alike.setdefault((where, len(run.requests), int(run.requests.ints("end_ns").max(initial=0))), [])
        if len(run.requests) and any(_same_requests(run.requests, other.requests) for other in earlier):
            skipped.add("copy of a run", str(run.path))
        else:
            earlier.append(run)
            kept.append(run)
    return kept


def _same_requests(ours: RequestTable, theirs: RequestTable) -> bool:
    names = ("start_ns", "end_ns", "latency_s", "ttft_s", "input_tokens", "output_tokens")
    return all(np.array_equal(ours.floats(name), theirs.floats(name), equal_nan=True) for name in names)


def _distinct(runs: Sequence[Benchmark], skipped: Skipped) -> list[Benchmark]:
    """CI publishes each compact result alone and again in an array. Of the two, the file has the better name."""
    sharing = Counter(run.path for run in runs)
    first: dict[bytes, Benchmark] = {}
    copies = set()
    for run in sorted((run for run in runs if run.format == "compact"), key=lambda run: sharing[run.path]):
        if first.setdefault(msgspec.json.encode(run.compact, order="sorted"), run) is not run:
            skipped.add("copy of a run", str(run.path))
            copies.add(run)
    return [run for run in runs if run not in copies]


def _aiperf_runs(
    paths: Sequence[Path], extras: Collection[str], skipped: Skipped, faults: list[str]
) -> list[Benchmark]:
    runs = []
    for path, requests in zip(paths, aiperf.read_exports(paths, skipped, extras), strict=True):
        if len(requests):
            runs.append(_aiperf_run(path, requests, summary_of(path, skipped)))
        else:
            faults.append(f"{path}: no line is a whole AIPerf record")
    return runs


def _aiperf_run(path: Path, requests: RequestTable, summary: Summary) -> Benchmark:
    run = Benchmark(
        name=path.name,
        path=path,
        format="aiperf",
        requests=requests,
        model=summary.model,
        dataset=dataset_name(summary.dataset),
        concurrency=summary.concurrency,
        submission_valid=summary.submission_valid,
        theoretical_cache_hit_rate=summary.theoretical_cache_hit_rate,
    )
    if summary.submission_valid is False and summary.invalid_reasons:
        run.notes.append(f"AIPerf's reasons for an invalid submission: {', '.join(summary.invalid_reasons)}.")
    if summary.measured_phases > 1:
        run.notes.append(f"The figures span the run's {summary.measured_phases} profiling phases.")
    if summary.was_cancelled:
        run.notes.append("The run was stopped before its end.")
    if (counted := summary.successes) is not None and counted > len(requests):
        run.notes.append(f"The summary counts {counted:,.0f} successes, but there are only {len(requests):,} records.")
    return run


def _documents(found: Found, skipped: Skipped, faults: list[str]) -> list[Benchmark]:
    formats = [format for format in FORMATS if not format.name.startswith("aiperf")]
    files = [(format.module, path) for format in formats for path in natural_order(found.get(format.name, []))]
    runs = []
    size = sum(path.stat().st_size for _, path in files)
    for own, passed, refusal in map_pieces(_read_document, files, size):
        runs += own
        skipped.merge(passed)
        if refusal:
            faults.append(refusal)
    return runs


def _read_document(file: tuple[str, Path]) -> tuple[list[Benchmark], Skipped, str]:
    module, path = file
    skipped = Skipped()
    try:
        runs = import_module(module).read_benchmarks(path, skipped)
    except Refused as refusal:
        return [], Skipped(), str(refusal)
    cause = "".join(f" ({reason})" for reason in list(skipped.counts)[:1])
    return runs, skipped, "" if runs else f"{path}: no run in this file can be read{cause}"

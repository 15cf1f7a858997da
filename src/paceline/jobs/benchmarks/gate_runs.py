"""`gate` on each run of a result, in any load generator's format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paceline.facts.benchmark import Benchmark, outcomes, profiled
from paceline.files import StrPath
from paceline.jobs.benchmarks.gate_summary import summary_check
from paceline.jobs.benchmarks.gpu_counts import set_gpus
from paceline.jobs.benchmarks.server_side import server_side
from paceline.metrics.benchmarks.benchmark_report import figures_of
from paceline.metrics.benchmarks.figure_limits import ERROR_RATE, Check, Limit, error_rate_check, failure, limit_check
from paceline.metrics.request_metrics import request_accounting, rounded
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.aiperf_summary import summary_beside
from paceline.sources.benchmarks.artifacts import RECORDS, SUMMARY
from paceline.sources.benchmarks.layout import variation
from paceline.sources.benchmarks.runs import read_benchmarks
from paceline.sources.benchmarks.values import value_at
from paceline.sources.compression import plain_name
from paceline.sources.registry import find

_CONFIGURATION = (
    "hw",
    "framework",
    "precision",
    "spec_decoding",
    "disagg",
    "tp",
    "ep",
    "dp_attention",
    "kv_offloading",
)


def check_runs(
    path: StrPath,
    threshold: float | None,
    limits: Sequence[Limit],
    baseline: StrPath | None,
    gpus: int | None,
    skipped: Skipped,
    notes: list[str],
) -> list[Check]:
    try:
        runs, checks = _read(path, skipped)
        bases, _ = ([], []) if baseline is None else _read(baseline, skipped)
    except Refused as refusal:
        return [failure("result", str(refusal))]
    except OSError as error:
        return [failure("result", f"{error.filename or path}: {error.strerror}")]
    set_gpus([*runs, *bases], gpus)
    base_results: dict[str, dict[str, Any]] = {}
    for run in runs:
        notes += [f"{run.name}: {note}" for note in run.notes]
        result = _as_result(run, skipped) if limits else {}
        if threshold is not None:
            checks.append(_error_rate(run, threshold))
        base = _baseline_of(run, runs, bases)
        if base and base.name not in base_results:
            base_results[base.name] = _as_result(base, skipped)
        for limit in limits:
            if limit.form == "change" and base is None:
                checks.append(
                    failure(limit.figure, f"{limit.figure}: no one run of the baseline is like this", run.name)
                )
            else:
                checks.append(limit_check(limit, run.name, result, base_results[base.name] if base else None))
    if len(runs) > 1:  # a run that crashed leaves no result, and its sweep must not pass for that
        lost = [base.name for base in bases if base.name not in base_results]
        checks += [failure("result", f"no run is like the baseline's {name}") for name in lost]
    return checks


def _read(path: StrPath, skipped: Skipped) -> tuple[list[Benchmark], list[Check]]:
    """Also a failure for each run that is too damaged to be recognised, or that may lie in what cannot be read."""
    unread = Skipped()
    found = find([path], unread, ["benchmarks"])["benchmarks"]
    skipped.merge(unread)
    lost = {place: why for why, place in unread.first_at.items() if why.startswith(("unreadable", "damaged"))}
    if unread.counts:
        known = {file.resolve() for file in found.get("aiperf", [])}
        exports = (file for file in sorted(Path(path).rglob(f"{RECORDS}*")) if plain_name(file.name) == RECORDS)
        lost |= {str(file): "no AIPerf record in it" for file in exports if file.resolve() not in known}
    return read_benchmarks(found, skipped), [failure("result", f"{place}: {why}") for place, why in lost.items()]


def _as_result(run: Benchmark, skipped: Skipped) -> dict[str, Any]:
    """The figures that `aggregate` would write, so that a limit means the same on raw and compact results."""
    successes = profiled(run.requests)
    result: dict[str, Any] = {"num_gpus": run.gpus, "request_metrics": figures_of(run, successes)}
    if run.format == "compact":
        result = (run.compact or {}) | result
    elif not run.sampled:
        accounting = request_accounting(run.requests, "agentx")
        result["request_accounting"] = accounting
        result["num_requests_total"] = accounting["records_total"]
        result["num_requests_successful"] = accounting["records_profiled"]
    if run.format == "aiperf" and not run.exported:
        framework = value_at(run.compact, str, "framework") or ""
        server = server_side(run.path, successes, skipped, framework=framework, definitions="agentx")
        result |= {"server_metrics": server, "kv_cache_pool_tokens": server["kv_cache"]["gpu_total_tokens"]}
    counts = _counts(run)
    figures: dict[str, Any] = result if run.format == "compact" else rounded(result)
    return figures | {ERROR_RATE: counts[0] / counts[1] if counts and counts[1] else None}


def _counts(run: Benchmark) -> tuple[int, int] | None:
    """Failed and completed requests, warm-up aside."""
    return (counts[1], sum(counts)) if not run.sampled and (counts := outcomes(run)) else None


def _error_rate(run: Benchmark, threshold: float) -> Check:
    if run.format == "aiperf" and not run.exported:
        if summary := summary_beside(run.path):
            return summary_check(summary, threshold, run.name)
        return failure(ERROR_RATE, f"{run.path.with_name(SUMMARY)} not found", run.name)
    if counts := _counts(run):
        return error_rate_check(*counts, threshold, "aiperf" if run.format == "compact" else run.format, run.name)
    cause = "holds only a sample of its requests" if run.sampled else "has no usable request_accounting"
    return failure(ERROR_RATE, f"{run.path} {cause}, so its error rate is unknown", run.name)


def _baseline_of(run: Benchmark, runs: Sequence[Benchmark], bases: Sequence[Benchmark]) -> Benchmark | None:
    """One run is held to one. Among several, to the one whose settings agree wherever both are known."""
    if len(runs) == len(bases) == 1:
        return bases[0]

    def settings(of: Benchmark) -> list[object]:
        return [of.model, of.concurrency, of.gpus, *map((of.compact or {}).get, _CONFIGURATION)]

    ours = settings(run)
    alike = [
        base
        for base in bases
        if all(a is None or b is None or a == b for a, b in zip(ours, settings(base), strict=True))
    ]
    if len(alike) > 1 or run.concurrency is None:
        # Repeats are named after their folder, which differs: `new/run_0001` and `old/run_0001`.
        numbered = [base for base in alike if variation(run.name) and variation(base.name) == variation(run.name)]
        alike = [base for base in alike if base.name == run.name] or numbered
    return alike[0] if len(alike) == 1 else None

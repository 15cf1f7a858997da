"""What `report` says of one benchmark run."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from paceline.facts.benchmark import Benchmark, measured, outcomes, profiled
from paceline.metrics.benchmarks.goodput import Goodput, goodput
from paceline.metrics.benchmarks.request_groups import Group, by_conversation, by_window
from paceline.metrics.request_metrics import (
    LATENCIES,
    per_gpu,
    request_accounting,
    request_metrics,
    rounded,
    sample_counts,
)
from paceline.metrics.totals import Totals, totals_of
from paceline.problems import Refused
from paceline.stats import PERCENTS
from paceline.tables import RequestTable

TAIL_SAMPLES = 5
"""A percentile with fewer samples beyond it than this is set by a few requests."""


class BenchmarkReport(Struct, kw_only=True):
    name: str
    path: str
    format: str
    model: str | None
    concurrency: int | None
    gpus: int | None
    repeat_of: str | None
    submission_valid: bool | None
    totals: Totals
    request_metrics: dict[str, Any]
    request_accounting: dict[str, Any] = {}
    """A failed warm-up request is warm-up alone. Empty for a compact result, which counts it twice."""
    failed: int | None = None
    """Measured requests, where the result tells."""
    cancelled: int | None = None
    """Measured requests, whether they are recorded as failures or as successes."""
    samples: dict[str, int] = {}
    few_samples: dict[str, list[str]] = {}
    """For each latency figure, the percentiles that rest on too few requests."""
    goodput: Goodput | None = None
    by_conversation: list[Group] | None = None
    by_window: list[Group] | None = None
    server_metrics: dict[str, Any] | None = None
    absent: dict[str, str] = {}
    """Figures that are missing, each with the reason."""
    notes: list[str] = []


def figures_of(benchmark: Benchmark, successes: RequestTable | None = None) -> dict[str, Any]:
    """A run's `request_metrics`, not yet rounded. `successes` saves picking them."""
    gpus = benchmark.gpus
    if benchmark.format == "compact" and benchmark.compact:
        tree: dict[str, Any] = benchmark.compact["request_metrics"]
        rates = tree.get("throughput", {})
        if gpus and not rates.get("per_gpu") and (divided := per_gpu(rates, gpus)):
            tree = tree | {"throughput": rates | {"per_gpu": divided}}
        return tree | {"latency": {name: {} for name in LATENCIES} | tree.get("latency", {})}
    successes = profiled(benchmark.requests) if successes is None else successes
    tree = request_metrics(successes, gpus=gpus, theoretical_cache_hit_rate=benchmark.theoretical_cache_hit_rate)
    return tree | {"qps": {}, "throughput": {}} if benchmark.sampled else tree


def few_samples(count: int) -> list[str]:
    return [f"p{q}" for q in PERCENTS if count * (100 - q) < TAIL_SAMPLES * 100]


def benchmark_report(
    benchmark: Benchmark, by: Sequence[str], window_s: float | None, limits: dict[str, float]
) -> BenchmarkReport:
    successes = profiled(benchmark.requests)
    report = BenchmarkReport(
        name=benchmark.name,
        path=str(benchmark.path),
        format=benchmark.format,
        model=benchmark.model,
        concurrency=benchmark.concurrency,
        gpus=benchmark.gpus,
        repeat_of=benchmark.repeat_of,
        submission_valid=benchmark.submission_valid,
        totals=totals_of(successes),
        request_metrics=rounded(figures_of(benchmark, successes=successes)),
        failed=counts[1] if (counts := outcomes(benchmark)) else None,
        server_metrics=benchmark.server_metrics,
        notes=list(benchmark.notes),
    )
    if benchmark.format == "compact":
        if by or limits:
            raise Refused(f"{benchmark.path}: --by and --goodput need records, and a compact result has none")
        _add_compact(report, benchmark.compact or {})
        return report
    requests = benchmark.requests
    report.request_accounting = request_accounting(requests, "corrected")
    if "cancelled" in requests.columns:
        report.cancelled = int(requests.ints("cancelled").sum(where=measured(requests)))
    report.samples = sample_counts(successes)
    report.few_samples = {name: few for name, n in report.samples.items() if n and (few := few_samples(n))}
    report.absent = _absent(report.request_metrics) | benchmark.absent if len(successes) else benchmark.absent
    if limits:
        if len(successes) and (unknown := [name for name in limits if not report.samples[name]]):
            raise Refused(f"{benchmark.path}: no request has a value of {unknown[0]} to hold to its --goodput limit")
        report.goodput = goodput(successes, report.failed or 0, limits, sampled=benchmark.sampled)
    _add_groups(report, benchmark, by, window_s)
    return report


def _add_groups(report: BenchmarkReport, benchmark: Benchmark, by: Sequence[str], window_s: float | None) -> None:
    if "conversation" in by:
        if any(benchmark.requests.labels("conversation").names):
            report.by_conversation = by_conversation(benchmark.requests)
        else:
            report.absent["by_conversation"] = "the requests name no conversation"
    if "window" in by:
        report.by_window = None if benchmark.sampled else by_window(benchmark.requests, window_s) or None
        if not report.by_window:
            report.absent["by_window"] = report.absent.get("qps", "the requests have no times")


def _add_compact(report: BenchmarkReport, result: Mapping[str, Any]) -> None:
    if successes := result.get("num_requests_successful"):
        report.totals = Totals(requests=successes, requests_without_usage=successes)
    report.absent["totals"] = "a compact result does not keep them"
    if not report.request_metrics["latency"]["e2e_norm_intvty"]:
        report.absent["e2e_norm_intvty"] = "not in this compact result; it takes the run's records"


def _absent(tree: Mapping[str, Any]) -> dict[str, str]:
    reasons = {
        "e2e_norm_intvty": "no request has both a latency and an output length above 0",
        "ttft": "no request has one; it takes streaming",
        "itl": "no request has one; it takes streaming and two tokens",
    }
    absent = {name: reason for name, reason in reasons.items() if not tree["latency"][name]}
    return absent if tree["throughput"] else absent | {"throughput": "the requests have no times"}

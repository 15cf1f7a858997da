"""The part of `report` for load generators' results."""

from collections.abc import Callable

from paceline.facts.benchmark import Benchmark, profiled
from paceline.jobs.benchmarks.gpu_counts import set_gpus
from paceline.jobs.report_options import ReportOptions
from paceline.metrics.benchmarks.benchmark_report import BenchmarkReport, benchmark_report
from paceline.metrics.benchmarks.goodput import parse_limits
from paceline.metrics.request_metrics import rounded
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.aiperf_summary import server_export_beside
from paceline.sources.benchmarks.runs import read_benchmarks, without_copies
from paceline.sources.registry import Found

GROUPINGS = ("conversation", "window")
MIN_WINDOW_S = 0.001


def report_benchmarks(
    found: Found, options: ReportOptions, skipped: Skipped, observe: Callable[[Benchmark], None] | None = None
) -> list[BenchmarkReport]:
    by = [*options.by, *(["window"] if options.window_s is not None else [])]
    if unknown := [name for name in by if name not in GROUPINGS]:
        raise Refused(f"--by {unknown[0]} does not apply to benchmarks; choose {' or '.join(GROUPINGS)}")
    if options.window_s is not None and not MIN_WINDOW_S <= options.window_s < 4e9:
        raise Refused("--window must be at least 1 ms, and at most 100 years")
    limits = parse_limits(options.goodput)
    extras = ["conversation"] if "conversation" in by else []
    benchmarks = read_benchmarks(found, skipped, extras, lenient=True, look_beside=False)
    benchmarks = without_copies(benchmarks, skipped, anywhere=True)
    set_gpus(benchmarks, options.gpus)
    for benchmark in benchmarks:
        add_server_metrics(benchmark, skipped)
    reports = [benchmark_report(benchmark, by, options.window_s, limits) for benchmark in benchmarks]
    if not any(report.totals.requests or report.format == "compact" for report in reports):
        raise Refused(_no_success(reports[0]))
    if observe:
        for benchmark in benchmarks:
            observe(benchmark)
    return reports


def add_server_metrics(benchmark: Benchmark, skipped: Skipped) -> None:
    """From the server export beside a run's records, if there is one."""
    if benchmark.format == "aiperf" and not benchmark.exported and server_export_beside(benchmark.path):
        from paceline.jobs.benchmarks.server_side import server_side

        if (server := server_side(benchmark.path, profiled(benchmark.requests), skipped))["present"]:
            benchmark.server_metrics = rounded(server)


def _no_success(report: BenchmarkReport) -> str:
    accounting = report.request_accounting
    causes = ", ".join(f"{count:,} x {name}" for name, count in list(accounting["error_categories"].items())[:3])
    counts = f"{accounting['records_warmup_dropped']:,} warm-up, {accounting['records_error_dropped']:,} failed"
    return f"{report.path}: no measured request succeeded ({counts}{': ' * bool(causes)}{causes})"

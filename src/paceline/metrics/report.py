"""What `report` answers: the totals, and a section for each kind of input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from paceline.metrics.totals import Totals, added
from paceline.problems import Skipped

if TYPE_CHECKING:
    from paceline.metrics.benchmarks.benchmark_report import BenchmarkReport
    from paceline.metrics.histories.history_report import HistoryReport
    from paceline.metrics.traffic.traffic_report import TrafficReport


class RunTotals(Struct):
    count: int = 0
    active_s: float = 0.0


class Report(Struct):
    totals: Totals
    """Over every section."""
    request_metrics: dict[str, Any]
    """Those of the one benchmark or recording. Several are never pooled: see their sections."""
    runs: dict[str, RunTotals]
    """By unit. A turn usually waits for its sub-agents, so the two do not add up."""
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]
    benchmarks: list[BenchmarkReport]
    traffic: list[TrafficReport]
    history: HistoryReport | None


def report_of(
    benchmarks: list[BenchmarkReport], traffic: list[TrafficReport], history: HistoryReport | None, skipped: Skipped
) -> Report:
    timed = [b.request_metrics for b in benchmarks] + [t.request_metrics for t in traffic]
    totals = [b.totals for b in benchmarks] + [t.totals for t in traffic] + ([history.totals] if history else [])
    return Report(
        totals=added(totals),
        request_metrics=timed[0] if len(timed) == 1 else {"latency": {"e2e_norm_intvty": {}}},
        runs=history.runs if history else {"turn": RunTotals(), "subagent": RunTotals()},
        skipped=skipped.counts,
        skipped_first_at=skipped.first_at,
        benchmarks=benchmarks,
        traffic=traffic,
        history=history,
    )

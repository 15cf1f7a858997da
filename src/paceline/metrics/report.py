"""What `report` answers: the totals, and a section for each kind of input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from paceline.metrics.totals import Totals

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

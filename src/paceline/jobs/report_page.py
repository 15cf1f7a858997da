"""Gathers what a report's page needs beyond the report, while the requests are at hand."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from paceline.files import write_whole
from paceline.metrics.binning import Binned, binned
from paceline.render.pages.report import report_page

if TYPE_CHECKING:
    from paceline.facts.benchmark import Benchmark
    from paceline.metrics.report import Report
    from paceline.metrics.traffic.judging import Traffic

MOST_CHARTED_RUNS = 20
"""Of several benchmark runs, those that get charts of their own."""


class ReportPage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._benchmarks: list[Binned] = []
        self._traffic: list[Binned] = []

    def add_benchmark(self, benchmark: Benchmark) -> None:
        if len(self._benchmarks) < MOST_CHARTED_RUNS:
            self._benchmarks.append(binned(benchmark.requests, whole=not benchmark.sampled))

    def add_traffic(self, traffic: Traffic) -> None:
        from paceline.metrics.traffic.traffic_report import requests_of

        self._traffic.append(binned(requests_of(traffic), traffic.sample, ("e2el", "ttft", "intvty")))

    def write(self, report: Report) -> None:
        write_whole(self._path, report_page(report, self._benchmarks, self._traffic))

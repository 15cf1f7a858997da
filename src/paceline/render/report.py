"""A report as terminal text."""

from paceline.metrics.report import Report
from paceline.render.terminal import paragraphs, skipped_block


def report_text(report: Report) -> str:
    blocks = []
    if report.benchmarks:
        from paceline.render.benchmark_report import benchmarks_text

        blocks.append(benchmarks_text(report.benchmarks))
    if report.traffic:
        from paceline.render.traffic_report import traffic_text

        blocks += map(traffic_text, report.traffic)
    if report.history:
        from paceline.render.history_report import history_text

        blocks.append(history_text(report.history))
    return paragraphs(*blocks, skipped_block(report.skipped, report.skipped_first_at))

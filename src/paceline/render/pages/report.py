"""A report as a page."""

from collections.abc import Sequence

from paceline.metrics.binning import Binned
from paceline.metrics.report import Report
from paceline.render.pages.document import document
from paceline.render.pages.markup import Html, last_name, notes


def report_page(report: Report, benchmarks: Sequence[Binned], traffic: Sequence[Binned]) -> str:
    """The binned requests are in the order of the report's sections."""
    content: list[Html] = []
    remarks, subjects = [], []
    if report.benchmarks:
        from paceline.render.pages.benchmarks import benchmarks_content, benchmarks_notes

        content += benchmarks_content(report.benchmarks, benchmarks)
        remarks += benchmarks_notes(report.benchmarks)
        subjects.append(report.benchmarks[0].name if len(report.benchmarks) == 1 else "benchmarks")
    if report.traffic:
        from paceline.render.pages.traffic import traffic_content

        for recording, binned in zip(report.traffic, traffic, strict=True):
            content += traffic_content(recording, binned)
        subjects.append(last_name(report.traffic[0].name) if len(report.traffic) == 1 else "recorded traffic")
    if report.history:
        from paceline.render.pages.history import history_content

        content += history_content(report.history)
        subjects.append("agent work")
    title = f"Report on {', '.join(subjects)}"
    return document(title, *content, notes(remarks, report.skipped, report.skipped_first_at))

"""Report on whatever the given paths hold, or on the store."""

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo

from paceline.files import StrPath, one_or_many
from paceline.jobs.page_file import page_path
from paceline.jobs.report_options import ReportOptions, check_applies
from paceline.jobs.typed_lists import listed
from paceline.metrics.report import Report, report_of
from paceline.problems import Skipped
from paceline.sources.registry import find
from paceline.words.moments import Moment


def report(
    *paths: StrPath,
    by: str | Sequence[str] = (),
    since: Moment | None = None,
    until: Moment | None = None,
    timezone: str | tzinfo | None = None,
    project: StrPath | Sequence[StrPath] | None = None,
    harness: str | Sequence[str] | None = None,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
    prices: StrPath | None = None,
    goodput: str | Sequence[str] = (),
    window_s: float | None = None,
    gpus: int | None = None,
    dedupe: str | None = None,
    repeats: int | None = None,
    html: StrPath | None = None,
) -> Report:
    """Tokens, cost, latency and durations of benchmark results, recorded traffic or agent histories.

    Given paths are read as they are, and the store is left alone. Without any, the report covers the
    store, after this user's new history has been added. The options are those of the command.
    """
    options = ReportOptions(
        by=[name.lower() for name in listed(by)],
        since=since,
        until=until,
        timezone=timezone,
        project=list(map(_folder, one_or_many(() if project is None else project))),
        harness=listed(harness),
        idle_cap_s=idle_cap_s,
        kind_map=kind_map,
        prices=prices,
        goodput=listed(goodput),
        window_s=window_s,
        gpus=gpus,
        dedupe=dedupe,
        repeats=repeats,
    )
    skipped, page = Skipped(), None
    if target := page_path(html):
        from paceline.jobs.report_page import ReportPage

        page = ReportPage(target)
    found = find(paths, skipped)
    check_applies(options, found or ["histories"])
    benchmarks, traffic, history = [], [], None
    if "benchmarks" in found:
        from paceline.jobs.benchmarks.report_benchmarks import report_benchmarks

        benchmarks = report_benchmarks(found["benchmarks"], options, skipped, page.add_benchmark if page else None)
    if "traffic" in found:
        from paceline.jobs.traffic.report_traffic import report_traffic

        traffic = report_traffic(found["traffic"], options, skipped, page.add_traffic if page else None)
    if "histories" in found or not paths:
        from paceline.jobs.histories.report_histories import report_histories

        history = report_histories(found.get("histories"), options, skipped)
    result = report_of(benchmarks, traffic, history, skipped)
    if page:
        page.write(result)
    return result


def _folder(project: StrPath) -> str:
    """Text may be a project's name, but a `Path` is a folder."""
    return project if isinstance(project, str) else os.path.abspath(os.path.expanduser(project))

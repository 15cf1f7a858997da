"""Benchmark runs on a page."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from paceline.metrics.benchmarks.benchmark_report import BenchmarkReport
from paceline.metrics.benchmarks.request_groups import Group
from paceline.metrics.binning import Binned
from paceline.metrics.request_metrics import LATENCIES
from paceline.render.benchmark_report import (
    conversation_rows,
    goodput_lines,
    overview_rows,
    run_facts,
    run_notes,
    run_title,
    token_rate,
    window_rows,
)
from paceline.render.pages.markup import (
    Html,
    Rows,
    Tile,
    aside,
    chart,
    choice,
    facts,
    heading,
    joined,
    section,
    table,
    tiles,
)
from paceline.render.pages.plots import Bar, bars, row_tip
from paceline.render.pages.requests import (
    SHORT_TITLES,
    latency_section,
    latency_text,
    latency_tiles,
    load_section,
    tokens_section,
)
from paceline.render.remarks import merged
from paceline.render.terminal import counted, figure, percent

MOST_BARS = 15
MOST_GROUPS = 500
_INVALID = "Marked as an invalid submission."


def benchmarks_content(reports: Sequence[BenchmarkReport], binned: Sequence[Binned]) -> Iterator[Html]:
    """`binned` goes with the first reports, in order."""
    if len(reports) == 1:
        yield heading(
            "Benchmark", _answer(reports[0]), run_title(reports[0]), _INVALID * (reports[0].submission_valid is False)
        )
        yield _run(reports[0], binned[0])
        return
    rated = [report for report in reports if token_rate(report)]
    answer = counted(len(reports), "run")
    if busiest := max(rated, key=lambda report: token_rate(report) or 0, default=None):
        answer = f"Most throughput of {answer}: {busiest.name}, {figure(token_rate(busiest))} tokens/s"
    yield heading("Benchmarks", answer, "Each run stands by itself: none are pooled.")
    yield section("Side by side", _side_by_side(reports))
    runs = {r.name: joined([aside(run_title(r)), _run(r, bins)]) for r, bins in zip(reports, binned, strict=False)}
    rest = f"The first {len(runs)} runs; report on another by itself to see its charts." * (len(runs) < len(reports))
    yield heading("In detail", "One run at a time", rest)
    yield choice("Run", runs)


def benchmarks_notes(reports: Sequence[BenchmarkReport]) -> list[str]:
    return merged({r.name: run_notes(r) for r in reports}) if len(reports) > 1 else list(run_notes(reports[0]))


def _answer(report: BenchmarkReport) -> str:
    good, bad = report.totals.requests, report.failed
    failures = f"; {bad:,} of {good + bad:,} requests failed" if bad else ""
    for name, phrase in (("e2e_norm_intvty", "ran at {} or faster, end to end"), ("e2el", "ended within {}")):
        if p90 := _p90(name, report):
            if 0 < good < 10:
                basis = counted(good, "answer") + failures
                return f"{LATENCIES[name].title} at P90: {latency_text(name, p90)}, from {basis}"
            return f"Nine {'answers' if bad else 'requests'} in ten {phrase.format(latency_text(name, p90))}{failures}"
    return f"{counted(good, 'request')} succeeded{failures}"


def _run(report: BenchmarkReport, binned: Binned) -> Html:
    metrics, goodput = report.request_metrics, goodput_lines(report.goodput) if report.goodput else []
    return joined(
        [
            tiles(_tiles(report)),
            latency_section(metrics["latency"], report.samples, binned.latency),
            load_section(binned.load),
            tokens_section(metrics.get("tokens", {}), binned.tokens),
            section("Goodput", *map(aside, goodput)),
            section("By conversation", *_groups(report.by_conversation or [], conversation_rows)),
            section("By window", *_groups(report.by_window or [], window_rows)),
            section("The run", facts(run_facts(report))),
        ]
    )


def _groups(groups: Sequence[Group], rows_of: Callable[[Sequence[Group]], Rows]) -> tuple[Html, Html]:
    more = f"The first {MOST_GROUPS} of {len(groups):,}; --json has all." * (len(groups) > MOST_GROUPS)
    return table(rows_of(groups[:MOST_GROUPS])), aside(more)


def _tiles(report: BenchmarkReport) -> Iterator[Tile]:
    yield from latency_tiles(report.request_metrics["latency"], "intvty", "ttft")
    if total := token_rate(report):
        output = token_rate(report, "output")
        yield Tile("Throughput", f"{figure(total)} tokens/s", f"{figure(output)} of them output" if output else "")
    if good := report.totals.requests:
        bad = report.failed
        failures = f"{bad:,} more failed ({percent(bad / (bad + good))})" if bad else "none failed" * (bad == 0)
        yield Tile("Requests", f"{good:,}", failures)


def _side_by_side(reports: Sequence[BenchmarkReport]) -> Html:
    rows = overview_rows(reports)

    def ranked(title: str, value_of: Callable[[BenchmarkReport], float | None], name: str | None = None) -> Html:
        known = [(value, row) for report, row in zip(reports, rows[1:], strict=True) if (value := value_of(report))]
        known.sort(key=lambda pair: pair[0], reverse=name is None or LATENCIES[name].inverted)
        drawn = [
            Bar(row[0], latency_text(name, x) if name else f"{figure(x)} tokens/s", [x], row_tip(rows[0], row))
            for x, row in known[:MOST_BARS]
        ]
        which = f"the best {MOST_BARS} of {len(known):,}" if len(known) > MOST_BARS else "the best first"
        caption = f"{title}, {which}. The table's interactivity and time to first token are at P90."
        return chart(bars(drawn), caption, rows) if drawn else Html()

    charts = {"Throughput": ranked("Input and output tokens a second", token_rate)}
    for name, label in SHORT_TITLES.items():
        charts[label] = ranked(f"{LATENCIES[name].title} at P90", partial(_p90, name), name)
    return choice("Figure", charts) or table(rows)


def _p90(name: str, report: BenchmarkReport) -> float | None:
    value: float | None = report.request_metrics["latency"][name].get("p90")
    return value

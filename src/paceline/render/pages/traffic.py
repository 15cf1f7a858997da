"""A recording on a page."""

from collections.abc import Iterator, Mapping

from paceline.metrics.binning import Binned
from paceline.metrics.traffic.traffic_report import TrafficReport
from paceline.render.cost import usd
from paceline.render.pages import axes
from paceline.render.pages.markup import Html, Tile, beside, chart, facts, heading, last_name, section, table, tiles
from paceline.render.pages.plots import BAD, COLOURS, Bar, Column, bars, columns, row_tip
from paceline.render.pages.prices import unpriced_section
from paceline.render.pages.requests import latency_section, latency_tiles, load_section, tokens_section
from paceline.render.terminal import count, counted, percent
from paceline.render.traffic_report import allocation_rows, group_rows, traffic_answer, traffic_facts, traffic_notes

MOST_BARS = 10
_OUTCOMES = {"Samples": COLOURS[0], "Retries": COLOURS[4], "Failed": BAD}


def traffic_content(report: TrafficReport, binned: Binned) -> Iterator[Html]:
    metrics, keys = report.request_metrics, list(report.groups[0].key) if report.groups else []
    source = f"{last_name(report.name)} ({report.format})"
    yield heading("Recorded traffic", traffic_answer(report), source, *traffic_notes(report))
    yield tiles(_tiles(report))
    yield tokens_section(metrics["tokens"], binned.tokens)
    reasons, calls = report.response_stats["finish_reason"], report.response_stats["count"]
    ends = _shares(reasons, sum(reasons.values()), "Reason", "Why the samples' answers ended", COLOURS[0])
    failures = _shares(report.failures, calls, "Cause", "Failures, as a share of all calls", BAD)
    yield beside(section("Finish reasons", ends), section("Failures", failures))
    yield section("Retries by allocation", _allocations(report))
    yield section(f"By {' and '.join(keys)}", table(group_rows(report), len(keys)) if keys else "")
    yield latency_section(metrics["latency"], report.latency_samples, binned.latency)
    yield load_section(binned.load)
    yield section("The recording", facts(traffic_facts(report)))
    if report.cost.usd is not None:
        yield unpriced_section(report.cost)


def _tiles(report: TrafficReport) -> Iterator[Tile]:
    stats, about = report.response_stats, "about " * bool(report.approximate)
    retries = "retries unknown" if stats["retry_count"] is None else counted(stats["retry_count"], "retry", "retries")
    yield Tile("Calls", count(stats["count"]), f"{retries}, {report.paceline['failed_count']:,} failed")
    for kind in ("completion", "prompt"):
        if stats[f"avg_{kind}_tokens"] is not None:
            yield Tile(f"{kind.capitalize()} tokens", about + count(stats[f"total_{kind}_tokens"]), "in the samples")
    if report.cost.usd is not None:
        yield Tile("Cost", usd(report.cost.usd, report.cost.unpriced_requests), "of samples and retries")
    else:
        yield from latency_tiles(report.request_metrics["latency"], "e2el")


def _shares(counts: Mapping[str, int], total: int, noun: str, caption: str, colour: str) -> Html:
    if not (total and counts):
        return Html()
    ordered, headings = sorted(counts.items(), key=lambda entry: -entry[1]), [noun, "Count", "Share"]
    rows = [[name, count(number), percent(number / total)] for name, number in ordered]
    drawn = [
        Bar(name, f"{row[1]} ({row[2]})", [number], row_tip(headings, row))
        for (name, number), row in zip(ordered[:MOST_BARS], rows, strict=False)
    ]
    part = f": the commonest {MOST_BARS} of {len(rows):,}" * (len(rows) > MOST_BARS)
    return chart(bars(drawn, [colour], total), f"{caption}{part}.", [headings, *rows])


def _allocations(report: TrafficReport) -> Html:
    if not report.allocations:
        return Html()
    headings, *rows = allocation_rows(report)
    parts = [(a.samples, a.retries, a.failures) for a in report.allocations]
    tips = [row_tip(headings, [f"Allocation {row[0]}", *row[1:]]) for row in rows]
    colours = list(_OUTCOMES.values())
    if len(rows) <= MOST_BARS:
        labels = [f"{own[1]:,} of {sum(own):,} retried" for own in parts]
        spec = bars([Bar(f"Allocation {n + 1}", labels[n], own, tips[n]) for n, own in enumerate(parts)], colours)
    else:
        x = axes.amounts("Allocation", whole=True) | {"scale": {"nice": False, "zero": False}}
        drawn = [Column(n + 0.5, n + 1.5, own, tips[n]) for n, own in enumerate(parts)]
        spec = columns(drawn, x, axes.amounts("Calls", whole=True), colours)
    caption = "An allocation is the processes whose calls overlap in time. A retry is a call that a later one replaced."
    return chart(spec, caption, [headings, *rows], legend=_OUTCOMES)

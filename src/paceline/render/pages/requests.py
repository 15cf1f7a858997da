"""Charts of requests, for benchmarks and recorded traffic alike."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from paceline.metrics.binning import Histogram, Load
from paceline.metrics.request_metrics import LATENCIES
from paceline.render.latency import latency_figure, latency_rows
from paceline.render.pages import axes
from paceline.render.pages.markup import Html, Tile, aside, chart, choice, section, table
from paceline.render.pages.plots import BAD, COLOURS, Column, columns, plain, row_tip
from paceline.render.terminal import count, counted, duration, figure, percent
from paceline.stats import Summary

SHORT_TITLES = {
    "e2e_norm_intvty": "E2E-normalized",
    "intvty": "Interactivity",
    "ttft": "First token",
    "e2el": "End to end",
}
LEAST_COLUMNS = 9
"""The axis has room for this many, so that one value is a column and not a slab."""
_TOKEN_TITLES = {"output_actual": "Output", "input": "Prompt"}


def latency_text(name: str, value: float | None) -> str:
    return latency_figure(name, value) + " tokens/s" * (LATENCIES[name].inverted and value is not None)


def latency_tiles(latency: Mapping[str, Summary], *names: str) -> list[Tile]:
    return [
        Tile(f"{LATENCIES[name].title}, P90", latency_text(name, p90), f"P50 {latency_text(name, figures.get('p50'))}")
        for name in names
        if (p90 := (figures := latency[name]).get("p90")) is not None
    ]


def latency_section(
    latency: Mapping[str, Summary], samples: Mapping[str, int], histograms: Mapping[str, Histogram]
) -> Html:
    charts = {SHORT_TITLES[name]: _latency_chart(name, bins, latency[name]) for name, bins in histograms.items()}
    inverted = any(figures and LATENCIES[name].inverted for name, figures in latency.items() if name in LATENCIES)
    reading = aside("A higher percentile is always the slower tail, so in tokens/s it is the lower figure." * inverted)
    return section("Latency", choice("Latency", charts), table(latency_rows(latency, samples)), reading)


def tokens_section(lengths: Mapping[str, Summary], histograms: Mapping[str, Histogram]) -> Html:
    charts = {}
    for name, title in _TOKEN_TITLES.items():
        if bins := histograms.get(name):
            edges = pairwise(bins.edges)
            labels = [f"{low:,}" + f" to {high - 1:,}" * (high - 1 > low) for low, high in edges]
            charts[title] = _histogram(bins, labels, f"{title} tokens", lengths[name], lambda n: f"{n:,.0f}", "tokens")
    return section("Tokens a request", choice("Tokens", charts))


def load_section(load: Load | None) -> Html:
    if load is None:
        return Html()
    width = load.window_s
    headings = ["From", "In flight", "Succeeded", "Failed", "Requests/s", "Output tokens/s"]
    ended = [[good / width, bad / width] for good, bad in zip(load.succeeded, load.failed, strict=True)]
    written = [[tokens / width] for tokens in load.output_tokens]
    rows = [
        [duration(at * width), figure(busy), count(good), count(bad), figure(sum(ended[at])), figure(written[at][0])]
        for at, (busy, good, bad) in enumerate(zip(load.in_flight, load.succeeded, load.failed, strict=True))
    ]
    x = axes.clock(width * len(rows), "Time since the first request") | {"scale": {"nice": False}}

    def over_time(what: str, values: Sequence[Sequence[float]], legend: Mapping[str, str] = {}) -> Html:
        bins = [
            Column(plain(at * width), plain((at + 1) * width), parts, row_tip(headings, [f"From {row[0]}", *row[1:]]))
            for at, (parts, row) in enumerate(zip(values, rows, strict=True))
        ]
        spec = columns(bins, x, axes.amounts(), (COLOURS[0], BAD))
        return chart(spec, f"{what}, in windows of {duration(width)}.", [headings, *rows], legend=legend)

    outcomes = {"Succeeded": COLOURS[0], "Failed": BAD} if any(load.failed) else {}
    charts = {
        "In flight": over_time("The mean number of requests under way", [[busy] for busy in load.in_flight]),
        "Requests/s": over_time("Requests that ended each second", ended, outcomes),
    }
    if any(load.output_tokens):
        charts["Output tokens/s"] = over_time("Output tokens a second, counted when their request ended", written)
    return section("Load over time", choice("Load", charts))


def _latency_chart(name: str, bins: Histogram, figures: Summary) -> Html:
    labels = [f"{latency_figure(name, low)} to {latency_text(name, high)}" for low, high in pairwise(bins.edges)]
    unit = "tokens/s" if LATENCIES[name].inverted else None
    return _histogram(bins, labels, LATENCIES[name].title, figures, lambda value: latency_text(name, value), unit)


def _histogram(
    bins: Histogram, labels: Sequence[str], title: str, figures: Summary, show: Callable[[float], str], unit: str | None
) -> Html:
    """With no `unit` the values are seconds."""
    total, headings = sum(bins.counts), [title, "Requests", "Share"]
    rows = [[label, count(n), percent(n / total)] for label, n in zip(labels, bins.counts, strict=True)]
    # A whole number stands in the middle of its column.
    shift = 0.5 if unit == "tokens" and not bins.logarithmic else 0
    edges = [edge - shift if shift else float(f"{edge:.9g}") for edge in bins.edges]
    drawn = [
        Column(low, high, [n], row_tip(headings, row))
        for (low, high), n, row in zip(pairwise(edges), bins.counts, rows, strict=True)
    ]
    room = 0 if bins.logarithmic else (edges[1] - edges[0]) * max(LEAST_COLUMNS - len(rows), 0) / 2
    x = axes.spread(max(edges[0] - room, -shift), edges[-1] + room, bins.logarithmic, unit is None, unit)
    x["axis"] |= {"tickMinStep": 1} if shift else {}
    marks = {name.upper(): figures[name] for name in ("p50", "p90") if name in figures}
    inside = [(name, min(max(value, edges[0]), edges[-1])) for name, value in marks.items()]
    usual = ", ".join(f"{name} {show(value)}" for name, value in marks.items())
    caption = f"{title} of {counted(total, 'request')}{', on a logarithmic axis' * bins.logarithmic}: {usual}."
    return chart(columns(drawn, x, axes.amounts("Requests", whole=True), marks=inside), caption, [headings, *rows])

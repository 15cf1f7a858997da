"""Agents' work on a page. What depends on the clock, such as open limits, is left to the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from paceline.metrics.histories.history_report import Group, HistoryReport
from paceline.render.charts import Spec
from paceline.render.cost import usd
from paceline.render.history_report import CELLS, compact, headline_rows, history_title, short_names
from paceline.render.pages import axes
from paceline.render.pages.markup import Html, Tile, aside, beside, chart, choice, heading, section, table, tiles
from paceline.render.pages.plots import COLOURS, MUTED, Bar, Column, bars, columns, row_tip
from paceline.render.pages.prices import unpriced_section
from paceline.render.terminal import ABSENT, counted, duration

MOST_BARS = 10
MOST_ROWS = 2_000
LEAST_DAYS = 7
"""On the axis, so that one day is a column and not a slab."""
_DAY_MS = 86_400_000
_TOKEN_COLOURS = {"Output": COLOURS[1], "Input": COLOURS[0], "Cache write": COLOURS[2], "Cache read": MUTED}


class Measure(NamedTuple):
    caption: str
    heading: str
    """Of its column in `CELLS`."""
    parts: Callable[[Group], Sequence[float]]
    legend: Mapping[str, str]
    tip: Sequence[str]


def _token_parts(group: Group) -> list[float]:
    return [getattr(group.totals, f"{kind.lower().replace(' ', '_')}_tokens") for kind in _TOKEN_COLOURS]


_MEASURES = {
    "Cost": Measure(
        "Cost in US dollars", "Cost", lambda g: [g.cost_usd or 0], {"Cost": COLOURS[0]}, ("Requests", "Total tokens")
    ),
    "Tokens": Measure("Tokens by kind", "Total tokens", _token_parts, _TOKEN_COLOURS, (*_TOKEN_COLOURS, "Cache hits")),
    "Time": Measure(
        "Active time in turns",
        "Active time",
        lambda g: [g.runs["turn"].active_s],
        {"Turns": COLOURS[2]},
        ("Turns", "Median turn"),
    ),
    "Sub-agents": Measure(
        "Sub-agents' active time, which mostly lies within turns",
        "Sub- agents",
        lambda g: [g.runs["subagent"].active_s],
        {"Sub-agents": COLOURS[3]},
        (),
    ),
}


def history_content(report: HistoryReport) -> Iterator[Html]:
    yield heading("Agent work", _answer(report), history_title(report))
    yield tiles(_tiles(report))
    if report.by:
        yield section(f"By {', '.join(report.by)}", *_table_of(report.groups, report.by))
    yield section("By day", _measured(report.overview["day"], "day"))
    overview = report.overview
    yield beside(
        *(
            section(f"By {key}", _measured(overview[key], key))
            for key in ("model", "project")
            if any(group.key[key] for group in overview[key])
        )
    )
    if len(overview["harness"]) > 1:
        yield section("By agent", _measured(overview["harness"], "harness"))
    yield unpriced_section(report.cost)


def _answer(report: HistoryReport) -> str:
    totals, cost = report.totals, report.cost
    runs = report.runs["turn"] if report.runs["turn"].count else report.runs["subagent"]
    amounts = [
        cost.usd is not None and usd(cost.usd, cost.unpriced_requests),
        totals.total_tokens and f"{compact(totals.total_tokens)} token" + "s" * (totals.total_tokens > 1),
        runs.count and f"{duration(runs.active_s)} of work",
    ]
    *others, last = [amount for amount in amounts if isinstance(amount, str)] or [counted(totals.requests, "request")]
    return " and ".join(filter(None, [", ".join(others), last]))


def _tiles(report: HistoryReport) -> list[Tile]:
    """A row with no name only splits the tokens by kind, as the charts do."""
    return [Tile(*row) for row in headline_rows(report) if row[0]]


def _rows(groups: Sequence[Group], keys: Sequence[str]) -> list[list[str]]:
    names = {key: short_names(key, [group.key[key] for group in groups]) for key in keys}
    cells = {name.replace("- ", "-"): list(map(cell, groups)) for name, cell in CELLS.items()}
    kept = {key.capitalize(): [names[key][group.key[key]] for group in groups] for key in keys}
    kept |= {name: own for name, own in cells.items() if set(own) - {"0", ABSENT}}
    return [list(kept), *map(list, zip(*kept.values(), strict=True))]


def _table_of(groups: Sequence[Group], keys: Sequence[str]) -> tuple[Html, Html]:
    more = f"The first {MOST_ROWS:,} of {len(groups):,}; --json has all." * (len(groups) > MOST_ROWS)
    return table(_rows(groups[:MOST_ROWS], keys), len(keys)), aside(more)


def _measured(groups: Sequence[Group], key: str) -> Html:
    """A chart for each measure that any of the groups has."""
    names = short_names(key, [group.key[key] for group in groups])
    charts = {}
    for label, measure in _MEASURES.items():
        listed = [group for group in groups if CELLS[measure.heading](group) != ABSENT]
        if key != "day":
            listed.sort(key=lambda group: -sum(measure.parts(group)))
        if any(sum(measure.parts(group)) for group in listed if group.key[key] or key != "day"):
            charts[label] = _chart(listed, key, names, measure)
    return choice("Measure", charts)


def _chart(groups: Sequence[Group], key: str, names: Mapping[str | None, str], measure: Measure) -> Html:
    listed, shown = groups[-MOST_ROWS:] if key == "day" else groups[:MOST_ROWS], (measure.heading, *measure.tip)
    headings = [key.capitalize(), *(name.replace("- ", "-") for name in shown)]
    rows = [[names[group.key[key]], *(CELLS[name](group) for name in shown)] for group in listed]
    colours = list(measure.legend.values())
    if key == "day":
        dated = [(day, g, row) for g, row in zip(listed, rows, strict=True) if (day := g.key[key])]
        spec = _by_day([(day, measure.parts(g), row_tip(headings, row)) for day, g, row in dated], measure)
        part = f", on the last {MOST_ROWS:,} days with any" * (len(groups) > MOST_ROWS)
        part += ". Work with no date is in the table alone" * (len(dated) < len(listed))
    else:
        top = zip(listed[:MOST_BARS], rows, strict=False)
        spec = bars([Bar(row[0], row[1], measure.parts(g), row_tip(headings, row)) for g, row in top], colours)
        part = f": the top {MOST_BARS} of {len(groups):,}" * (len(groups) > MOST_BARS)
    return chart(spec, f"{measure.caption}{part}.", [headings, *rows], legend=measure.legend)


def _by_day(days: Sequence[tuple[str, Sequence[float], str]], measure: Measure) -> Spec:
    """Days are already local, so they are drawn in UTC and the reader's zone cannot move them."""
    drawn = []
    for day, parts, text in days:
        midnight = (date.fromisoformat(day) - date(1970, 1, 1)).days * _DAY_MS
        drawn.append(Column(midnight - _DAY_MS // 2, midnight + _DAY_MS // 2, parts, text))
    end = drawn[-1].right
    start = min(drawn[0].left, end - LEAST_DAYS * _DAY_MS)
    span = (end - start) / _DAY_MS
    drawn.insert(0, Column(start, drawn[0].left, [], ""))
    axis: Spec = {"format": "%b %Y" if span > 270 else "%-d %b", "labelOverlap": True, "labelFlush": False}
    if span < 20:
        axis["tickCount"] = "day"
    x = {"type": "temporal", "title": None, "scale": {"type": "utc"}, "axis": axis}
    if measure.heading in ("Cost", "Total tokens"):
        y = axes.amounts(prefix="$" * (measure.heading == "Cost"))
    else:
        y = axes.clock(max(sum(column.parts) for column in drawn))
    return columns(drawn, x, y, list(measure.legend.values()))

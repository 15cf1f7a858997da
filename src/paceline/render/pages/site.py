"""The static page of run-time ranges."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from paceline.forecast.site import Calibration, Cell, Site, UnitRanges
from paceline.forecast.vetting import FEW_RUNS
from paceline.records import Unit
from paceline.render.charts import Spec
from paceline.render.pages import axes
from paceline.render.pages.document import document
from paceline.render.pages.markup import Html, Tile, aside, chart, choice, heading, joined, notes, section, tiles
from paceline.render.pages.plots import COLOURS, INK, MUTED, TIP, Forecast, forecasts, plain, row_tip, tip
from paceline.render.ranges import range_text, rough
from paceline.render.site import UNIT_TITLES, evidence
from paceline.render.terminal import ABSENT, count, counted, percent

MOST_DRAWN = 16
_NOUNS = {"subagent": "A sub-agent's run", "turn": "A turn"}
_MEANINGS = {
    "subagent": "A sub-agent's run is one piece of delegated work.",
    "turn": "A turn lasts from a person's prompt to the agent's last action.",
}
_SAMPLES = {f"{FEW_RUNS} runs or more": COLOURS[0], "Fewer, so broader groups fill in": MUTED}
_NO_MODEL = "no model recorded"


def site_page(site: Site) -> str:
    unit, first = max(site.units.items(), key=lambda entry: (entry[1].runs, entry[1].prior_runs))
    usual = first.overall
    answer = f"{_NOUNS[unit]} takes about {rough(usual.p50)}, and four times in five under {rough(usual.p80)}"
    units = {UNIT_TITLES[unit]: joined(_unit(unit, ranges)) for unit, ranges in site.units.items()}
    return document(
        "How long agents take",
        heading("How long agents take", answer, "Active time by model and kind of work, with no wait between turns."),
        choice("Unit", units, UNIT_TITLES[unit]),
        notes([], site.skipped),
    )


def _unit(unit: Unit, ranges: UnitRanges) -> Iterator[Html]:
    yield tiles(_tiles(ranges))
    kinds = Counter[str]()
    for cell in ranges.cells:
        kinds[cell.kind] += cell.runs + cell.prior_runs
    views = {"All kinds": _ranges(ranges.cells, ranges.cells, len(kinds) > 1)}
    if len(kinds) > 1:
        for kind, _ in kinds.most_common():
            views[kind] = _ranges([cell for cell in ranges.cells if cell.kind == kind], ranges.cells, False)
    rarer = f" {counted(ranges.cells_left_out, 'rarer row')} left out." * bool(ranges.cells_left_out)
    basis = aside(f"{_MEANINGS[unit]} {evidence(ranges)}.{rarer}")
    yield section("Ranges by model and kind", choice("Kind", views), basis)
    lack = aside(f"Not tested on this data: {ranges.not_calibrated}.")
    yield section("Calibration", _calibration(ranges.calibration) if ranges.calibration else lack)


def _tiles(ranges: UnitRanges) -> Iterator[Tile]:
    usual, weeks = ranges.overall, " to ".join(dict.fromkeys(filter(None, (ranges.first_week, ranges.last_week))))
    yield Tile("A new session's run, P50", rough(usual.p50), f"P80 {rough(usual.p80)}, P90 {rough(usual.p90)}")
    if ranges.runs:
        yield Tile("Completed runs", count(ranges.runs), weeks)
    if ranges.prior_runs:
        yield Tile("Public runs", count(ranges.prior_runs), "behind the shipped prior")
    yield Tile("Models", count(len({cell.model for cell in ranges.cells} - {None})), "with a range below")
    if ranges.calibration:
        held = next(coverage for coverage in ranges.calibration.coverage if coverage.percent == 80)
        yield Tile("P80 held for", percent(held.by_session), "of later runs, every session equal")


def _ranges(cells: Sequence[Cell], every: Sequence[Cell], with_kind: bool) -> Html:
    """On an axis that fits `every` cell, so that it stays put from one kind to the next."""
    colours = list(_SAMPLES.values())
    drawn = []
    for cell in sorted(cells[:MOST_DRAWN], key=lambda cell: plain(cell.forecast.p50)):
        model, runs = cell.model or _NO_MODEL, cell.runs + cell.prior_runs
        work = [cell.kind] * with_kind + [f"{cell.risk} risk"] * (cell.risk != "normal")
        name = ", ".join([model.removeprefix("claude-"), *work])
        seen = f"Seen: {range_text(cell.seen)}" if cell.seen else ""
        text = tip(model, f"{cell.kind}, {cell.risk} risk", f"Forecast: {range_text(cell.forecast)}", seen)
        label = f"{rough(cell.forecast.p50)}, {counted(runs, 'run')}"
        drawn.append(Forecast(name, label, cell.forecast, colours[runs < FEW_RUNS], text))
    low, high = min(cell.forecast.p50 for cell in every) / 1.3, max(cell.forecast.p90 for cell in every) * 1.1
    x = axes.spread(plain(low), plain(high), logarithmic=True, seconds=True)
    part = f" These are the {MOST_DRAWN} of {len(cells):,} with the most runs." * (len(cells) > MOST_DRAWN)
    part += " Runs of your own count first." * any(part and cell.runs and cell.prior_runs for cell in cells)
    caption = (
        f"Forecasts from P50 (the dot, and the time at the right) through P80 to P90, on a logarithmic axis.{part}"
    )
    headings = [
        "Model",
        "Kind",
        "Risk",
        "P50",
        "P80",
        "P90",
        "Runs",
        "Sessions",
        "Public runs",
        "Seen P50",
        "P80",
        "P90",
    ]
    rows = [
        [
            *(cell.model or _NO_MODEL, cell.kind, cell.risk, *map(rough, astuple(cell.forecast))),
            *map(count, (cell.runs, cell.sessions, cell.prior_runs)),
            *(map(rough, astuple(cell.seen)) if cell.seen else [ABSENT] * 3),
        ]
        for cell in cells
    ]
    return chart(forecasts(drawn, x), caption, [headings, *rows], 3, _SAMPLES)


def _calibration(found: Calibration) -> Html:
    headings = ["Quantile", "Promised", "Held, every session equal", "95% interval", "Held, every run equal"]
    rows = [
        [
            f"P{c.percent}",
            f"{c.percent}%",
            percent(c.by_session),
            " to ".join(map(percent, c.interval)),
            percent(c.by_run),
        ]
        for c in found.coverage
    ]
    values = [
        {"name": row[0], "aim": c.percent / 100, "held": plain(c.by_session), "tip": row_tip(headings, row)}
        | {"low": plain(c.interval[0]), "high": plain(c.interval[1])}
        for c, row in zip(found.coverage, rows, strict=True)
    ]
    x = {
        "type": "quantitative",
        "title": "Runs that ended in time",
        "scale": {"domain": [0, 1]},
        "axis": {"format": ".0%"},
    }
    band = {"type": "rule", "strokeWidth": 14, "opacity": 0.3, "color": COLOURS[0], **TIP}
    dot = {"type": "circle", "size": 200, "opacity": 1, "color": COLOURS[0], **TIP}
    aim = {"type": "tick", "size": 26, "thickness": 2, "opacity": 1, "color": INK}
    spec: Spec = {
        "height": 110,
        "data": {"values": values},
        "encoding": {"y": {"field": "name", "title": None, "axis": {"labelColor": INK, "labelFontSize": 13}}},
        "layer": [
            {"mark": band, "encoding": {"x": {**x, "field": "low"}, "x2": {"field": "high"}}},
            {"mark": dot, "encoding": {"x": {**x, "field": "held"}}},
            {"mark": aim, "encoding": {"x": {**x, "field": "aim"}}},
        ],
    }
    scope = f"{counted(found.runs, 'run')} in {counted(found.sessions, 'session')} over {counted(found.weeks, 'week')}"
    caption = f"Did as many runs end within each quantile as it promised? {scope}, each forecast from earlier sessions."
    return chart(spec, caption, [headings, *rows], legend={"Promised": INK, "Held, with a 95% interval": COLOURS[0]})

"""A comparison as a page, with the frontier on every axis and at every percentile."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from paceline.metrics.comparison import Comparison
from paceline.metrics.pareto import AXES
from paceline.metrics.points import Point
from paceline.metrics.request_metrics import LATENCIES, STATS
from paceline.render import comparison as text
from paceline.render.charts import Spec
from paceline.render.pages import axes
from paceline.render.pages.document import document
from paceline.render.pages.markup import Html, aside, chart, choice, heading, notes, section, table
from paceline.render.pages.plots import CARD, COLOURS, MUTED, OWN_COLOUR, SOFT, TIP, plain, tip
from paceline.render.pages.requests import SHORT_TITLES, latency_text
from paceline.render.remarks import short
from paceline.render.terminal import counted, figure, shown

MOST_VIEWED_POINTS = 12_000
"""Points times views. Past this the page keeps to the chosen axis."""
MOST_LABELLED = 8
WIDE_RATIO = 30
"""Figures that span more than this get a logarithmic axis."""


def comparison_page(result: Comparison) -> str:
    answer, *context = text.headline(result)
    colours = _colours(result)
    every = len(result.points) * len(AXES) * len(STATS) <= MOST_VIEWED_POINTS
    views = {
        SHORT_TITLES[axis]: choice(
            "Percentile",
            {stat.capitalize(): _view(_seen_on(result, axis, stat), colours) for stat in STATS},
            result.percentile.capitalize(),
        )
        for axis in (AXES if every else [result.axis])
    }
    points, *others = text.sections(result)
    frontier = choice("Axis", views, SHORT_TITLES[result.axis]) or table(points.rows, points.left)
    tables = [part for title, rows, left in others for part in (aside(title), table(rows, left))]
    return document(
        f"Comparison of {counted(len(result.points), 'result')}",
        heading("Comparison", answer, *context),
        section("Pareto frontier", frontier),
        section(f"Head to head, on {text.axis_title(result)}", *tables),
        notes(text.notes(result), result.skipped, result.skipped_first_at),
    )


def _seen_on(result: Comparison, axis: str, stat: str) -> Comparison:
    """Its points and frontier on another axis or percentile. Only the chosen figure was given an interval."""
    if (axis, stat) == (result.axis, result.percentile):
        return result
    frontier = result.frontiers[axis][stat]
    winners = set(frontier)
    points = [
        replace(point, x=point.latency[axis].get(stat) or None, x_interval=None, on_frontier=point.name in winners)
        for point in result.points
    ]
    return replace(result, axis=axis, percentile=stat, frontier=frontier, points=points)


def _colours(result: Comparison) -> dict[str, str]:
    """For the configurations that win most often. The rest are grey."""
    group_of = {point.name: point.group for point in result.points}
    wins = Counter(group_of[name] for stats in result.frontiers.values() for names in stats.values() for name in names)
    ranked = sorted((group.name for group in result.groups), key=lambda name: -wins[name])
    return dict(zip(ranked, COLOURS, strict=False))


def _view(result: Comparison, colours: Mapping[str, str]) -> Html:
    drawn = [point for point in result.points if point.x and point.throughput_per_gpu and not point.left_off]
    if not drawn:
        return Html()
    title, rows, left = text.points_section(result)
    legend = {name: colour for name, colour in colours.items() if any(point.group == name for point in drawn)}
    if rest := {point.group for point in drawn} - set(colours):
        legend[counted(len(rest), "other configuration")] = MUTED
    caption = f"{title.replace('(*)', '(solid; * in the table)')}. {text.headline(result)[0]}"
    caption += " Dashed lines are each configuration's own frontier." * (len(legend) > 1)
    if missing := len(result.points) - len(drawn):
        caption += f" Not drawn: {counted(missing, 'point')} with no such figure, or left off (! in the table)."
    return chart(_scatter(result, drawn, colours), caption, rows, left, legend)


def _scatter(result: Comparison, points: list[Point], colours: Mapping[str, str]) -> Spec:
    inverted, xs = LATENCIES[result.axis].inverted, [point.x or 0 for point in points]
    wide = max(xs) > min(xs) * WIDE_RATIO
    title = text.axis_title(result) + (", tokens/s (faster →)" if inverted else " (← faster)")
    most = max(point.x_interval[1] if point.x_interval else 0 for point in points)
    low, high = (min(xs) / 1.2, max(xs) * 1.2) if wide else (0, max(min(most, 2 * max(xs)), *xs) * 1.05)
    x = axes.spread(plain(low), plain(high), wide, not inverted, title)
    y = axes.amounts(f"{result.throughput.capitalize()} tokens/s per GPU")
    own_frontiers = (
        group.frontiers[result.axis][result.percentile] for group in result.groups if group.name in colours
    )
    leaders = {name for names in own_frontiers for name in names}
    values = [_datum(result, p, colours.get(p.group, MUTED)) | {"leads": p.name in leaders} for p in points]
    place = {"x": {**x, "field": "x"}, "y": {**y, "field": "y"}}
    won, bar = {"filter": "datum.won"}, {"type": "rule", "opacity": 0.5, "clip": True}
    dot = {"type": "point", "opacity": 1, "strokeWidth": 1.5, **TIP}
    layers: list[Spec] = [
        {"transform": [won], "mark": {"type": "line", "color": SOFT, "strokeWidth": 1.5}, "encoding": place},
        {
            "transform": [{"filter": "!datum.won"}],
            "mark": {**dot, "size": 55 if len(points) < 100 else 25, "fill": "transparent"},
            "encoding": {**place, "stroke": OWN_COLOUR},
        },
        {"transform": [won], "mark": {**dot, "size": 130, "stroke": CARD}, "encoding": {**place, "fill": OWN_COLOUR}},
    ]
    if len(result.groups) > 1:
        own = {"type": "line", "strokeWidth": 1, "strokeDash": [3, 3]}
        encoding = {**place, "color": OWN_COLOUR}
        layers.insert(0, {"transform": [{"filter": "datum.leads"}], "mark": own, "encoding": encoding})
    if len(result.frontier) <= MOST_LABELLED:
        # A name goes on the side away from the other points, unless it would run off the chart there.
        at = "scale('x', datum.x)"
        after = f"{at} < width - 12 - 7 * length(datum.name)" if inverted else f"{at} < 12 + 7 * length(datum.name)"
        look = {"align": {"expr": f"{after} ? 'left' : 'right'"}, "dx": {"expr": f"{after} ? 8 : -8"}, "dy": -11}
        name_mark = {"type": "text", "fontSize": 12, **look}
        layers.append({"transform": [won], "mark": name_mark, "encoding": {**place, "text": {"field": "name"}}})
    for name, axis in (("x", x), ("y", y)):
        if any(f"{name}_low" in value for value in values):
            ends = {name: {**axis, "field": f"{name}_low"}, f"{name}2": {"field": f"{name}_high"}}
            layers.insert(0, {"mark": bar, "encoding": {**place, **ends, "color": OWN_COLOUR}})
    return {"height": 380, "data": {"values": values}, "layer": layers}


def _datum(result: Comparison, point: Point, colour: str) -> Spec:
    facts = [point.concurrency and f"concurrency {point.concurrency:,}", point.gpus and counted(point.gpus, "GPU")]
    lines = [
        point.group if len(result.groups) > 1 else "",
        f"{figure(point.throughput_per_gpu)} tokens/s per GPU at {latency_text(result.axis, point.x)}",
        ", ".join(fact for fact in facts if isinstance(fact, str)),
    ]
    datum = {"x": plain(point.x or 0), "y": plain(point.throughput_per_gpu or 0), "won": point.on_frontier}
    for name, interval in (("x", point.x_interval), ("y", point.throughput_interval)):
        if interval:
            datum |= {f"{name}_low": plain(interval[0]), f"{name}_high": plain(min(interval[1], 3 * datum[name]))}
    return {**datum, "name": short(shown(point.name), 22), "colour": colour, "tip": tip(point.name, *lines)}

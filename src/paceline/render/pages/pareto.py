"""The chart of a comparison: throughput against one latency figure."""

from collections.abc import Mapping, Sequence

from paceline.metrics.benchmarks.comparison import Comparison
from paceline.metrics.benchmarks.points import Point
from paceline.metrics.request_metrics import LATENCIES
from paceline.render.charts import Spec
from paceline.render.comparison import axis_title
from paceline.render.pages import axes
from paceline.render.pages.plots import CARD, MUTED, OWN_COLOUR, SOFT, TIP, plain, tip
from paceline.render.pages.requests import latency_text
from paceline.render.remarks import short
from paceline.render.terminal import counted, figure, shown

MOST_LABELLED = 8
WIDE_RATIO = 30
"""Figures that span more than this get a logarithmic axis."""


def pareto_chart(result: Comparison, points: Sequence[Point], colours: Mapping[str, str]) -> Spec:
    """`colours` is by configuration. If there are several, each that has a colour gets its own frontier too."""
    x, y = _x_axis(result, points), axes.amounts(f"{result.throughput.capitalize()} tokens/s per GPU")
    coloured = [group for group in result.groups if group.name in colours and len(result.groups) > 1]
    leaders = {name for group in coloured for name in group.frontiers[result.axis][result.percentile]}
    values = [_datum(result, p, colours.get(p.group, MUTED), p.name in leaders) for p in points]
    place = {"x": {**x, "field": "x"}, "y": {**y, "field": "y"}}

    def layer(having: str, mark: Spec, **channels: Spec) -> list[Spec]:
        """Of the points that have a field. Vega warns of a layer with none."""
        spec = {"transform": [{"filter": f"datum.{having}"}], "mark": mark, "encoding": place | channels}
        return [spec] if any(value.get(having) for value in values) else []

    whisker, dot = {"type": "rule", "opacity": 0.45, "clip": True}, {"type": "point", "opacity": 1, **TIP}
    hollow = {**dot, "size": 55 if len(points) < 100 else 25, "strokeWidth": 1.5, "fill": "transparent"}
    layers = [
        *layer("x_high", whisker, x={**x, "field": "x_low"}, x2={"field": "x_high"}, color=OWN_COLOUR),
        *layer("y_high", whisker, y={**y, "field": "y_low"}, y2={"field": "y_high"}, color=OWN_COLOUR),
        *layer("leads", {"type": "line", "strokeWidth": 1, "strokeDash": [3, 3]}, color=OWN_COLOUR),
        *layer("won", {"type": "line", "strokeWidth": 1.5, "color": SOFT}),
        *layer("lost", hollow, stroke=OWN_COLOUR),
        *layer("won", {**dot, "size": 130, "strokeWidth": 1.5, "stroke": CARD}, fill=OWN_COLOUR),
        *layer("label", _label(LATENCIES[result.axis].inverted), text={"field": "label"}),
    ]
    return {"height": 380, "data": {"values": values}, "layer": layers}


def _x_axis(result: Comparison, points: Sequence[Point]) -> Spec:
    inverted, xs = LATENCIES[result.axis].inverted, [point.x or 0 for point in points]
    title = axis_title(result) + (", tokens/s (faster →)" if inverted else " (← faster)")
    if max(xs) > min(xs) * WIDE_RATIO:
        return axes.spread(plain(min(xs) / 1.2), plain(max(xs) * 1.2), True, not inverted, title)
    reach = min(max(point.x_interval[1] if point.x_interval else 0 for point in points), 2 * max(xs))
    return axes.spread(0, plain(max(reach, *xs) * 1.05), False, not inverted, title)


def _label(inverted: bool) -> Spec:
    """On the side away from the other points, unless it would run off the chart there."""
    at, room = "scale('x', datum.x)", "12 + 7 * length(datum.label)"
    after = f"{at} < width - ({room})" if inverted else f"{at} < {room}"
    sides = {"align": {"expr": f"{after} ? 'left' : 'right'"}, "dx": {"expr": f"{after} ? 8 : -8"}}
    return {"type": "text", "fontSize": 12, "dy": -11, **sides}


def _datum(result: Comparison, point: Point, colour: str, leads: bool) -> Spec:
    facts = [point.concurrency and f"concurrency {point.concurrency:,}", point.gpus and counted(point.gpus, "GPU")]
    text = tip(
        point.name,
        point.group if len(result.groups) > 1 else "",
        f"{figure(point.throughput_per_gpu)} tokens/s per GPU at {latency_text(result.axis, point.x)}",
        ", ".join(fact for fact in facts if isinstance(fact, str)),
    )
    datum: Spec = {"x": plain(point.x or 0), "y": plain(point.throughput_per_gpu or 0), "colour": colour, "tip": text}
    datum |= {"won" if point.on_frontier else "lost": 1} | ({"leads": 1} if leads else {})
    if len(result.frontier if point.on_frontier else result.points) <= MOST_LABELLED:
        datum["label"] = short(shown(point.name), 22)
    for name, interval in (("x", point.x_interval), ("y", point.throughput_interval)):
        if interval:  # one of two repeats can be vast, and must not flatten the chart
            datum |= {f"{name}_low": plain(interval[0]), f"{name}_high": plain(min(interval[1], 3 * datum[name]))}
    return datum

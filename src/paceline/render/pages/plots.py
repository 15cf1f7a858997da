"""The kinds of chart that pages share, as Vega-Lite specifications.

Users' text is only ever a value that is shown. Rows are placed by number and colours are literal, so
that no name becomes a field, a key or part of an expression.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import asdict

from paceline.forecast.curve import Range
from paceline.render.charts import Spec
from paceline.render.remarks import short
from paceline.render.terminal import shown

COLOURS = tuple(f"var(--c{number})" for number in range(8))
"""Like the next, these are set by the style sheet for light and for dark."""
INK, SOFT, MUTED, LINE, BAD, CARD = (f"var(--{name})" for name in ("ink", "soft", "muted", "line", "bad", "card"))
OWN_COLOUR = {"field": "colour", "type": "nominal", "scale": None}
TIP = {"tooltip": {"expr": "datum.tip"}}
HEIGHT = 230
_ROWS = {"field": "row", "type": "ordinal", "axis": None, "scale": {"type": "point", "padding": 0.5}}


class Bar(NamedTuple):
    name: str
    label: str
    """Its total, as text."""
    parts: Sequence[float]
    tip: str


class Column(NamedTuple):
    left: float
    right: float
    parts: Sequence[float]
    tip: str


class Span(NamedTuple):
    name: str
    start: float
    end: Range
    colour: str
    tip: str


class Forecast(NamedTuple):
    name: str
    label: str
    range: Range
    colour: str
    tip: str


def tip(title: str, *lines: str) -> str:
    return "\n".join(short(shown(line), 200) for line in (title, *lines) if line)


def row_tip(headings: Sequence[object], row: Sequence[object]) -> str:
    """A table's row, less its empty cells."""
    pairs = zip(headings[1:], row[1:], strict=True)
    return tip(str(row[0]), *(f"{name}: {cell}" for name, cell in pairs if cell not in ("", "-")))


def plain(value: float) -> float:
    """No more digits than a screen can show, so that machines agree on them."""
    return float(f"{value:.5g}")


def bars(rows: Sequence[Bar], colours: Sequence[str] = COLOURS, whole: float | None = None) -> Spec:
    """The full width stands for `whole`, or else for the longest bar."""
    parts = [{"row": at, "tip": b.tip, **part} for at, b in enumerate(rows) for part in _stacked(b.parts, colours)]
    reach = {"domainMax": whole} if whole else {}
    strip = {"type": "rect", "height": 8, "yOffset": 7, **TIP}
    x = {"field": "low", "type": "quantitative", "axis": None, "scale": {"nice": False, **reach}}
    filled = {"x": x, "x2": {"field": "high"}, "y": _ROWS, "color": OWN_COLOUR}
    layers = [_track(8)]
    if parts:
        layers.append({"data": {"values": parts}, "mark": strip, "encoding": filled})
    return _named(rows, layers)


def forecasts(rows: Sequence[Forecast], x: Spec) -> Spec:
    """Each a dot at P50, fading through P80 to P90."""
    values = [{"row": at, "colour": row.colour, "tip": row.tip, **_quantiles(row.range)} for at, row in enumerate(rows)]
    dot = {"type": "circle", "size": 150, "opacity": 1, "yOffset": 7, **TIP}
    median = {"mark": dot, "encoding": {"y": _ROWS, "x": {**x, "field": "p50"}, "color": OWN_COLOUR}}
    strips = _fading(("p50", "p80", "p90"), x, _ROWS, {"height": 8, "yOffset": 7})
    return _named(rows, [_track(2), {"data": {"values": values}, "layer": [*strips, median]}])


def columns(
    rows: Sequence[Column], x: Spec, y: Spec, colours: Sequence[str] = COLOURS, marks: Iterable[tuple[str, float]] = ()
) -> Spec:
    """Stacked columns along a continuous axis. The pointer need only be above one to be told of it."""
    places = [{"left": row.left, "right": row.right, "tip": row.tip} for row in rows]
    parts = [{"left": r.left, "right": r.right, **part} for r in rows for part in _stacked(r.parts, colours)]
    across = {"x": {**x, "field": "left", "axis": x["axis"] | {"grid": False}}, "x2": {"field": "right"}}
    # A gap between columns, but never so that one vanishes.
    inset = {"expr": "clamp((scale('x', datum.right) - scale('x', datum.left) - 2) / 2, -1, 0.75)"}
    sides = {"xOffset": inset, "x2Offset": {"expr": f"-{inset['expr']}"}}
    filled = {**across, "y": {**y, "field": "low"}, "y2": {"field": "high"}, "color": OWN_COLOUR}
    drawn = {"data": {"values": parts}, "mark": {"type": "rect", "opacity": 0.88, **sides}, "encoding": filled}
    unseen = {"data": {"values": places}, "mark": {"type": "rect", "color": "transparent", **TIP}, "encoding": across}
    return {"height": HEIGHT, "layer": [*([drawn] if parts else []), *_marks(marks, x), unseen]}


def spans(rows: Sequence[Span], x: Spec, marks: Iterable[tuple[str, float]] = ()) -> Spec:
    """Each solid from its start to P50, then fading through P80 to P90."""
    values = [
        {"row": at, "start": plain(row.start), "colour": row.colour, "tip": row.tip, **_quantiles(row.end)}
        for at, row in enumerate(rows)
    ]
    labels = {"labelExpr": "names[datum.value]", "labelColor": INK, "labelFontSize": 13, "grid": False}
    strips = _fading(("start", "p50", "p80", "p90"), x, {**_ROWS, "title": None, "axis": labels}, {"height": 14})
    return {
        "height": 30 * len(rows),
        "params": [{"name": "names", "value": [short(shown(row.name), 40) for row in rows]}],
        "data": {"values": values},
        "layer": [*strips, *_marks(marks, x)],
    }


def _named(rows: Sequence[Bar | Forecast], layers: Iterable[Spec]) -> Spec:
    """Each row's name and label go above it, where they have the whole width even on a phone."""
    values = [
        {"row": at, "name": short(shown(r.name), 120), "label": r.label, "tip": r.tip} for at, r in enumerate(rows)
    ]
    room = f"max(width - {12 + 7 * max(len(row.label) for row in rows)}, 40)"
    looks: dict[str, Spec] = {
        "name": {"align": "left", "x": 0, "limit": {"expr": room}},
        "label": {"align": "right", "x": "width", "color": SOFT},
    }
    texts = [
        {"mark": {"type": "text", "dy": -8, **look, **TIP}, "encoding": {"y": _ROWS, "text": {"field": field}}}
        for field, look in looks.items()
    ]
    return {"height": 40 * len(rows), "data": {"values": values}, "layer": [*layers, *texts]}


def _track(thickness: int) -> Spec:
    """Leads the eye from a row's name to its label."""
    mark = {"type": "rect", "height": thickness, "yOffset": 7, "color": LINE, "opacity": 0.55, **TIP}
    return {"mark": mark, "encoding": {"y": _ROWS, "x": {"value": 0}, "x2": {"value": "width"}}}


def _quantiles(ends: Range) -> dict[str, float]:
    return {name: plain(value) for name, value in asdict(ends).items()}


def _fading(fields: Sequence[str], x: Spec, y: Spec, size: Spec) -> list[Spec]:
    # The solid part is widened a little, so that a short task in a long plan still shows.
    looks: dict[str, Spec] = {"p50": {"opacity": 1, "x2Offset": 1.5}, "p80": {"opacity": 0.45}, "p90": {"opacity": 0.2}}
    return [
        {
            "mark": {"type": "rect", **looks[end], **size, **TIP},
            "encoding": {"y": y, "x": {**x, "field": start}, "x2": {"field": end}, "color": OWN_COLOUR},
        }
        for start, end in pairwise(fields)
    ]


def _marks(marks: Iterable[tuple[str, float]], x: Spec) -> list[Spec]:
    """Named dashed lines. Of two, the names face away from each other."""
    ordered = sorted(marks, key=lambda mark: mark[1])
    sides = ["right", "left"] if len(ordered) == 2 else ["center"] * len(ordered)
    values = [{"name": name, "at": plain(at), "side": side} for (name, at), side in zip(ordered, sides, strict=True)]
    line = {"type": "rule", "color": INK, "strokeDash": [3, 3]}
    name = {"type": "text", "y": -8, "fontSize": 12, "align": {"expr": "datum.side"}}
    name["dx"] = {"expr": "datum.side == 'left' ? 3 : datum.side == 'right' ? -3 : 0"}
    layers = [{"mark": line}, {"mark": name, "encoding": {"text": {"field": "name"}}}]
    place = {"x": {**x, "field": "at"}}
    return [{"data": {"values": values}, "encoding": place, "layer": layers}] if values else []


def _stacked(parts: Sequence[float], colours: Sequence[str]) -> Iterable[Spec]:
    low = 0.0
    for part, colour in zip(parts, colours, strict=False):
        if part:
            yield {"low": plain(low), "high": plain(low + part), "colour": colour}
            low += part

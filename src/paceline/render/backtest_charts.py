"""A backtest's two charts."""

from msgspec.structs import asdict

from paceline.forecast.backtest.protocol import TIME
from paceline.forecast.backtest.results import UnitBacktest
from paceline.forecast.backtest.tracks import CANDIDATES, IN_SESSION, PRE_RUN
from paceline.forecast.curve import PERCENTS
from paceline.forecast.model import METHOD
from paceline.render.charts import COLOURS, INK, SECONDS_AXIS, Spec


def coverage_chart(result: UnitBacktest) -> Spec:
    tracks = result.splits[TIME].tracks
    scores = {f"{METHOD}, {track}": tracks[track].by_session[METHOD] for track in (IN_SESSION, PRE_RUN)}
    scores |= {method: tracks[PRE_RUN].by_session[method] for method in reversed(CANDIDATES[:-1])}
    points = []
    for method, score in scores.items():
        for percent in PERCENTS:
            low, high = score.intervals[name := f"coverage{percent}"]
            point = {"method": method, "quantile": f"P{percent}", "aim": percent / 100}
            points.append({**point, "seen": getattr(score, name), "low": low, "high": high})
    x = {
        "type": "quantitative",
        "scale": {"zero": False},
        "axis": {"format": ".0%", "tickCount": 7},
        "title": "Runs that ended in time",
    }
    colour = {"field": "quantile", "title": None}
    row = {
        "y": {"field": "method", "sort": list(scores), "title": None, "scale": {"paddingInner": 0.5}},
        "yOffset": {"field": "quantile"},
    }
    return {
        "title": {
            "text": "Did as many runs end within each quantile as it promised?",
            "subtitle": "Time split, every session equal, with 95% intervals. The dashed lines are the promises.",
        },
        "width": 480,
        "height": 220,
        "data": {"values": points},
        "layer": [
            {"mark": {"type": "rule", "strokeDash": [4, 4], "color": INK}, "encoding": {"x": {"field": "aim", **x}}},
            {"mark": "rule", "encoding": {**row, "x": {"field": "low", **x}, "x2": {"field": "high"}, "color": colour}},
            {
                "mark": {"type": "circle", "size": 60, "opacity": 1},
                "encoding": {**row, "x": {"field": "seen", **x}, "color": colour},
            },
        ],
    }


def range_chart(result: UnitBacktest) -> Spec:
    points = [
        {"cell": f"{cell.name} ({cell.runs:,})", "what": what, **{k: max(v, 1) for k, v in asdict(values).items()}}
        for cell in result.cells
        for what, values in (("forecast", cell.forecast), ("actual", cell.actual))
    ]
    x = {
        "type": "quantitative",
        "scale": {"type": "log", "nice": False, "padding": 12},
        "axis": SECONDS_AXIS,
        "title": None,
    }
    sides = ["forecast", "actual"]
    return {
        "title": {
            "text": "Forecast and actual ranges, by kind and model",
            "subtitle": "From P50 (dot) through P80 (tick) to P90. Time split, before the session; runs in brackets.",
        },
        "width": 480,
        "height": 36 * len(result.cells),
        "data": {"values": points},
        "encoding": {
            "y": {"field": "cell", "sort": None, "title": None, "scale": {"paddingInner": 0.35}},
            "yOffset": {"field": "what", "sort": sides},
            "color": {"field": "what", "title": None, "scale": {"domain": sides, "range": [COLOURS[0], INK]}},
        },
        "layer": [
            {
                "mark": {"type": "rule", "strokeWidth": 2},
                "encoding": {"x": {"field": "p50", **x}, "x2": {"field": "p90"}},
            },
            {"mark": {"type": "circle", "size": 60, "opacity": 1}, "encoding": {"x": {"field": "p50", **x}}},
            {
                "mark": {"type": "tick", "thickness": 2, "size": 9, "opacity": 1},
                "encoding": {"x": {"field": "p80", **x}},
            },
        ],
    }

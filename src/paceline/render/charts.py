"""Charts as Vega-Lite specifications in plain dicts, drawn offline in one style."""

from typing import Any

Spec = dict[str, Any]

INK, FAINT = "#1f2933", "#e4e7eb"
COLOURS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#ca8a04", "#db2777", "#0891b2", "#6b7280")
_STYLE = {
    "background": "white",
    "font": "Helvetica, Arial, sans-serif",
    "padding": 12,
    "view": {"stroke": None},
    "range": {"category": COLOURS},
    "mark": {"color": COLOURS[0]},
    "title": {"anchor": "start", "fontSize": 14, "color": INK, "offset": 12, "subtitleFontSize": 12},
    "axis": {"gridColor": FAINT, "labelFontSize": 11, "labelLimit": 260, "titleFontWeight": "normal"},
    "legend": {"orient": "bottom", "labelFontSize": 11, "labelLimit": 260},
}
ROUND_SECONDS = [1, 3, 10, 30, 60, 120, 300, 600, 1200, 3600, 7200, 21_600, 86_400]
SECONDS_LABEL = (
    "datum.value < 60 ? datum.value + ' s' : datum.value < 3600 ? datum.value / 60 + ' min' : datum.value / 3600 + ' h'"
)
SECONDS_AXIS = {"values": ROUND_SECONDS, "labelExpr": SECONDS_LABEL}
"""For seconds on a logarithmic scale."""


def svg(spec: Spec) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg({"config": _STYLE, **spec}, allowed_base_urls=[])

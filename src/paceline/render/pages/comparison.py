"""A comparison as a page, with the frontier on every axis and at every percentile."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from paceline.metrics.benchmarks.comparison import Comparison
from paceline.metrics.benchmarks.pareto import AXES
from paceline.metrics.request_metrics import STATS
from paceline.render import comparison as text
from paceline.render.pages.document import document
from paceline.render.pages.markup import Html, aside, chart, choice, heading, notes, section, table
from paceline.render.pages.pareto import pareto_chart
from paceline.render.pages.plots import COLOURS, MUTED
from paceline.render.pages.requests import SHORT_TITLES
from paceline.render.terminal import counted

MOST_VIEWED_POINTS = 12_000
"""Points times views. Past this the page keeps to the chosen axis."""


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
    caption = f"{text.headline(result)[0]} {title.replace('(*)', '(solid; * in the table)')}."
    caption += " Whiskers are the intervals." * any(point.x_interval or point.throughput_interval for point in drawn)
    caption += " Dashed lines are each configuration's own frontier." * (len(legend) > 1)
    if missing := len(result.points) - len(drawn):
        caption += f" Not drawn: {counted(missing, 'point')} with no such figure, or left off (! in the table)."
    return chart(pareto_chart(result, drawn, colours), caption, rows, left, legend)

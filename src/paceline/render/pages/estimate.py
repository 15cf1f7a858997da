"""A forecast as a page."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from paceline.forecast.curve import Range
from paceline.forecast.estimate import Estimate, TaskEstimate
from paceline.render.estimate import basis, critical_chain, summary_rows
from paceline.render.pages import axes
from paceline.render.pages.document import document
from paceline.render.pages.markup import Html, Tile, aside, chart, facts, heading, notes, section, tiles
from paceline.render.pages.plots import COLOURS, MUTED, Span, spans, tip
from paceline.render.ranges import chance_text, range_text, rough
from paceline.render.terminal import count, counted

MOST_DRAWN = 30
_PATHS = {"On the critical path": COLOURS[1], "Other tasks": COLOURS[0]}


def estimate_page(estimate: Estimate) -> str:
    left = [task for task in estimate.tasks if task.status != "done"]
    if not left:
        return document("Forecast", heading("Forecast", "Every task is done."))
    summary = dict(summary_rows(estimate, left))
    more = " more" * ("Time left" in summary)
    answer = f"About {rough(estimate.p50)}{more}, and four times in five within {rough(estimate.p80)}"
    warnings = [f"Warning: {warning}" for warning in estimate.warnings]
    return document(
        f"Forecast for {summary['For']}",
        heading("Forecast", answer, summary["For"]),
        tiles(_tiles(estimate)),
        section("Timeline", *_timeline(estimate, left)) if len(left) > 1 else "",
        section("In all", _totals(estimate, len(left) > 1), facts(row for row in summary.items() if row[0] != "For")),
        notes([*basis(estimate).splitlines(), *warnings], estimate.skipped, estimate.skipped_first_at),
    )


def _tiles(estimate: Estimate) -> Iterator[Tile]:
    yield Tile("P50", rough(estimate.p50), "as likely sooner as later")
    yield Tile("P80", rough(estimate.p80), "later one time in five")
    yield Tile("P90", rough(estimate.p90), "later one time in ten")
    if deadline := estimate.deadline:
        yield Tile("Deadline", chance_text(deadline.chance), f"chance of finishing within {rough(deadline.seconds)}")


def _totals(estimate: Estimate, several: bool) -> Html:
    ranges = {counted(estimate.agent_cap, "agent") if several else "The task": _total(estimate)}
    if several:
        ranges[counted(estimate.agent_cap + 1, "agent")] = estimate.one_more_agent
    drawn = [
        Span(name, 0, total, colour, tip(name, range_text(total)))
        for (name, total), colour in zip(ranges.items(), (COLOURS[0], MUTED), strict=False)
    ]
    rows = [["", "P50", "P80", "P90"], *([name, *map(rough, astuple(total))] for name, total in ranges.items())]
    spec = spans(drawn, axes.clock(_reach(estimate)), _deadline(estimate))
    return chart(spec, "Solid to P50, then fading through P80 to P90.", rows)


def _timeline(estimate: Estimate, left: Sequence[TaskEstimate]) -> tuple[Html, Html]:
    critical = set(estimate.critical_path)
    ordered = sorted(left, key=lambda task: (task.start.p50, task.finish.p50))
    on, off = ([task for task in ordered if (task.id in critical) == wanted] for wanted in (True, False))
    on = _spaced(on, max(MOST_DRAWN // 2, MOST_DRAWN - len(off)))
    chosen = {task.id for task in (*on, *_spaced(off, MOST_DRAWN - len(on)))}
    colours = list(_PATHS.values())
    drawn = [
        Span(_name(task), task.start.p50, task.finish, colours[task.id not in critical], _task_tip(task))
        for task in ordered
        if task.id in chosen
    ]
    caption = "Each task from its median start: solid to the P50 of its finish, then fading through P80 to P90."
    if len(drawn) < len(left):
        caption += f" {len(drawn)} of {len(left):,} tasks are drawn, evenly spread; the table has all."
    headings = ["Task", "Work", "Takes P50", "P80", "P90", "Starts P50", "Ends P50", "P80", "P90", "Critical", "Runs"]
    rows = [
        [
            *(_name(task), task.description),
            *map(rough, (task.p50, task.p80, task.p90, task.start.p50, *astuple(task.finish))),
            *(f"{task.criticality:.0%}", count(task.n + task.n_prior)),
        ]
        for task in ordered
    ]
    spec = spans(drawn, axes.clock(_reach(estimate), "From now"), _deadline(estimate))
    path = aside(f"Critical path: {' → '.join(critical_chain(estimate))}")
    return chart(spec, caption, [headings, *rows], 2, _PATHS if off else {}), path


def _spaced(tasks: list[TaskEstimate], most: int) -> list[TaskEstimate]:
    """The first, the last, and others at even steps between."""
    return tasks if len(tasks) <= most else [tasks[at * (len(tasks) - 1) // max(most - 1, 1)] for at in range(most)]


def _task_tip(task: TaskEstimate) -> str:
    takes = f"{'Left' if task.status == 'running' else 'Takes'}: {range_text(Range(task.p50, task.p80, task.p90))}"
    after = f"After: {', '.join(task.depends_on[:20])}" if task.depends_on else ""
    critical = f"On the longest chain {task.criticality:.0%} of the time"
    return tip(task.id, task.description, takes, f"Ends: {range_text(task.finish)}", after, critical)


def _name(task: TaskEstimate) -> str:
    return task.id + " (running)" * (task.status == "running")


def _total(estimate: Estimate) -> Range:
    return Range(estimate.p50, estimate.p80, estimate.p90)


def _deadline(estimate: Estimate) -> list[tuple[str, float]]:
    """A far one would squeeze the plan into a corner."""
    near = estimate.deadline and estimate.deadline.seconds <= 2 * estimate.p90
    return [("Deadline", estimate.deadline.seconds)] if estimate.deadline and near else []


def _reach(estimate: Estimate) -> float:
    return max([estimate.p90, *(seconds for _, seconds in _deadline(estimate))])

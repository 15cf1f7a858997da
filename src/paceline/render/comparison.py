"""A comparison as terminal text or as Markdown, from the same sections."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from paceline.metrics.benchmarks.comparison import Comparison
from paceline.metrics.benchmarks.noise import Change
from paceline.metrics.benchmarks.points import Point
from paceline.metrics.request_metrics import LATENCIES
from paceline.render.latency import latency_figure
from paceline.render.remarks import merged, remarks, short, wrapped
from paceline.render.terminal import ABSENT, count, figure, paragraphs, percent, shown, skipped_block, table

_SHORT_TITLES = {"e2e_norm_intvty": "E2E-norm.", "intvty": "intvty", "e2el": "E2EL", "ttft": "TTFT"}
_CURVES = {"cubic": "a monotone cubic", "linear": "straight lines"}
_MAX_NAME = 24
_READINGS_A_TABLE = 5


class Section(NamedTuple):
    """Plain text, not yet made safe for either output. The first row is the heading."""

    title: str
    rows: Sequence[Sequence[str]] = ()
    left: int = 1


def comparison_text(result: Comparison) -> str:
    blocks = ["\n".join(map(wrapped, headline(result)))]
    for title, rows, left in sections(result):
        fitted = [[*(short(cell, _MAX_NAME) for cell in row[:left]), *row[left:]] for row in rows]
        blocks.append("\n".join(filter(None, [wrapped(title), table(fitted, left)])))
    return paragraphs(*blocks, remarks(notes(result)), skipped_block(result.skipped, result.skipped_first_at))


def comparison_markdown(result: Comparison) -> str:
    answer, *rest = map(_escaped, headline(result))
    blocks = [f"**{answer}**", *rest]
    for title, rows, left in sections(result):
        lines = [f"| {' | '.join(map(_escaped, row))} |" for row in rows]
        rule = [f"|{':--|' * left}{'--:|' * (len(rows[0]) - left)}"] if rows else []
        blocks += [_escaped(title), "\n".join([*lines[:1], *rule, *lines[1:]])]
    passed = [f"Skipped: {number:,} x {reason}." for reason, number in result.skipped.items()]
    return paragraphs(*blocks, "\n".join(f"- {_escaped(note)}" for note in [*notes(result), *passed]))


def sections(result: Comparison) -> Iterator[Section]:
    yield points_section(result)
    yield from _readings(result)
    if result.differences:
        yield _differences(result)


def notes(result: Comparison) -> list[str]:
    def own(point: Point) -> list[str]:
        reason = point.left_off or (None if point.x else f"it has no {_stat(result)} of {result.axis}")
        return [*([f"Off the frontier: {reason}."] if reason else []), *point.notes]

    return [*result.notes, *merged({point.name: own(point) for point in result.points})]


def headline(result: Comparison) -> list[str]:
    by_name = {point.name: point for point in result.points}
    winners = [by_name[name] for name in result.frontier]
    scope = f"{result.throughput.capitalize()} tokens/s per GPU against {axis_title(result)}; {result.policy} policy."
    subject = ", ".join([*result.models, *result.datasets])
    if not winners:
        answer = "No point is on the frontier."
    else:
        busiest = max(winners, key=lambda point: point.throughput_per_gpu or 0)
        quickest = winners[-1 if LATENCIES[result.axis].inverted else 0]
        most, best = f"{figure(busiest.throughput_per_gpu)} tokens/s per GPU", _x_with_unit(result, quickest.x)
        if len(result.points) == 1:
            answer = f"{busiest.name} is the only point: {most} at {best}."
        elif busiest is quickest:
            answer = f"{busiest.name} wins on both counts: {most} at {best}."
        else:
            answer = f"Most throughput: {busiest.name}, {most}. Fastest: {quickest.name}, {best}."
    return [answer, scope, *filter(None, [subject])]


def axis_title(result: Comparison) -> str:
    title = LATENCIES[result.axis].title
    return f"{_stat(result)} {title if title.startswith('E2E') else title.lower()}"


def points_section(result: Comparison) -> Section:
    sign = -1 if LATENCIES[result.axis].inverted else 1
    points = sorted(result.points, key=lambda point: (not point.on_frontier, not point.x, sign * (point.x or 0)))
    columns = {
        "Point": [f"{'*' if p.on_frontier else '!' if p.left_off else ' '} {p.name}" for p in points],
        "Configuration": [p.group if len(result.groups) > 1 else ABSENT for p in points],
        "conc.": [count(p.concurrency) for p in points],
        "GPUs": [count(p.gpus) for p in points],
        _x_heading(result): [latency_figure(result.axis, p.x) + _margin(p.x, p.x_interval) for p in points],
        "tok/s/GPU": [
            figure(p.throughput_per_gpu) + _margin(p.throughput_per_gpu, p.throughput_interval) for p in points
        ],
        "failed": [percent(p.failed / (p.failed + (p.requests or 0))) if p.failed else ABSENT for p in points],
    }
    kept = {heading: cells for heading, cells in columns.items() if set(cells) != {ABSENT}}
    over = dict.fromkeys(p.interval_over or "" for p in points if p.x_interval or p.throughput_interval)
    title = f"{len(result.frontier):,} of {len(points):,} on the frontier (*)"
    title += f"; ± is the wider side of a 95% interval over {' or '.join(over)}" if over else ""
    return Section(title, [list(kept), *zip(*kept.values(), strict=True)], 1 + ("Configuration" in kept))


def _margin(value: float | None, interval: tuple[float, float] | None) -> str:
    return f" ±{_hundredths(interval[1] / value - 1).removeprefix('+')}%" if value and interval else ""


def _hundredths(share: float) -> str:
    return f"{share * 100:+.0f}" if share < 9.995 else ">999"


def _readings(result: Comparison) -> Iterator[Section]:
    values = {(r.group, r.at): getattr(r, result.curve) for r in result.equal_interactivity}
    places = list(dict.fromkeys(at for _, at in values))
    names = [group.name for group in result.groups]
    what = "interactivity" if LATENCIES[result.axis].inverted else "latency"
    if not places and len(names) > 1 and result.frontier:
        yield Section(f"No reading at equal {what}: no two configurations' frontiers overlap.")
    for start in range(0, len(places), _READINGS_A_TABLE):
        ats = places[start : start + _READINGS_A_TABLE]
        rows = [["Configuration", *(f"{at:g} {'tok/s' if LATENCIES[result.axis].inverted else 's'}" for at in ats)]]
        columns = [_with_lead([values[name, at] for name in names]) for at in ats]
        rows += map(list, zip(names, *columns, strict=True))
        title = f"Tokens/s per GPU at equal {what}, on {_CURVES[result.curve]} (-: outside its range)"
        yield Section("" if start else title, rows)


def _with_lead(rates: Sequence[float | None]) -> list[str]:
    """The best says how far it is ahead of the next."""
    ranked = sorted(filter(None, rates), reverse=True)
    lead = f"({ranked[0] / ranked[1] - 1:+.0%}) " if ranked[1:] else ""
    return [(lead if rate and rate == ranked[0] else "") + figure(rate) for rate in rates]


def _differences(result: Comparison) -> Section:
    rows = [[d.point, d.baseline, _change(d.x), _change(d.throughput)] for d in result.differences]
    judged = any(d.throughput.interval or (d.x and d.x.interval) for d in result.differences)
    how = (
        "with 95% intervals; noise means that the interval includes 0"
        if judged
        else "with no interval to judge noise by"
    )
    return Section(f"Differences, {how}", [["Point", "against", _x_heading(result), "tok/s/GPU"], *rows], 2)


def _change(change: Change | None) -> str:
    if change is None:
        return ABSENT
    if change.interval is None:
        return f"{change.ratio - 1:+.1%}"
    low, high = (_hundredths(end - 1) for end in change.interval)
    return f"{change.ratio - 1:+.1%} ({low}..{high}) {'real ' if change.beyond_noise else 'noise'}"


def _stat(result: Comparison) -> str:
    return result.percentile.replace("p", "P")


def _x_heading(result: Comparison) -> str:
    return f"{_stat(result)} {_SHORT_TITLES[result.axis]}" + " tok/s" * LATENCIES[result.axis].inverted


def _x_with_unit(result: Comparison, x: float | None) -> str:
    return latency_figure(result.axis, x) + " tokens/s" * LATENCIES[result.axis].inverted


def _escaped(text: str) -> str:
    """Names stay text: no markup, table cell, link or mention comes of them."""
    plain = re.sub(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shown(text).strip())
    return re.sub(r"[@#]|:(?=//)|(?<=www)\.", r"\g<0>&#8288;", plain)

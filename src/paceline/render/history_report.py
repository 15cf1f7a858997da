"""A report on histories as terminal text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from paceline.metrics.histories.history_report import Group, HistoryReport, OpenBlock, Origin
from paceline.render.cost import unpriced_block, usd
from paceline.render.limits import brief, limit_row
from paceline.render.paths import path_parts
from paceline.render.remarks import short
from paceline.render.terminal import (
    ABSENT,
    COLUMNS,
    count,
    counted,
    duration,
    figure,
    paragraphs,
    percent,
    shown,
    table,
    width_of,
)

SHORT_NAME, LONG_NAME = 20, 28
"""Names up to the first are never cut. Some figures give way to names up to the second."""
MOST_ROWS = {"harness": 5, "model": 6, "project": 6, "day": 7}
"""Of each table in the overview."""


def compact(number: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if number >= size * 0.9995:
            return figure(number / size) + letter
    return f"{number:.0f}"


def _tokens(kind: str) -> Callable[[Group], str]:
    return lambda group: compact(getattr(group.totals, kind)) if group.totals.requests else ABSENT


def _active(unit: str) -> Callable[[Group], str]:
    return lambda group: brief(group.runs[unit].active_s if group.runs[unit].count else None)


CELLS: dict[str, Callable[[Group], str]] = {
    "Cost": lambda group: usd(group.cost_usd, group.unpriced_requests),
    "Requests": lambda group: count(group.totals.requests or None),
    "Total tokens": _tokens("total_tokens"),
    "Input": _tokens("input_tokens"),
    "Cache write": _tokens("cache_write_tokens"),
    "Cache read": _tokens("cache_read_tokens"),
    "Output": _tokens("output_tokens"),
    "Cache hits": lambda group: percent(group.cache_hit_rate),
    "Turns": lambda group: count(group.runs["turn"].count or None),
    "Active time": _active("turn"),
    "Median turn": lambda group: brief(group.turn_p50_s),
    "Sub- agents": _active("subagent"),
    "Output tok/s": lambda group: figure(group.output_tokens_per_s),
}
"""By heading. The last word of a heading goes on a line of its own."""
_NOT_IN_OVERVIEW = ("Input", "Cache write", "Cache read", "Output", "Sub- agents")
_NOT_BY_SESSION = (*_NOT_IN_OVERVIEW, "Requests", "Median turn")
_FIRST_TO_GO = ("Requests", "Sub- agents", "Turns", "Total tokens")
"""Where names leave no room for every column."""


def history_text(report: HistoryReport) -> str:
    tables = _breakdown(report) if report.by else _overview(report)
    headline = f"{history_title(report)}\n{table(headline_rows(report), left=3)}"
    return paragraphs(headline, _now(report), tables, unpriced_block(report.cost))


def headline_rows(report: HistoryReport) -> list[list[str]]:
    totals, cost, turns, subagents = report.totals, report.cost, report.runs["turn"], report.runs["subagent"]
    rows = []
    if totals.requests:
        left_out = counted(cost.unpriced_requests, "unpriced request")
        yours = f" and yours for {counted(len(cost.own_prices), 'model')}" if cost.own_prices else ""
        basis = f"at API prices{yours}" + (f", without {left_out}" if cost.unpriced else "")
        hits = (
            f"; {percent(report.cache_hit_rate)} of prompt tokens read from cache" if totals.cache_read_tokens else ""
        )
        kinds = ("input", "cache_write", "cache_read", "output")
        counts = {kind.replace("_", " "): getattr(totals, f"{kind}_tokens") for kind in kinds}
        parts = ", ".join(f"{compact(number)} {kind}" for kind, number in counts.items() if number)
        rows += [
            ["Cost", usd(cost.usd, cost.unpriced_requests), "" if cost.usd is None else basis],
            ["Tokens", count(totals.total_tokens), f"in {counted(totals.requests, 'request')}{hits}"],
            ["", "", parts],
        ]
        if totals.reasoning_tokens:
            rows.append(["", "", f"{compact(totals.reasoning_tokens)} of the output was reasoning"])
    for name, runs, noun, spread in (
        ("Active time", turns, "turn", report.turn_s),
        ("Sub-agents", subagents, "run", report.subagent_s),
    ):
        if runs.count:
            usual = f"; median {duration(spread['p50'])}, P90 {duration(spread['p90'])}" if spread else ""
            rows.append([name, duration(runs.active_s), f"in {counted(runs.count, noun)}{usual}"])
    if speed := report.output_tokens_per_s:
        tail = f"median, with all waiting; the slowest tenth under {figure(speed['p90'])} tok/s"
        rows.append(["Output speed", f"{figure(speed['p50'])} tok/s", tail])
    return rows


def history_title(report: HistoryReport) -> str:
    agents = ", ".join(shown(group.key["harness"] or "unknown agent")[:20] for group in report.overview["harness"][:5])
    days = " to ".join(dict.fromkeys(moment[:10] for moment in (report.first, report.last) if moment))
    title = ", ".join(filter(None, [counted(report.sessions, "session") if report.sessions else "", days]))
    return f"{agents}: {title}"


def _now(report: HistoryReport) -> str:
    rows = [*map(limit_row, report.limits), *map(_block_row, report.open_blocks)]
    return f"Now\n{table(sorted(rows, key=lambda row: row[0]), left=3)}" if rows else ""


def _block_row(block: OpenBlock) -> list[str]:
    parts = [f"{compact(block.total_tokens)} tokens"]
    if block.cost_usd is not None:
        parts.append(usd(block.cost_usd, block.unpriced_requests))
    if block.usd_per_hour is not None:
        parts.append(f"{usd(block.usd_per_hour, block.unpriced_requests)} an hour")
    elif block.tokens_per_hour is not None:
        parts.append(f"{compact(block.tokens_per_hour)} an hour")
    parts.append(f"ends in {'' if block.reset_recorded else 'about '}{brief(block.resets_in_s)}")
    return [block.harness or "unknown agent", f"block from {block.start[11:16]}", ", ".join(parts)]


def _overview(report: HistoryReport) -> str:
    headings = [heading for heading in CELLS if heading not in _NOT_IN_OVERVIEW]
    if not report.totals.requests:
        headings = ["Sub- agents", *headings]
    rows: list[tuple[str, Group | None]] = []
    for key, most in MOST_ROWS.items():
        groups = [group for group in report.overview[key] if key != "day" or group.key[key]]
        if len(groups) < 2 and not (key == "model" and groups):
            continue
        listed = groups[-most:] if key == "day" else groups[:most]
        names = short_names(key, [group.key[key] for group in groups])
        part = f" ({'last' if key == 'day' else 'top'} {most} of {len(groups):,})" if len(groups) > most else ""
        rows += [("", None)] * bool(rows) + [(f"By {key}{part}", None)]
        rows += [(f"  {names[group.key[key]]}", group) for group in listed]
    return _grid(rows, headings) + "\n\nMore: --by day, week, month, block, session, project, model or harness"


def _breakdown(report: HistoryReport) -> str:
    """Each key but the last is a heading over the rows that share it."""
    keys = report.by
    if keys[-1] == "harness" and len(keys) > 1 and len(report.overview["harness"]) == 1:
        keys = keys[:-1]
    names = [short_names(key, [group.key[key] for group in report.groups]) for key in keys]
    if keys[-1] == "session":
        names[-1] = _with_origins(names[-1], report.session_origins)
    title = f"By {', '.join(keys)}"
    fits = len(title) <= SHORT_NAME
    rows: list[tuple[str, Group | None]] = [(title * fits, None)]
    above: list[str | None] = []
    for group in report.groups:
        values = [group.key[key] for key in keys]
        for depth, value in enumerate(values):
            if values[: depth + 1] != above[: depth + 1]:
                rows.append(("  " * (depth + 1) + names[depth][value], group if depth == len(keys) - 1 else None))
        above = values
    headings = [heading for heading in CELLS if keys[-1] != "session" or heading not in _NOT_BY_SESSION]
    return f"{title}\n" * (not fits) + _grid(rows, headings)


def _with_origins(names: dict[str | None, str], origins: Mapping[str, Origin]) -> dict[str | None, str]:
    """Nobody knows a session by its id."""
    projects = short_names("project", [origin.project for origin in origins.values()])
    return names | {
        session: "  ".join(filter(None, [names[session], origin.day, origin.project and projects[origin.project]]))
        for session, origin in origins.items()
    }


def _grid(rows: Sequence[tuple[str, Group | None]], headings: Sequence[str]) -> str:
    """The first row's name shares a line with the headings. A column with nothing in it is left out."""
    columns = {}
    for heading in headings:
        cells = [CELLS[heading](group) if group else "" for _, group in rows[1:]]
        if set(cells) - {"", "0", ABSENT}:
            columns[heading] = [*heading.rpartition(" ")[::2], *cells]
    names = ["", *(shown(name) for name, _ in rows)]

    def room() -> int:
        return COLUMNS - sum(max(map(len, cells)) + 2 for cells in columns.values())

    for heading in _FIRST_TO_GO:
        if room() < min(max(map(width_of, names)), LONG_NAME):
            columns.pop(heading, None)
    most = max(room(), SHORT_NAME)
    clipped = [short(name, most) for name in names]
    return table(list(zip(clipped, *columns.values(), strict=True)), indent="").lstrip("\n")


def short_names(key: str, values: Iterable[str | None]) -> dict[str | None, str]:
    """The shortest usual form of each value that still tells it from the others."""
    forms = {value: _forms(key, value) for value in set(values) if value}
    uses = Counter(form for own in forms.values() for form in set(own))
    names: dict[str | None, str] = {None: "unknown", "": "unknown"}
    for value, own in forms.items():
        names[value] = next((form for form in own if uses[form] == 1), value)
    return names


def _forms(key: str, value: str) -> list[str]:
    if key == "project":
        parts = path_parts(value)
        if len(parts) > 3 and parts[-3:-1] == [".claude", "worktrees"]:  # its own name is often just a number
            parts[-4:] = [f"{parts[-4]} ({parts[-1]})"]
        return [form for depth in (1, 2, 3) if (form := "/".join(parts[-depth:]))]
    if key == "model":
        return [re.sub(r"-20\d{6}$", "", value)]
    if key == "session":
        return [value[:size] for size in (8, 13, 18)] if len(value) > 20 else []
    return [value[:16].replace("T", " ")] if key == "block" else []

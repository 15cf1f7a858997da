"""What agents' work used, cost and took: in all, and by day, model, project or anything else."""

import math
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np
from msgspec import Struct

from paceline.metrics.cost import Cost, Priced, dollars, sum_of
from paceline.metrics.grouping import Groups, Work
from paceline.metrics.limits import LimitOutlook, limit_outlooks
from paceline.metrics.periods import CALENDAR, Block, block_labels, calendar_labels, local_time
from paceline.metrics.report import RunTotals
from paceline.metrics.totals import KINDS, Totals, totals_of
from paceline.records import NS_PER_S
from paceline.stats import Summary, inverted_summary, percentiles, summary
from paceline.tables import Floats, Ints, Labels, RequestTable

IN_TIME_ORDER = (*CALENDAR, "block")
KEYS = (*IN_TIME_ORDER, "session", "project", "model", "harness")
OVERVIEW = ("harness", "model", "project", "day")
UNITS = ("turn", "subagent")


class Group(Struct):
    """The requests and runs that share a key. A run is dated by its start."""

    key: dict[str, str | None]
    totals: Totals
    cache_hit_rate: float | None
    cost_usd: float | None
    """Of the priced requests; `None` if there is none."""
    unpriced_requests: int
    runs: dict[str, RunTotals]
    turn_p50_s: float | None
    turn_p90_s: float | None
    output_tokens_per_s: float | None
    """That of the median request."""


class OpenBlock(Struct):
    """A five-hour window that has not ended."""

    harness: str | None
    start: str
    resets_in_s: float
    reset_recorded: bool
    total_tokens: int
    cost_usd: float | None
    unpriced_requests: int
    tokens_per_hour: float | None
    usd_per_hour: float | None


class HistoryReport(Struct):
    totals: Totals
    runs: dict[str, RunTotals]
    cost: Cost
    cache_hit_rate: float | None
    """Cache reads over all prompt tokens."""
    turn_s: Summary
    subagent_s: Summary
    output_tokens_per_s: Summary
    """From the event that a request answered to its last output, so with queueing and reading the prompt."""
    sessions: int
    first: str | None
    last: str | None
    by: list[str]
    groups: list[Group]
    overview: dict[str, list[Group]]
    """By each of harness, model, project and day, whatever `by` is."""
    open_blocks: list[OpenBlock]
    limits: list[LimitOutlook]


def history_report(
    work: Work, priced: Priced, blocks: Sequence[Block], by: Sequence[str], zone: tzinfo | None, now_ns: int
) -> HistoryReport:
    figures = _Figures(work, priced.request_usd)

    def column(key: str) -> Labels:
        if key == "block":
            return block_labels(work.times, work.labels("harness"), blocks, zone)
        return calendar_labels(work.times, key, zone) if key in CALENDAR else work.labels(key)

    def grouped(*keys: str) -> list[Group]:
        groups = Groups([column(key) for key in keys])
        rows = zip(groups.keys, groups.members(), strict=True)
        return _ordered([figures.group(dict(zip(keys, key, strict=True)), members) for key, members in rows], keys)

    keys = [*by, "harness"] if "block" in by and "harness" not in by else list(by)
    whole = figures.group({}, np.arange(len(work.times)))
    known, sessions = work.times[work.times >= 0], work.labels("session")
    return HistoryReport(
        totals=whole.totals,
        runs=whole.runs,
        cost=priced.total,
        cache_hit_rate=whole.cache_hit_rate,
        turn_s=summary(figures.active_s[figures.is_turn & figures.ended]),
        subagent_s=summary(figures.active_s[~figures.is_turn & figures.ended]),
        output_tokens_per_s=inverted_summary(figures.seconds_per_token[figures.seconds_per_token > 0]),
        sessions=sum(sessions.names[code] is not None for code in np.flatnonzero(np.bincount(sessions.codes)).tolist()),
        first=local_time(int(known.min()), zone) if len(known) else None,
        last=local_time(int(known.max()), zone) if len(known) else None,
        by=keys,
        groups=grouped(*keys) if keys else [],
        overview={key: grouped(key) for key in OVERVIEW},
        open_blocks=[
            opened
            for block in blocks
            if block.start_ns <= now_ns < block.end_ns and (opened := _open_block(work, figures, block, zone, now_ns))
        ],
        limits=limit_outlooks(work.limits, now_ns),
    )


class _Figures:
    """The columns that a group's figures come from."""

    def __init__(self, work: Work, request_usd: Floats) -> None:
        requests = work.requests
        self.counts = RequestTable(len(requests), {kind: requests.ints(kind) for kind in KINDS})
        self.request_usd = request_usd
        output = sum_of(requests, "output_tokens")
        self.seconds_per_token = requests.floats("latency_s") / np.where(output > 0, output, np.nan)
        self.active_s = work.runs.floats("active_s")
        self.is_turn = work.runs.labels("unit").among("turn")
        self.ended = ~work.runs.labels("outcome").among("running")

    def group(self, key: dict[str, str | None], rows: Ints) -> Group:
        """`rows` rise, so that the requests come first."""
        split = int(rows.searchsorted(len(self.counts)))
        requests, runs = rows[:split], rows[split:] - len(self.counts)
        totals = totals_of(self.counts.take(requests))
        prompt = totals.total_tokens - totals.output_tokens
        usd, paces = self.request_usd[requests], self.seconds_per_token[requests]
        usd, paces = usd[~np.isnan(usd)], paces[paces > 0]
        turns, subagents = runs[self.is_turn[runs]], runs[~self.is_turn[runs]]
        ended_s = self.active_s[turns[self.ended[turns]]]
        turn_p50_s, turn_p90_s = percentiles(ended_s, (50, 90)).tolist() if len(ended_s) else (None, None)
        return Group(
            key=key,
            totals=totals,
            cache_hit_rate=totals.cache_read_tokens / prompt if prompt else None,
            cost_usd=dollars(usd),
            unpriced_requests=len(requests) - len(usd),
            runs={
                unit: RunTotals(len(own), math.fsum(self.active_s[own].tolist()))
                for unit, own in zip(UNITS, (turns, subagents), strict=True)
            },
            turn_p50_s=turn_p50_s,
            turn_p90_s=turn_p90_s,
            output_tokens_per_s=1 / percentiles(paces, (50,)).item() if len(paces) else None,
        )


def _ordered(groups: list[Group], keys: Sequence[str]) -> list[Group]:
    """Times from the earliest; anything else from the most costly, then the most tokens."""
    weights: dict[tuple[str | None, ...], tuple[float, int]] = {}
    paths = [[tuple(group.key.values())[: depth + 1] for depth in range(len(keys))] for group in groups]
    for group, prefixes in zip(groups, paths, strict=True):
        for prefix in prefixes:
            usd, tokens = weights.get(prefix, (0.0, 0))
            weights[prefix] = (usd - (group.cost_usd or 0), tokens - group.totals.total_tokens)

    def rank(index: int) -> list[tuple[float, int, str]]:
        return [
            (*((0.0, 0) if key in IN_TIME_ORDER else weights[prefix]), prefix[-1] or "")
            for key, prefix in zip(keys, paths[index], strict=True)
        ]

    return [groups[index] for index in sorted(range(len(groups)), key=rank)]


def _open_block(work: Work, figures: _Figures, block: Block, zone: tzinfo | None, now_ns: int) -> OpenBlock | None:
    inside = work.labels("harness").among(block.harness) & (work.times >= block.start_ns) & (work.times < block.end_ns)
    used = figures.group({}, np.flatnonzero(inside))
    if not used.totals.requests:
        return None
    hours = (now_ns - int(work.times[inside].min())) / NS_PER_S / 3600
    steady = hours >= 5 / 60
    return OpenBlock(
        harness=block.harness,
        start=local_time(block.start_ns, zone),
        resets_in_s=(block.end_ns - now_ns) / NS_PER_S,
        reset_recorded=block.recorded,
        total_tokens=used.totals.total_tokens,
        cost_usd=used.cost_usd,
        unpriced_requests=used.unpriced_requests,
        tokens_per_hour=used.totals.total_tokens / hours if steady else None,
        usd_per_hour=used.cost_usd / hours if steady and used.cost_usd is not None else None,
    )

"""What agents' work used, cost and took: in all, and by day, model, project or anything else."""

from collections.abc import Sequence
from datetime import tzinfo

import numpy as np
from msgspec import Struct

from paceline.metrics.cost import Cost, Priced, nanodollars
from paceline.metrics.grouping import Groups, Numbers, Work
from paceline.metrics.histories.limits import LimitOutlook, limit_outlooks
from paceline.metrics.histories.periods import CALENDAR, Block, block_labels, calendar_labels, local_time
from paceline.metrics.report import RunTotals
from paceline.metrics.totals import KINDS, Totals, without_usage
from paceline.records import NS_PER_S
from paceline.stats import Summary, grouped_percentiles, inverted_summary, summary
from paceline.tables import Floats, Ints, Labels, Mask

IN_TIME_ORDER = (*CALENDAR, "block")
KEYS = (*IN_TIME_ORDER, "session", "project", "model", "harness")
OVERVIEW = ("harness", "model", "project", "day")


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


class Origin(Struct):
    """When and where a session began."""

    day: str | None
    project: str | None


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
    session_origins: dict[str, Origin]
    """Only when grouped by session."""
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
        return _ordered(
            figures.groups([dict(zip(keys, key, strict=True)) for key in groups.keys], groups.numbers), keys
        )

    keys = [*by, "harness"] if "block" in by and "harness" not in by else list(by)
    [whole] = figures.groups([{}], np.zeros(len(work.times), np.uint16))
    known, sessions = work.times[work.times >= 0], work.labels("session")
    return HistoryReport(
        totals=whole.totals,
        runs=whole.runs,
        cost=priced.total,
        cache_hit_rate=whole.cache_hit_rate,
        turn_s=summary(figures.active_s[figures.is_turn & figures.ended]),
        subagent_s=summary(figures.active_s[~figures.is_turn & figures.ended]),
        output_tokens_per_s=inverted_summary(figures.seconds_per_token),
        sessions=sum(sessions.names[code] is not None for code in np.flatnonzero(np.bincount(sessions.codes)).tolist()),
        first=local_time(int(known.min()), zone) if len(known) else None,
        last=local_time(int(known.max()), zone) if len(known) else None,
        by=keys,
        groups=grouped(*keys) if keys else [],
        session_origins=_origins(work, column("day")) if "session" in keys else {},
        overview={key: grouped(key) for key in OVERVIEW},
        open_blocks=[
            opened
            for block in blocks
            if block.start_ns <= now_ns < block.end_ns and (opened := _open_block(work, figures, block, zone, now_ns))
        ],
        limits=limit_outlooks(work.limits, now_ns),
    )


class _Figures:
    """The columns that groups' figures come from. Sums are of whole numbers, so that no order changes them."""

    def __init__(self, work: Work, request_usd: Floats) -> None:
        requests = work.requests
        self.counts = [np.maximum(requests.ints(kind), 0) for kind in KINDS]
        self.counts.append(without_usage(requests).astype(np.int64))
        self.is_priced = ~np.isnan(request_usd)
        self.nanodollars = nanodollars(np.where(self.is_priced, request_usd, 0))
        output = requests.ints("output_tokens")
        paces = requests.floats("latency_s") / np.where(output > 0, output, np.nan)
        self.timed = np.flatnonzero(paces > 0)
        self.timed = self.timed[np.argsort(paces[self.timed])]
        self.seconds_per_token = paces[self.timed]
        self.active_s = work.runs.floats("active_s")
        self.is_turn = work.runs.labels("unit").among("turn")
        self.ended = ~work.runs.labels("outcome").among("running")

    def groups(self, keys: Sequence[dict[str, str | None]], numbers: Numbers) -> list[Group]:
        """`numbers` gives each row's place in `keys`."""
        size = len(keys)
        of_requests, of_runs = np.split(numbers, [len(self.is_priced)])
        places = of_requests.astype(np.intp)
        requests = np.bincount(places, minlength=size).tolist()
        totals = [
            Totals(count, fresh, read, written, output, reasoning, fresh + read + written + output, unknown)
            for count, fresh, read, written, output, reasoning, unknown in zip(
                requests, *(_sums(counts, places, size) for counts in self.counts), strict=True
            )
        ]
        priced = np.bincount(places[self.is_priced], minlength=size).tolist()
        usd = (np.bincount(places, self.nanodollars, size) / 1e9).tolist()
        turns, subagents = (self._runs(of_runs, chosen, size) for chosen in (self.is_turn, ~self.is_turn))
        ended = self.is_turn & self.ended
        turn_s = grouped_percentiles(self.active_s[ended], of_runs[ended], size, (50, 90))
        rates = 1 / grouped_percentiles(self.seconds_per_token, of_requests[self.timed], size, (50,))
        spreads = np.hstack([turn_s, rates])
        spreads = np.where(np.isnan(spreads), np.array(None), spreads).tolist()
        return [
            Group(
                keys[i],
                own,
                own.cache_read_tokens / prompt if (prompt := own.total_tokens - own.output_tokens) else None,
                usd[i] if priced[i] else None,
                own.requests - priced[i],
                {"turn": turns[i], "subagent": subagents[i]},
                *spreads[i],
            )
            for i, own in enumerate(totals)
        ]

    def _runs(self, numbers: Numbers, chosen: Mask, size: int) -> list[RunTotals]:
        seconds = np.bincount(numbers[chosen], np.rint(self.active_s[chosen] * 1e6), size) / 1e6
        return list(map(RunTotals, np.bincount(numbers[chosen], minlength=size).tolist(), seconds.tolist()))


def _origins(work: Work, days: Labels) -> dict[str, Origin]:
    columns = work.labels("session"), days, work.labels("project")
    in_order = np.argsort(work.times.astype(np.uint64), kind="stable")  # an unknown time, -1, becomes the last
    firsts = in_order[np.unique(columns[0].codes[in_order], return_index=True)[1]]
    rows = zip(*(Labels(codes[firsts], names).tolist() for codes, names in columns), strict=True)
    return {session: Origin(day, project) for session, day, project in rows if session}


def _sums(counts: Ints, places: Ints, size: int) -> list[int]:
    """Exact: Python's integers take over where 64 bits could overflow."""
    sums = np.zeros(size, np.int64 if int(counts.max(initial=0)) * len(counts) < 2**63 else object)
    np.add.at(sums, places, counts.astype(sums.dtype, copy=False))
    return list(sums.tolist())


def _ordered(groups: list[Group], keys: Sequence[str]) -> list[Group]:
    """Times from the earliest; anything else from the most costly, then by tokens, then by time taken."""
    values = [tuple(value or "" for value in group.key.values()) for group in groups]
    weights = [[group.cost_usd or 0 for group in groups], [float(group.totals.total_tokens) for group in groups]]
    weights.append([max(runs.active_s for runs in group.runs.values()) for group in groups])
    ranks = []
    for depth, key in enumerate(keys, 1):
        places = {prefix: place for place, prefix in enumerate(sorted({own[:depth] for own in values}))}
        prefixes = np.array([places[own[:depth]] for own in values])
        ranks += [] if key in IN_TIME_ORDER else [-np.bincount(prefixes, own).round(9)[prefixes] for own in weights]
        ranks.append(prefixes)
    return [groups[index] for index in np.lexsort(ranks[::-1]).tolist()]


def _open_block(work: Work, figures: _Figures, block: Block, zone: tzinfo | None, now_ns: int) -> OpenBlock | None:
    inside = work.labels("harness").among(block.harness) & (work.times >= block.first_ns) & (work.times < block.end_ns)
    _, used = figures.groups([{}, {}], inside.astype(np.uint16))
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

"""What `whatif` answers: a user's turns as they were, and at each benchmarked endpoint's speed."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from paceline import stats
from paceline.forecast.whatif_speed import QUEUE, Speed
from paceline.forecast.whatif_turns import Work
from paceline.tables import Floats

RANGE_PERCENT = 90
MARGIN = 1.1
"""A length within this factor of the benchmark's counts as covered."""


class Range(Struct):
    estimate: float
    low: float
    high: float


class Recorded(Struct):
    """The work as it was. A turn's time includes its waits for sub-agents, which are not added again."""

    turns: int
    requests: int
    estimated_requests: int
    """Of those, the ones with no final output count, whose length comes from their time."""
    untimed_requests: int
    """More requests of these turns. The history does not show their time, so it stays among the tool time."""
    weeks: float
    turn_p50_s: float
    turn_p80_s: float
    weekly_s: float
    weekly_model_s: float
    """What would be saved if every request took no time. The rest is tool time."""
    cached_share: float
    """Of prompt tokens."""


class Retimed(Struct):
    turn_p50_s: Range
    turn_p80_s: Range
    weekly_s: Range
    weekly_change_s: Range
    change: Range
    """Of the total, as a fraction: -0.2 is a fifth less."""
    weekly_queue_s: float
    """The part of `weekly_s` that queueing adds."""
    request_service_s: float
    request_queue_s: float
    """With `request_service_s`, the mean time of the user's requests there."""
    outside_share: float
    """Of requests, those beyond what the benchmark covered in any way."""
    outside: dict[str, float]
    """The same by cause: `prompt`, `output`, `cached` and `load`."""


class Endpoint(Struct):
    name: str
    concurrency: int | None
    requests: int
    throughput_tps: float | None
    throughput_per_gpu_tps: float | None
    retimed: Retimed
    barred: str | None
    """Why it cannot be the choice."""
    notes: list[str]


class Choice(Struct):
    max_p80_s: float
    name: str | None
    """`None` if no endpoint keeps within the limit."""
    per_gpu: bool
    """Whether throughput was compared per GPU, as it is when every run's count is known."""


class WhatIf(Struct):
    recorded: Recorded
    endpoints: list[Endpoint]
    choice: Choice | None
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def recorded(work: Work) -> Recorded:
    p50, p80, weekly = _figures(work, work.turn_s)
    tools = _figures(work, work.changed(-work.by_strand(work.request_s)))[2]
    cached = float(work.demand.cached.sum() / max(work.demand.prompt.sum(), 1))
    counts = len(work.turn_s), len(work.request_s), work.estimated, work.untimed
    return Recorded(*counts, work.weeks, p50, p80, weekly, weekly - tools, cached)


def retimed(work: Work, speed: Speed) -> Retimed:
    """Each session takes the place of one of the benchmark's clients, and meets the load of the others."""
    demand = speed.under_load(work.demand)
    terms = np.array([work.by_strand(column) for column in speed.terms(demand)])
    old = work.by_strand(work.request_s)

    def figures(seconds: Floats) -> list[float]:
        return _figures(work, work.changed(np.einsum("t,ts->s", seconds, terms) - old))

    best, draws = figures(speed.seconds), np.array([figures(seconds) for seconds in speed.draws])
    p50, p80, weekly = (_range(estimate, column) for estimate, column in zip(best, draws.T, strict=True))
    service = speed.seconds.copy()
    service[QUEUE] = 0
    before = _figures(work, work.turn_s)[2]
    means = terms.sum(axis=1) / len(work.request_s)
    outside = {
        name: (getattr(demand, name) < least / MARGIN) | (getattr(demand, name) > most * MARGIN)
        for name, (least, most) in zip(("prompt", "cached", "output"), speed.covered, strict=False)
    }
    outside["cached"] |= demand.prompt - demand.cached > speed.most_fresh * MARGIN
    outside["cached"] &= speed.knows_cache
    outside["load"] = demand.ahead > speed.covered.ahead[1] * MARGIN + 0.5
    return Retimed(
        turn_p50_s=p50,
        turn_p80_s=p80,
        weekly_s=weekly,
        weekly_change_s=Range(weekly.estimate - before, weekly.low - before, weekly.high - before),
        change=Range(weekly.estimate / before - 1, weekly.low / before - 1, weekly.high / before - 1),
        weekly_queue_s=weekly.estimate - figures(service)[2],
        request_service_s=float(service @ means),
        request_queue_s=float(speed.seconds[QUEUE] @ means[QUEUE]),
        outside_share=float(np.any(list(outside.values()), axis=0).mean()),
        outside={name: float(rows.mean()) for name, rows in outside.items()},
    )


def compares_per_gpu(endpoints: Sequence[Endpoint]) -> bool:
    return {endpoint.throughput_per_gpu_tps is None for endpoint in endpoints if not endpoint.barred} == {False}


def choose(endpoints: Sequence[Endpoint], max_p80_s: float) -> Choice:
    """The highest throughput among those whose estimated P80 turn keeps within the limit."""
    open_to = [endpoint for endpoint in endpoints if not endpoint.barred]
    per_gpu = compares_per_gpu(endpoints)
    best = max(
        (endpoint for endpoint in open_to if endpoint.retimed.turn_p80_s.estimate <= max_p80_s),
        key=lambda endpoint: (endpoint.throughput_per_gpu_tps if per_gpu else endpoint.throughput_tps) or 0,
        default=None,
    )
    return Choice(max_p80_s, best.name if best else None, per_gpu)


def _figures(work: Work, turn_s: Floats) -> list[float]:
    return [*stats.percentiles(turn_s, (50, 80)).tolist(), float(turn_s.sum()) / work.weeks]


def _range(estimate: float, draws: Floats) -> Range:
    low, high = stats.interval(draws, RANGE_PERCENT)
    return Range(estimate, min(low, estimate), max(high, estimate))

"""An endpoint's mean time for a request of given lengths, fitted to a benchmark.

Time to first token = a + b x fresh tokens + c x cached tokens + queueing, and each further token
takes d + e x prompt tokens. The fits are of means, by least squares, so that their totals add up.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from paceline import stats
from paceline.benchmark import failed, measured, prompt_tokens
from paceline.records import NS_PER_S
from paceline.tables import Floats, Mask, RequestTable

DRAWS = 200
BLOCKS = 40
"""The bootstrap draws stretches of the run, since neighbours share a queue."""
LEAST_SPREAD = 1.25
"""Lengths that differ by less than this factor give no slope."""

TERMS = ("request", "fresh", "cached", "ahead", "token", "token_by_prompt", "beyond", "token_by_beyond")
"""What a request's time is linear in. `beyond` is the part of its prompt past the benchmark's longest."""
AHEAD = TERMS.index("ahead")


class Demand(NamedTuple):
    """What requests ask of an endpoint."""

    prompt: Floats
    cached: Floats
    output: Floats
    ahead: Floats
    """How many others were in flight when it began."""

    def take(self, rows: Mask) -> "Demand":
        return Demand(*(column[rows] for column in self))


class Observed(NamedTuple):
    """A benchmark's measured requests, by start."""

    demand: Demand
    ttft_s: Floats
    decode_s: Floats
    backlog_s: Floats
    """How long the requests before it went on holding the server."""
    others_ahead: Floats
    """The part of `demand.ahead` that is not its own agent's."""

    def take(self, rows: Mask) -> "Observed":
        return Observed(self.demand.take(rows), *(column[rows] for column in self[1:]))


class Speed(NamedTuple):
    seconds: Floats
    """For each of `TERMS`."""
    draws: Floats
    """The same for each bootstrap draw."""
    covered: Demand
    """The least and the most of each."""
    others_ahead: float
    """The load that the benchmark's other users put on it."""

    @property
    def knows_cache(self) -> bool:
        return bool(self.covered.cached[1] > 0)

    def terms(self, demand: Demand) -> list[Floats]:
        """A column for each of `TERMS`. Where the benchmark shows no cache use, all of a prompt is fresh."""
        cached = demand.cached * self.knows_cache
        tokens = np.maximum(demand.output - 1, 0)
        beyond = np.maximum(demand.prompt - self.covered.prompt[1], 0)
        first_token = [np.ones(len(tokens)), demand.prompt - cached, cached, demand.ahead]
        return [*first_token, tokens, tokens * demand.prompt, beyond, tokens * beyond]

    def time_s(self, demand: Demand) -> Floats:
        return self.seconds @ np.array(self.terms(demand))


def demand_of(requests: RequestTable, ahead: Floats) -> Demand:
    cached = np.maximum(requests.ints("cache_read_tokens"), 0)
    prompt = prompt_tokens(requests).astype(np.float64)
    return Demand(prompt, np.minimum(cached, prompt), requests.ints("output_tokens").astype(np.float64), ahead)


def timed(requests: RequestTable) -> Mask:
    """The successes whose lengths and latency are known."""
    latency = requests.floats("latency_s")
    known = (prompt_tokens(requests) >= 0) & (requests.ints("output_tokens") >= 0)
    return ~failed(requests) & known & (latency > 0) & (latency < 1e9)


def spans_s(requests: RequestTable) -> tuple[Floats, Floats]:
    """Starts and ends in seconds from the first start; NaN where the start is unknown."""
    starts_ns = requests.ints("start_ns")
    origin = starts_ns.min(initial=starts_ns.max(initial=0), where=starts_ns >= 0)
    starts = np.where(starts_ns >= 0, (starts_ns - origin) / NS_PER_S, np.nan)
    return starts, starts + requests.floats("latency_s")


def in_flight(starts: Floats, ends: Floats) -> Floats:
    """For each span, how many that began before it had not ended. Equal starts count in their order."""
    rank = np.empty(len(starts))
    rank[np.argsort(starts, kind="stable")] = np.arange(len(starts))
    ended = np.searchsorted(np.sort(ends), starts + 1e-6, "right")
    return np.where(np.isnan(starts), 0, np.maximum(rank - ended, 0))


def observe(requests: RequestTable) -> Observed:
    """Warm-up requests are load on the others, but are not fitted."""
    ttft = requests.floats("ttft_s")
    requests = requests.take(timed(requests) & (ttft > 0) & (ttft <= requests.floats("latency_s") * 1.001))
    requests = requests.take(np.argsort(requests.ints("start_ns"), kind="stable"))
    starts, ends = spans_s(requests)
    ttft = requests.floats("ttft_s")
    ahead = in_flight(starts, ends)
    observed = Observed(
        demand_of(requests, ahead),
        ttft,
        np.maximum(requests.floats("latency_s") - ttft, 0),
        _backlog_s(starts, starts + ttft, ends),
        ahead - _own_ahead(requests, starts, ends),
    )
    return observed.take(measured(requests))


def fit(observed: Observed) -> Speed:
    demand, rows = observed.demand, len(observed.ttft_s)
    covered = Demand(*(np.array([column.min(), column.max()]) for column in demand))
    blocks = min(BLOCKS, rows)
    picks = np.array([np.ones(blocks), *stats.resamples(blocks, DRAWS, seed=0)])
    edges = np.arange(blocks) * rows // blocks

    def totals(*columns: Floats) -> Floats:
        """Each column's sum, in the whole and then in each draw."""
        return picks @ np.array([np.add.reduceat(column, edges) for column in columns]).T

    def regress(features: list[Floats], target: Floats, weights: Floats) -> Floats:
        columns = [*features, target]
        moments = np.stack([totals(*(weights * a * b for b in columns)) for a in columns], axis=1)
        return _least_squares(moments)

    ones, tokens = np.ones(rows), np.maximum(demand.output - 1, 0)
    fresh = demand.prompt - demand.cached
    first = regress([ones, _varying(fresh), _varying(demand.cached), observed.backlog_s], observed.ttft_s, ones)
    later = regress([ones, _varying(demand.prompt)], observed.decode_s / np.maximum(tokens, 1), tokens)
    ttft, backlog, ahead, prompt = totals(observed.ttft_s, observed.backlog_s, demand.ahead, demand.prompt).T
    queued = first[:, 3] * backlog
    seconds = np.column_stack([first[:, :3], queued / np.maximum(ahead, 1), later, np.zeros((len(picks), 2))])
    # Past the longest prompt nothing was measured. Half of the draws let time grow no further there;
    # in the others, the time to first token grows in proportion.
    beyond, token_by_beyond = TERMS.index("beyond"), TERMS.index("token_by_beyond")
    slope = first[:, 2] if covered.cached[1] else first[:, 1]
    proportional = (ttft - queued) / np.maximum(prompt, 1)
    seconds[1::2, beyond], seconds[1::2, token_by_beyond] = -np.minimum(slope, first[:, 1])[1::2], -later[1::2, 1]
    seconds[2::2, beyond] = np.maximum(proportional - slope, 0)[2::2]
    return Speed(seconds[0], seconds[1:], covered, stats.mean(observed.others_ahead))


def _backlog_s(starts: Floats, first_tokens: Floats, ends: Floats) -> Floats:
    """Until all earlier requests had their first token, and one of the server's places was free."""
    if np.isnan(starts).all():
        return np.zeros(len(starts))
    places = int(in_flight(first_tokens, ends).max()) + 1
    prefilled = np.concatenate([[0], np.fmax.accumulate(first_tokens)[:-1]])
    known = ~np.isnan(starts)
    freed = np.zeros(len(starts))
    freed[known] = np.concatenate([np.zeros(places), np.sort(ends[known])])[: known.sum()]
    return np.fmax(np.fmax(prefilled, freed) - starts, 0)


def _own_ahead(requests: RequestTable, starts: Floats, ends: Floats) -> Floats:
    """AgentX names an agent's sub-agents `conversation::…`. Other load has no such families."""
    codes, names = requests.labels("conversation")
    if not any("::" in name for name in filter(None, names)):
        return np.zeros(len(starts))
    families = np.unique([(name or "").partition("::")[0] for name in names], return_inverse=True)[1][codes]
    apart = families * (np.fmax.reduce(ends, initial=0) + 1)
    return in_flight(starts + apart, ends + apart)


def _varying(lengths: Floats) -> Floats:
    return lengths if lengths.max() > LEAST_SPREAD * lengths.min() else np.zeros(len(lengths))


def _least_squares(moments: Floats) -> Floats:
    """Coefficients of 0 or more, for each matrix of products of (1, features…, target), that keep the total."""
    size = moments.shape[-1] - 1
    scale = np.sqrt(np.maximum(np.diagonal(moments, axis1=1, axis2=2)[:, :size], 1e-300))
    gram = moments[:, :size, :size] / scale[:, :, None] / scale[:, None, :]
    cross = moments[:, :size, size] / scale
    best, gain = np.zeros_like(cross), np.zeros(len(cross))
    for chosen in (list(subset) for n in range(size) for subset in combinations(range(size), n + 1)):
        trial = np.zeros_like(cross)
        system = gram[:, chosen][:, :, chosen] + 1e-12 * np.eye(len(chosen))
        trial[:, chosen] = np.linalg.solve(system, cross[:, chosen, None])[..., 0]
        explained = (trial * cross).sum(axis=1)
        better = (trial >= 0).all(axis=1) & (explained > gain * (1 + 1e-9))
        best[better], gain[better] = trial[better], explained[better]
    best /= scale
    fitted = (best * moments[:, 0, :size]).sum(axis=1)
    return np.asarray(best * (moments[:, 0, size] / np.maximum(fitted, 1e-300))[:, None])

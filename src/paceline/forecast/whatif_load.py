"""What requests ask of a server, and what each found in flight when it began."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.facts.benchmark import failed, measured, prompt_tokens
from paceline.records import IDLE_CAP_S, NS_PER_S
from paceline.tables import Floats, Mask, RequestTable

LEAST_REPLIES = 5
"""A model with fewer timed replies is taken to have the pace of all models together."""


class Demand(NamedTuple):
    prompt: Floats
    cached: Floats
    output: Floats
    ahead: Floats
    """How many requests were in flight."""
    ahead_tokens: Floats
    """Their output tokens."""

    def take(self, rows: Mask) -> "Demand":
        return Demand(*(column[rows] for column in self))


class Observed(NamedTuple):
    """A benchmark's measured requests, by start."""

    demand: Demand
    ttft_s: Floats
    decode_s: Floats
    backlog_s: Floats
    """How long the requests before it went on holding the server."""
    others: Floats
    others_tokens: Floats
    """The parts of `ahead` and `ahead_tokens` that are not its own agent's."""

    def take(self, rows: Mask) -> "Observed":
        return Observed(self.demand.take(rows), *(column[rows] for column in self[1:]))


def timed(requests: RequestTable) -> Mask:
    """The successes whose lengths and latency are known."""
    latency = requests.floats("latency_s")
    known = (prompt_tokens(requests) >= 0) & (requests.ints("output_tokens") >= 0)
    return ~failed(requests) & known & (latency > 0) & (latency < 1e9)


def with_lengths_estimated(requests: RequestTable) -> RequestTable:
    """Times the requests whose start and end are known, but whose output count may be partial.

    Claude Code often logs a reply before its count is final. Such a reply is taken to have come at the
    mean pace of its model's other replies.
    """
    known, starts = timed(requests), requests.ints("start_ns")
    latency, output = requests.floats("latency_s"), requests.ints("output_tokens")
    spans = (requests.ints("end_ns") - starts) / NS_PER_S
    partial = np.isnan(latency) & (starts >= 0) & (spans > 0) & (spans <= IDLE_CAP_S)
    if not (known.any() and partial.any()):
        return requests
    codes, models = requests.labels("model")
    counts, tokens, seconds = (np.bincount(codes[known], w, len(models)) for w in (None, output[known], latency[known]))
    paces = np.divide(
        tokens, seconds, out=np.full(len(models), tokens.sum() / seconds.sum()), where=counts >= LEAST_REPLIES
    )
    estimated = np.where(partial, np.rint(spans * paces[codes]), output).astype(np.int64)
    return RequestTable(
        len(requests), requests.columns | {"latency_s": np.where(partial, spans, latency), "output_tokens": estimated}
    )


def demand_of(requests: RequestTable, groups: NDArray[Any] | int = 0) -> Demand:
    """Of timed requests. Only those of its own group are ahead of each."""
    prompt, output = prompt_tokens(requests).astype(np.float64), requests.floats("output_tokens")
    cached = np.clip(requests.floats("cache_read_tokens"), 0, prompt)
    return Demand(prompt, cached, output, *_in_flight(*_spans_s(requests), [np.ones(len(output)), output], groups))


def observe(requests: RequestTable) -> Observed:
    """Warm-up requests are load on the others, but are not fitted."""
    ttft = requests.floats("ttft_s")
    rows = np.flatnonzero(timed(requests) & (ttft > 0) & (ttft <= requests.floats("latency_s") * 1.001))
    requests = requests.take(rows[np.argsort(requests.ints("start_ns")[rows], kind="stable")])
    ttft, demand = requests.floats("ttft_s"), demand_of(requests)
    others = [demand.ahead, demand.ahead_tokens]
    # AgentX names an agent's sub-agents `conversation::…`. Other load has no such families.
    codes, names = requests.labels("conversation")
    if any("::" in name for name in filter(None, names)):
        families = np.unique([(name or "").partition("::")[0] for name in names], return_inverse=True)[1]
        own = demand_of(requests, families[codes])
        others = [demand.ahead - own.ahead, demand.ahead_tokens - own.ahead_tokens]
    decode = np.maximum(requests.floats("latency_s") - ttft, 0)
    return Observed(demand, ttft, decode, _backlog_s(*_spans_s(requests), ttft), *others).take(measured(requests))


def _spans_s(requests: RequestTable) -> tuple[Floats, Floats]:
    """Starts and ends in seconds from the first start; NaN where the start is unknown."""
    starts_ns = requests.ints("start_ns")
    origin = starts_ns.min(initial=starts_ns.max(initial=0), where=starts_ns >= 0)
    starts = np.where(starts_ns >= 0, (starts_ns - origin) / NS_PER_S, np.nan)
    return starts, starts + requests.floats("latency_s")


def _in_flight(starts: Floats, ends: Floats, weights: list[Floats], groups: NDArray[Any] | int = 0) -> list[Floats]:
    """For each span, each weight's sum over those that began before it and had not ended. Ties keep their order."""
    # Complex numbers sort by their real part and then their imaginary: by group, then by time.
    begins, finishes = groups + 1j * starts, groups + 1j * (ends - 1e-6)
    by_begin, by_finish = np.argsort(begins, kind="stable"), np.argsort(finishes, kind="stable")
    ended = np.searchsorted(finishes[by_finish], begins, "right")
    sums = []
    for weight in weights:
        begun = np.empty(len(starts))
        begun[by_begin] = np.cumsum(weight[by_begin]) - weight[by_begin]
        done = np.concatenate([[0], np.cumsum(weight[by_finish])])[ended]
        sums.append(np.where(np.isnan(starts), 0, np.maximum(begun - done, 0)))
    return sums


def _backlog_s(starts: Floats, ends: Floats, ttft_s: Floats) -> Floats:
    """Until all earlier requests had their first token, and one of the server's places was free."""
    known = ~np.isnan(starts)
    backlog = np.zeros(len(starts))
    if known.any():
        starts, ends, first_tokens = starts[known], ends[known], (starts + ttft_s)[known]
        [decoding] = _in_flight(first_tokens, ends, [np.ones(len(ends))])
        freed = np.concatenate([np.zeros(int(decoding.max()) + 1), np.sort(ends)])[: len(ends)]
        prefilled = np.concatenate([[0], np.maximum.accumulate(first_tokens)[:-1]])
        backlog[known] = np.maximum(np.maximum(prefilled, freed) - starts, 0)
    return backlog

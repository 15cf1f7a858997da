"""What `report` says of one recording."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct

from paceline.facts.calls import Tally
from paceline.metrics.cost import Cost, Priced, dollars
from paceline.metrics.grouping import Groups
from paceline.metrics.request_metrics import (
    completions_per_second,
    latency_metrics,
    request_metrics,
    sample_counts,
    seconds_of,
    throughput,
)
from paceline.metrics.totals import KINDS, Totals, added, totals_of
from paceline.metrics.traffic.judging import Traffic, label_counts, tally_of
from paceline.metrics.traffic.response_stats import provenance, response_stats
from paceline.records import NS_PER_S
from paceline.stats import Summary, inverted_summary, positive
from paceline.tables import REQUEST_COLUMNS, Floats, Ints, Labels, Mask, RequestTable

GROUP_KEYS = ("model", "benchmark")


class TrafficGroup(Struct):
    key: dict[str, str | None]
    calls: int
    retries: int
    failures: int
    totals: Totals
    avg_completion_tokens: float | None
    cost_usd: float | None
    unpriced_requests: int
    e2e_norm_intvty: Summary


class AllocationFigures(Struct):
    start_s: float
    """Epoch seconds."""
    duration_s: float
    processes: int
    calls: int
    samples: int
    retries: int
    """Its own calls that a later one replaced."""
    failures: int


class TrafficReport(Struct):
    name: str
    format: str
    totals: Totals
    """Of the samples: the successes that count."""
    retry_totals: Totals
    """Of the retries that succeeded, which were paid for too."""
    cost: Cost
    """Of samples and retries."""
    retry_cost_usd: float | None
    request_metrics: dict[str, Any]
    """Of the samples."""
    latency_samples: dict[str, int]
    failures: dict[str, int]
    other_calls: int
    """Forwarded, but not to a model."""
    allocations: list[AllocationFigures]
    groups: list[TrafficGroup]
    approximate: str | None
    """Why the token sums are not exact."""
    response_stats: dict[str, Any]
    """As in `eval_factory_metrics.json`, like the next."""
    paceline: dict[str, Any]


def requests_of(traffic: Traffic) -> RequestTable:
    """Every call to a model under `Request`'s columns, with `retry`, `allocation`, `choices` and any `benchmark`."""
    calls = traffic.calls
    starts, ends, firsts = calls.ints("start_ns"), calls.ints("end_ns"), calls.ints("ttft_ns")
    latency = np.where((starts >= 0) & (ends >= 0), (ends - starts) / NS_PER_S, np.nan)
    ttft = np.where(firsts >= 0, firsts / NS_PER_S, np.nan)
    gaps = _answer_lengths(calls) - 1
    columns = calls.only([*REQUEST_COLUMNS, "allocation", "choices", "benchmark"]).columns
    timing = {"latency_s": latency, "ttft_s": ttft, "itl_s": (latency - ttft) / np.where(gaps > 0, gaps, np.nan)}
    return RequestTable(len(calls), {**columns, **timing, "retry": traffic.retry.astype(np.int64)})


def traffic_report(traffic: Traffic, requests: RequestTable, priced: Priced, by: Sequence[str]) -> TrafficReport:
    """`requests` is `requests_of(traffic)`, and `priced` covers those of them that succeeded."""
    recording, old, tally = traffic.recording, traffic.carried, tally_of(traffic)
    good = requests.labels("error").among(None)
    usd = np.full(len(requests), np.nan)
    usd[good] = priced.request_usd
    samples = requests if traffic.sample.all() else requests.take(traffic.sample)
    timed, answers = _without_waits(samples, traffic), _per_answer(samples)
    metrics = request_metrics(timed)
    if not (begun := samples.ints("start_ns") >= 0).all():  # NeMo's rows, which have no part in a rate
        timed = timed.take(begun)
        metrics |= {"qps": completions_per_second(timed.ints("end_ns")), "throughput": throughput(timed, None)}
    if answers is not samples:
        metrics["latency"] = latency_metrics(answers)
    failures = label_counts(requests.labels("error"), ~traffic.retry)
    if old.failures > 0:
        failures["counted by NeMo"] = old.failures
    cost = priced.total
    cost.unpriced_requests += old.successes
    return TrafficReport(
        name=recording.name,
        format=recording.format,
        totals=added([totals_of(samples), _carried_totals(old)]),
        retry_totals=totals_of(requests.only(KINDS).take(traffic.retry & good)),
        cost=cost,
        retry_cost_usd=_known_dollars(usd[traffic.retry]),
        request_metrics=metrics,
        latency_samples=sample_counts(answers),
        failures=failures,
        other_calls=int(recording.calls.labels("api").among("other").sum()),
        allocations=_allocations(traffic),
        groups=_groups(traffic, requests, good, usd, by) if by else [],
        approximate=recording.nemo.approximate if recording.nemo else None,
        response_stats=response_stats(traffic, tally),
        paceline=provenance(traffic, tally),
    )


def _without_waits(samples: RequestTable, traffic: Traffic) -> RequestTable:
    """On a clock that stops between allocations: a queue is no part of a rate."""
    waits = [later.start_ns - earlier.end_ns for earlier, later in pairwise(traffic.allocations)]
    waited = np.cumsum([0, 0, *waits])[samples.ints("allocation")]
    times = {name: samples.ints(name) - waited for name in ("start_ns", "end_ns")}
    return RequestTable(len(samples), samples.columns | times)


def _answer_lengths(calls: RequestTable) -> Ints:
    """Choices are generated side by side, so a rate is that of one of them."""
    return calls.ints("output_tokens") // np.maximum(calls.ints("choices"), 1)


def _per_answer(samples: RequestTable) -> RequestTable:
    if samples.ints("choices").max(initial=1) == 1:
        return samples
    return RequestTable(len(samples), {**samples.columns, "output_tokens": _answer_lengths(samples)})


def _known_dollars(amounts: Floats) -> float | None:
    return dollars(amounts[~np.isnan(amounts)])


def _allocations(traffic: Traffic) -> list[AllocationFigures]:
    numbers, size = traffic.calls.ints("allocation"), len(traffic.allocations) + 1
    counts = [
        np.bincount(rows, minlength=size)[1:].tolist()
        for rows in (numbers, numbers[traffic.sample], numbers[traffic.retry])
    ]
    return [
        AllocationFigures(
            a.start_ns / NS_PER_S,
            (a.end_ns - a.start_ns) / NS_PER_S,
            len(a.processes),
            calls,
            samples,
            retries,
            calls - samples - retries,
        )
        for a, calls, samples, retries in zip(traffic.allocations, *counts, strict=True)
    ]


def _groups(traffic: Traffic, requests: RequestTable, good: Mask, usd: Floats, by: Sequence[str]) -> list[TrafficGroup]:
    nameless = Labels(np.zeros(len(requests), np.int32), [None])
    groups = Groups([requests.labels(name) if name in requests.columns else nameless for name in by])
    needed = requests.only([*KINDS, "latency_s", "choices"])
    figures = []
    for key, rows in zip(groups.keys, groups.members(), strict=True):
        samples = needed.take(rows[traffic.sample[rows]])
        totals, known = totals_of(samples), int((samples.ints("output_tokens") >= 0).sum())
        retries, paid = int(traffic.retry[rows].sum()), usd[rows[good[rows]]]
        figures.append(
            TrafficGroup(
                key=dict(zip(by, key, strict=True)),
                calls=len(rows),
                retries=retries,
                failures=len(rows) - len(samples) - retries,
                totals=totals,
                avg_completion_tokens=totals.output_tokens / known if known else None,
                cost_usd=_known_dollars(paid),
                unpriced_requests=int(np.isnan(paid).sum()),
                e2e_norm_intvty=inverted_summary(positive(seconds_of(_per_answer(samples), "e2e_norm_intvty"))),
            )
        )
    if (old := traffic.carried).count:
        totals = _carried_totals(old)
        figures.append(
            TrafficGroup(dict.fromkeys(by), old.count, old.retries, old.failures, totals, None, None, old.successes, {})
        )
    return sorted(figures, key=lambda group: [(name is None, name or "") for name in group.key.values()])


def _carried_totals(old: Tally) -> Totals:
    prompt, completion = old.tokens.get("prompt", 0), old.tokens.get("completion", 0)
    unknown = 0 if "prompt" in old.tokens and "completion" in old.tokens else old.successes
    return Totals(
        old.successes,
        prompt,
        output_tokens=completion,
        total_tokens=prompt + completion,
        requests_without_usage=unknown,
    )

"""Latency, rates and lengths of requests, under the keys of AgentX's `request_metrics`."""

from typing import Any, NamedTuple

import numpy as np

from paceline.facts.benchmark import Definitions, failed, measured, prompt_tokens
from paceline.records import NS_PER_S
from paceline.stats import PERCENTS, Summary, inverted_summary, known_sum, positive, summary, tallied_summary
from paceline.tables import Floats, Ints, RequestTable

DECIMALS = 5
STATS = ("mean", *(f"p{q}" for q in PERCENTS))


class Latency(NamedTuple):
    title: str
    column: str | None
    """`None` for latency over output tokens."""
    inverted: bool = False
    """In tokens a second, where higher is better."""


LATENCIES = {
    "ttft": Latency("Time to first token", "ttft_s"),
    "e2el": Latency("End-to-end latency", "latency_s"),
    "itl": Latency("Inter-token latency", "itl_s"),
    "tpot": Latency("Inter-token latency", "itl_s"),
    "intvty": Latency("Interactivity", "itl_s", inverted=True),
    "e2e_norm_intvty": Latency("E2E-normalized interactivity", None, inverted=True),
    "full_response_itl": Latency("Full-response inter-token latency", "full_response_itl_s"),
    "full_response_intvty": Latency("Full-response interactivity", "full_response_itl_s", inverted=True),
}


def request_metrics(
    successes: RequestTable,
    *,
    gpus: int | None = None,
    output_expected: Ints | None = None,
    theoretical_cache_hit_rate: float | None = None,
) -> dict[str, Any]:
    """The whole tree, not yet rounded, over every row given."""
    return {
        "qps": completions_per_second(successes.ints("end_ns")),
        "latency": latency_metrics(successes),
        "tokens": {
            "input": _lengths(prompt_tokens(successes)),
            "output_actual": _lengths(successes.ints("output_tokens")),
            "output_expected": {} if output_expected is None else _lengths(output_expected),
        },
        "throughput": throughput(successes, gpus),
        "cache": {"theoretical_cache_hit_rate": theoretical_cache_hit_rate},
    }


def seconds_of(requests: RequestTable, latency: str) -> Floats:
    """Each row's seconds, or seconds a token, behind one of `LATENCIES`. `positive` picks the valid ones."""
    if column := LATENCIES[latency].column:
        return requests.floats(column) if column in requests.columns else np.full(len(requests), np.nan)
    lengths = requests.ints("output_tokens")
    return requests.floats("latency_s") / np.where(lengths > 0, lengths, np.nan)


def latency_metrics(successes: RequestTable) -> dict[str, Summary]:
    figures: dict[Latency, Summary] = {}
    for name, latency in LATENCIES.items():
        if latency not in figures:
            summarise = inverted_summary if latency.inverted else summary
            figures[latency] = summarise(positive(seconds_of(successes, name)))
    return {name: dict(figures[latency]) for name, latency in LATENCIES.items()}


def sample_counts(successes: RequestTable) -> dict[str, int]:
    """How many requests each latency figure rests on."""
    return {name: len(positive(seconds_of(successes, name))) for name in LATENCIES}


def duration_s(requests: RequestTable) -> float | None:
    """From the first start to the last end."""
    starts, ends = requests.ints("start_ns"), requests.ints("end_ns")
    last = int(ends.max(initial=0))
    length = last - int(starts.min(initial=last, where=starts > 0))
    return length / 1e9 if length > 0 else None


def throughput(successes: RequestTable, gpus: int | None) -> dict[str, Any]:
    if (seconds := duration_s(successes)) is None:
        return {}
    read, written = known_sum(prompt_tokens(successes)) or 0, known_sum(successes.ints("output_tokens")) or 0
    rates = {"input": read / seconds, "output": written / seconds, "total": (read + written) / seconds}
    tree: dict[str, Any] = {kind: {"tokens_per_second": rate} for kind, rate in rates.items()}
    return tree | {"duration_seconds": seconds, "per_gpu": per_gpu(tree, gpus) if gpus else {}}


def per_gpu(throughput: dict[str, Any], gpus: int) -> dict[str, float]:
    rates = {kind: throughput.get(kind, {}).get("tokens_per_second") for kind in ("total", "output", "input")}
    return {f"{kind}_tput_tps": rate / gpus for kind, rate in rates.items() if rate is not None}


def completions_per_second(ends_ns: Ints) -> dict[str, float]:
    """Over whole one-second windows from the first completion. Empty ones count, but are not visited."""
    times = ends_ns[ends_ns > 0] / NS_PER_S
    if len(times) < 2 or not (span := float(times.max() - times.min())):
        return {}
    if not (windows := int(span)):
        return {"window_seconds": 1, "samples": 0, "mean": len(times) / span}
    times -= times.min()
    busy = np.unique(np.floor(times[times < windows]), return_counts=True)[1]
    levels, seen = np.unique(busy, return_counts=True)
    figures = tallied_summary(np.append(0, levels), np.append(windows - len(busy), seen))
    return {"window_seconds": 1, "samples": windows, **figures}


def request_accounting(requests: RequestTable, definitions: Definitions) -> dict[str, Any]:
    """AgentX counts a failed warm-up request as dropped for both causes; corrected, it is warm-up alone."""
    counted, errors = measured(requests), failed(requests)
    kept = int((counted & ~errors).sum())
    if definitions == "corrected":
        errors &= counted
    codes, names = requests.labels("error")
    seen, first, counts = np.unique(codes[errors], return_index=True, return_counts=True)
    return {
        "records_total": len(requests),
        "records_profiled": kept,
        "records_dropped_total": len(requests) - kept,
        "records_warmup_dropped": int((~counted).sum()),
        "records_error_dropped": int(errors.sum()),
        "error_categories": {names[seen[i]]: int(counts[i]) for i in np.argsort(first)},
    }


def rounded(tree: Any) -> Any:
    """Every float to five decimals, as AgentX writes it: a whole number from 1 up becomes an integer."""
    if isinstance(tree, dict):
        return {key: rounded(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [rounded(value) for value in tree]
    if not isinstance(tree, float):
        return tree
    value = round(float(tree), DECIMALS)
    return int(value) if abs(value) >= 1 and value.is_integer() else value


def _lengths(counts: Ints) -> Summary:
    return summary(counts[counts >= 0].astype(np.float64))

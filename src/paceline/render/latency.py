"""Latency figures as a terminal table."""

from collections.abc import Mapping

from paceline.metrics.request_metrics import LATENCIES, STATS
from paceline.render.terminal import count, duration, figure, table
from paceline.stats import PERCENTS, Summary

HEADINGS = ("mean", *(f"P{q}" for q in PERCENTS))
_ROWS = {
    "e2e_norm_intvty": "E2E-normalized, tokens/s",
    "intvty": "Interactivity, tokens/s",
    "full_response_intvty": "Full-response, tokens/s",
    "ttft": "Time to first token",
    "itl": "Inter-token latency",
    "e2el": "End-to-end latency",
}


def latency_figure(name: str, value: float | None) -> str:
    """A time with its unit, or a bare rate."""
    return figure(value) if LATENCIES[name].inverted else duration(value)


def latency_table(latency: Mapping[str, Summary], samples: Mapping[str, int] | None = None) -> str:
    return table(latency_rows(latency, samples))


def latency_rows(latency: Mapping[str, Summary], samples: Mapping[str, int] | None = None) -> list[list[str]]:
    """`request_metrics["latency"]`, less the figures with no sample; empty if that is all of them."""
    rows = [
        [title, *(latency_figure(name, latency[name].get(stat)) for stat in STATS)]
        + ([count(samples[name])] if samples else [])
        for name, title in _ROWS.items()
        if latency.get(name)
    ]
    return [["", *HEADINGS, *(["requests"] if samples else [])], *rows] if rows else []

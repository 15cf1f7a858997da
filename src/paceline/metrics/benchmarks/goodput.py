"""Goodput: the work that was done within a user's latency limits."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from paceline.facts.benchmark import prompt_tokens
from paceline.metrics.request_metrics import LATENCIES, duration_s, seconds_of
from paceline.problems import Refused
from paceline.stats import is_positive, known_sum
from paceline.tables import Mask, RequestTable
from paceline.words.durations import parse_duration

_ALIASES = {"time_to_first_token": "ttft", "request_latency": "e2el", "latency": "e2el", "inter_token_latency": "itl"}
_LIMIT = re.compile(r"([a-z_2]+)\s*(<=?|>=?|=|:)\s*(.+)")
_RATE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*(?:(?:tokens|tok)?/s)?")
_SLACK = 1 + 1e-9
"""A value that equals its limit meets it, whatever the two lost in becoming seconds."""


class Goodput(Struct):
    limits: dict[str, float]
    """The most seconds, or for interactivity the fewest tokens a second."""
    requests: int
    """Successes that met every limit."""
    share: float | None
    """Of all measured requests, failures included."""
    missed: dict[str, int]
    """Successes that broke each limit, or lack its figure."""
    requests_per_second: float | None
    output_tokens_per_second: float | None
    total_tokens_per_second: float | None


def parse_limits(words: Sequence[str]) -> dict[str, float]:
    """`ttft=2s`, `itl=50ms`, `intvty=20`."""
    limits = {}
    for word in words:
        match = _LIMIT.fullmatch(word.strip().lower().replace("-", "_"))
        if not match or (name := _ALIASES.get(match[1], match[1])) not in LATENCIES:
            raise Refused(f"--goodput {word[:60]!r}: write NAME=LIMIT, with a name among {', '.join(LATENCIES)}")
        is_rate, text = LATENCIES[name].inverted, match[3]
        if match[2].startswith("<" if is_rate else ">"):
            raise Refused(f"--goodput {word!r}: {name} can only have {'a lower' if is_rate else 'an upper'} limit")
        if is_rate:
            limits[name] = float(rate[1]) if (rate := _RATE.fullmatch(text)) else 0
        elif text[-1].isalpha():
            limits[name] = parse_duration(text)
        else:  # AIPerf and vLLM would read milliseconds, and the rest of paceline seconds
            raise Refused(f"--goodput {word!r}: give a time with its unit, such as 2s or 500ms")
        if not limits[name]:
            raise Refused(f"--goodput {word!r}: the limit must be a number above 0")
    return limits


def goodput(successes: RequestTable, failures: int, limits: dict[str, float], *, sampled: bool) -> Goodput:
    met = {name: _meets(successes, name, limit) for name, limit in limits.items()}
    good = np.logical_and.reduce(list(met.values()))
    count, sent = int(good.sum()), len(successes) + failures
    written = known_sum(successes.ints("output_tokens")[good]) or 0
    read = known_sum(prompt_tokens(successes)[good]) or 0
    seconds = None if sampled else duration_s(successes)
    rates = [amount / seconds if seconds else None for amount in (count, written, read + written)]
    missed = {name: int((~rows).sum()) for name, rows in met.items()}
    return Goodput(limits, count, count / sent if sent else None, missed, *rates)


def _meets(successes: RequestTable, name: str, limit: float) -> Mask:
    seconds = seconds_of(successes, name)
    known = is_positive(seconds)
    if LATENCIES[name].column in ("itl_s", "full_response_itl_s"):
        # One token has no gap to be slow in, and tokens that came in one chunk have a gap of 0.
        known |= seconds == 0
        return np.where(known, seconds <= _most(name, limit), successes.ints("output_tokens") == 1)
    return known & (seconds <= _most(name, limit))


def _most(name: str, limit: float) -> float:
    return _SLACK * (1 / limit if LATENCIES[name].inverted else limit)

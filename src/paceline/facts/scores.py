"""Recorded forecasts, and how they held up."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from paceline.records import Unit
from paceline.words.durations import MAX_SECONDS

QUANTILES = ("p50", "p80", "p90")
Seconds = Annotated[float, Meta(gt=0, le=1e18)]


class Forecast(Struct, kw_only=True):
    """One entry. The store's format version covers its shape: a field that is added needs a default."""

    id: str
    created_ns: Annotated[int, Meta(ge=0, le=2 * MAX_SECONDS * 10**9)]
    p50: Seconds
    p80: Seconds
    p90: Seconds
    tasks: Annotated[int, Meta(ge=1)]
    """Those that were not yet done."""
    units: Annotated[list[Unit], Meta(min_length=1)]
    quoted: str | None = None
    quoted_s: tuple[Seconds, Seconds] | None = None
    """The quote's shortest and longest reading, if it is a length of time."""
    actual_s: Seconds | None = None
    session: str | None = None
    """Where `actual_s` was measured; `None` if it was typed."""


class Scored(Forecast, kw_only=True):
    covered: dict[str, bool] | None = None
    """For `p50`, `p80` and `p90`, whether the actual was within it."""
    nearer: Literal["quote", "p50"] | None = None
    """By ratio to the actual. A quoted range stands at its geometric middle, and a tie goes to the quote."""


class Score(Struct, kw_only=True):
    forecast: Scored | None
    """The one that was named."""
    notes: list[str]
    recorded: int
    scored: int
    coverage: dict[str, float] | None
    """For `p50`, `p80` and `p90`, the share of scored forecasts whose actual was within it."""
    quotes_compared: int
    quote_nearer: int
    forecasts: list[Scored]
    """Oldest first."""
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def judged(forecast: Forecast) -> Scored:
    scored = Scored(**asdict(forecast))
    if (actual := forecast.actual_s) is not None:
        scored.covered = {name: actual <= getattr(forecast, name) for name in QUANTILES}
        if forecast.quoted_s:
            quote = sum(map(math.log, forecast.quoted_s)) / 2
            miss = abs(math.log(forecast.p50) - math.log(actual))
            scored.nearer = "quote" if abs(quote - math.log(actual)) <= miss else "p50"
    return scored

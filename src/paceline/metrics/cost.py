"""The cost of each request, and a total that says what it leaves out."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from paceline.facts.tariffs import DOLLARS_PER, Offer, Rates, Tariff
from paceline.metrics.grouping import Groups, request_times
from paceline.metrics.totals import PROMPT_KINDS, without_usage
from paceline.records import NS_PER_S
from paceline.tables import Floats, Ints, RequestTable

STANDARD_TIERS = {"", "standard", "standard_only", "default", "auto", "on_demand"}

PriceList = Callable[[Collection[Offer]], Mapping[Offer, Tariff]]
"""Looks up all offers at once, leaving out those that it has no price for."""


class Unpriced(Struct):
    model: str
    """With its tier, as a prices file names it."""
    reason: str
    requests: int = 0
    total_tokens: int = 0


class Cost(Struct):
    usd: float | None
    """Of the priced requests; `None` if there is none. With any `unpriced`, a lower bound."""
    unpriced_requests: int
    unpriced: list[Unpriced]
    own_prices: list[str] = []
    """The models that the user's own prices were used for."""


class Priced(NamedTuple):
    request_usd: Floats
    """NaN for a request that has no price."""
    total: Cost


def price(requests: RequestTable, price_list: PriceList) -> Priced:
    groups = Groups([requests.labels(name) for name in ("model", "provider", "service_tier", "speed")])
    offers = [_offer(*key) for key in groups.keys]
    tariffs = price_list(set(offers))
    charged, prompt = _charged(requests), _sum_of(requests, *PROMPT_KINDS)
    tokens, times = prompt + _sum_of(requests, "output_tokens"), request_times(requests)
    no_usage = without_usage(requests)
    usd = np.full(len(requests), np.nan)
    unpriced: dict[tuple[str, str], Unpriced] = {}

    def leave_out(offer: Offer, reason: str, rows: Ints) -> None:
        if len(rows):
            entry = unpriced.setdefault((offer.label, reason), Unpriced(offer.label, reason))
            entry.requests += len(rows)
            entry.total_tokens += int(tokens[rows].sum())
            usd[rows] = np.nan

    for offer, members in zip(offers, groups.members(), strict=True):
        leave_out(offer, "no token counts", members[no_usage[members]])
        for rates, rows in _in_force(tariffs.get(offer), members[~no_usage[members]], times):
            if isinstance(rates, str):
                leave_out(offer, rates, rows)
                continue
            usd[rows] = sum(_dollars(kind, rates, charged[kind][rows], prompt[rows]) for kind in rates)
            for kind in (kind for kind in DOLLARS_PER if kind not in rates and kind != "request"):
                used = charged[kind][rows] > 0
                leave_out(offer, f"no {kind} price", rows[used])
                rows = rows[~used]
    known = usd[~np.isnan(usd)]
    left_out = sorted(unpriced.values(), key=lambda entry: (-entry.total_tokens, entry.model, entry.reason))
    own = sorted({offer.label for offer, tariff in tariffs.items() if tariff.own})
    return Priced(usd, Cost(dollars(known), len(usd) - len(known), left_out, own))


def dollars(amounts: Floats) -> float | None:
    """The sum of known amounts; `None` of none."""
    return float(nanodollars(amounts).sum()) / 1e9 if len(amounts) else None


def nanodollars(amounts: Floats) -> Floats:
    """Whole numbers, which add up to the same in any order."""
    return np.rint(amounts * 1e9)


def _sum_of(requests: RequestTable, *counts: str) -> Floats:
    """Each request's sum of some counts, taking unknown for none."""
    present = (np.maximum(requests.ints(name), 0) for name in counts if name in requests.columns)
    return sum(present, np.broadcast_to(0.0, len(requests)))


def _offer(model: str | None, provider: str | None, *tiers: str | None) -> Offer:
    special = sorted({tier.strip().lower() for tier in tiers if tier} - STANDARD_TIERS)
    return Offer(model, provider, ", ".join(special) or None)


def _charged(requests: RequestTable) -> dict[str, Floats]:
    """The counts that prices apply to, none of them part of another."""
    writes, output = _sum_of(requests, "cache_write_tokens"), _sum_of(requests, "output_tokens")
    hour_writes = np.minimum(_sum_of(requests, "cache_write_1h_tokens"), writes)
    reasoning = np.minimum(_sum_of(requests, "reasoning_tokens"), output)
    return {
        "input": _sum_of(requests, "input_tokens"),
        "cache_read": _sum_of(requests, "cache_read_tokens"),
        "cache_write": writes - hour_writes,
        "cache_write_1h": hour_writes,
        "output": output - reasoning,
        "reasoning": reasoning,
        "web_search": _sum_of(requests, "web_searches"),
        "request": np.ones(len(requests)),
    }


def _in_force(tariff: Tariff | None, rows: Ints, times: Ints) -> list[tuple[Rates | str, Ints]]:
    """Divide `rows` by the rates that held at their time, or the reason why none is known."""
    if tariff is None:
        return [("no price", rows)]
    if not (tariff.changes_ns or tariff.day_parts_s):
        return [(tariff.rates[0][0] or "no price", rows)]
    undated, rows = rows[times[rows] < 0], rows[times[rows] >= 0]
    periods = np.searchsorted(tariff.changes_ns, times[rows], side="right")
    parts = np.searchsorted(tariff.day_parts_s, times[rows] // NS_PER_S % 86400, side="right")
    dated: list[tuple[Rates | str, Ints]] = [
        (rates or "no price for that date", rows[(periods == period) & (parts == part)])
        for period, day in enumerate(tariff.rates)
        for part, rates in enumerate(day)
    ]
    return [("no date, and the price has changed", undated), *dated]


def _dollars(kind: str, rates: Rates, counts: Floats, prompt: Floats) -> Floats:
    thresholds, prices = zip(*rates[kind], strict=True)
    rate = np.array(prices)[np.searchsorted(thresholds[1:], prompt)] if len(prices) > 1 else prices[0]
    return np.asarray(counts * (rate / DOLLARS_PER[kind]))

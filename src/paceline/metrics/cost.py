"""The cost of each request, and a total that says what it leaves out."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from paceline.facts.tariffs import DOLLARS_PER, Offer, Rates, Tariff
from paceline.metrics.grouping import Groups, request_times
from paceline.metrics.totals import KINDS, PROMPT_KINDS, totals_of, without_usage
from paceline.records import NS_PER_S
from paceline.tables import Floats, Ints, RequestTable

STANDARD_TIERS = {"", "standard", "standard_only", "default", "auto", "on_demand"}
_SLICE_ROWS = 1 << 15
"""Few enough that what is worked out for them stays in the CPU's cache."""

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
    counts = requests.only([*KINDS, "cache_write_1h_tokens", "web_searches"])
    no_usage = without_usage(requests)
    usd = np.full(len(requests), np.nan)
    unpriced: dict[tuple[str, str], Unpriced] = {}

    def leave_out(offer: Offer, reason: str, rows: Ints) -> None:
        if len(rows):
            entry = unpriced.setdefault((offer.label, reason), Unpriced(offer.label, reason))
            entry.requests += len(rows)
            entry.total_tokens += totals_of(counts.take(rows)).total_tokens

    for offer, members in zip(offers, groups.members(), strict=True):
        if (unknown := no_usage[members]).any():
            leave_out(offer, "no token counts", members[unknown])
            members = members[~unknown]
        for rates, rows in _in_force(tariffs.get(offer), members, requests):
            if isinstance(rates, str):
                leave_out(offer, rates, rows)
                continue
            for start in range(0, len(rows), _SLICE_ROWS):
                some = rows[start : start + _SLICE_ROWS]
                charged, prompt = _charged(taken := counts.take(some)), _sum_of(taken, *PROMPT_KINDS)
                amounts = np.asarray(sum(_dollars(kind, rates, charged[kind], prompt) for kind in rates))
                for kind in (kind for kind in DOLLARS_PER if kind not in rates and kind != "request"):
                    used = (charged[kind] > 0) & ~np.isnan(amounts)
                    leave_out(offer, f"no {kind} price", some[used])
                    amounts[used] = np.nan
                usd[some] = amounts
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


def _in_force(tariff: Tariff | None, rows: Ints, requests: RequestTable) -> list[tuple[Rates | str, Ints]]:
    """Divide `rows` by the rates that held at their time, or the reason why none is known."""
    if tariff is None:
        return [("no price", rows)]
    if not (tariff.changes_ns or tariff.day_parts_s):
        return [(tariff.rates[0][0] or "no price", rows)]
    times = request_times(requests.only(["start_ns", "end_ns"]).take(rows))
    undated, rows, times = rows[times < 0], rows[times >= 0], times[times >= 0]
    periods = np.searchsorted(tariff.changes_ns, times, side="right")
    parts = np.searchsorted(tariff.day_parts_s, times // NS_PER_S % 86400, side="right")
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

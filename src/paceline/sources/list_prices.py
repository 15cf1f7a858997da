"""List prices from the data bundled with genai-prices. Nothing is fetched."""

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from genai_prices.data import providers
from genai_prices.data_snapshot import find_provider_by_id
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from paceline.facts.tariffs import Offer, Rates, Steps, Tariff
from paceline.records import NS_PER_S

PRICE_KEYS = {
    "input": ("input_mtok",),
    "cache_read": ("cache_read_mtok", "input_mtok"),
    "cache_write": ("cache_write_mtok", "input_mtok"),
    "cache_write_1h": ("cache_write_1h_mtok",),
    "output": ("output_mtok",),
    "reasoning": ("output_reasoning_mtok", "output_mtok"),
    "web_search": ("web_searches_kcount",),
    "request": ("requests_kcount",),
}
"""The library's keys for each charge; the first that a model has applies."""

_CLOSED_WEIGHTS = re.compile(r"(?:.*[/.])?(?:claude|gemini|grok|codex-|o\d|gpt-(?!oss))")
_RELEASE = re.compile(
    r"(?:[-@](?:\d{8}|\d{4}-\d\d-\d\d|\d\d-\d\d(?:\d\d)?|\d{3,4}|latest|preview|exp|customtools|thinking|v\d:\d|v[12]))+$"
)
"""What can follow a model's name without making it another model."""
_SOLD_BY = {r"(?:[a-z-]+\.)?anthropic\.claude": "aws", r"claude.*@": "google", r"[^/]+/[^/]+$": "openrouter"}
"""Names that only one seller uses."""


def list_tariff(offer: Offer) -> Tariff | None:
    name = (offer.model or "").strip().lower().removeprefix("models/").removesuffix("[1m]")
    model = next(filter(None, (_model(seller, name) for seller in _sellers(name, offer.provider))), None)
    if model is None:
        return None
    dated = [*(model.prices if isinstance(model.prices, list) else ()), *(model.price_variants or ())]
    limits = [entry.constraint for entry in dated]
    days = sorted({limit.start_date for limit in limits if isinstance(limit, StartDateConstraint)})
    clocks = [clock for c in limits if isinstance(c, TimeOfDateConstraint) for clock in (c.start_time, c.end_time)]
    parts = sorted({int(datetime.combine(date(2000, 1, 1), c, c.tzinfo or UTC).timestamp()) % 86400 for c in clocks})
    starts = [datetime.combine(day, time(), UTC) for day in [date(2000, 1, 1), *days]]
    rates = [[_rates(model, offer.tier, start + timedelta(seconds=s)) for s in [0, *parts]] for start in starts]
    if all(cell == rates[0][0] for day in rates for cell in day):
        return Tariff([rates[0][:1]])
    return Tariff(rates, [int(start.timestamp()) * NS_PER_S for start in starts[1:]], parts)


def _sellers(name: str, provider: str | None) -> list[str]:
    """Whose price list to try. Open weights served by someone unknown have no list price."""
    closed = _CLOSED_WEIGHTS.match(name)
    sellers = [{"cline": "openrouter"}.get(provider, provider)] if provider else []
    if closed:
        sellers += [seller for pattern, seller in _SOLD_BY.items() if re.match(pattern, name)]
    if closed or not provider:
        sellers += [maker.id for maker in providers if maker.model_match and maker.model_match.is_match(name)]
    return sellers


def _model(seller: str, name: str) -> ModelInfo | None:
    provider = find_provider_by_id(providers, seller)
    model = provider.find_model(name, all_providers=providers) if provider else None
    if model is None:
        return None
    # Many of the library's rules match by prefix, and so take `x-flash-lite` for `x-flash`.
    core = _RELEASE.sub("", name)
    loose = model.is_match(core[:-1] + "~") and core != _RELEASE.sub("", model.id.lower())
    return None if loose else model


def _rates(model: ModelInfo, tier: str | None, moment: datetime) -> Rates:
    context: dict[str, str] = {}
    for word in tier.split(", ") if tier else ():
        variants = [v for v in model.price_variants or () if v.constraint is None or v.constraint.active(moment)]
        when = next((variant.when for variant in variants if list(variant.when.values()) == [word]), None)
        if when is None:  # the library would fall back on the standard price, which can be a sixth of the real one
            return {}
        context |= when
    if len(context) > 1:  # nor does it know how two tiers combine
        return {}
    prices = model.get_prices(moment, context)
    if model.id.endswith(":free"):
        return {kind: [(0, 0.0)] for kind in PRICE_KEYS}
    return {kind: steps for kind, keys in PRICE_KEYS.items() if (steps := _steps(prices, keys))}


def _steps(prices: ModelPrice, keys: tuple[str, ...]) -> Steps:
    for key in keys:
        price = getattr(prices, key)
        if isinstance(price, Decimal):
            return [(0, float(price))]
        if isinstance(price, TieredPrices):
            return [(0, float(price.base)), *((tier.start, float(tier.price)) for tier in price.tiers)]
    return []

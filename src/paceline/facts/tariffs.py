"""What a model's use costs, in the one shape that list prices and a user's own both take."""

from typing import NamedTuple

from msgspec import Struct

DOLLARS_PER = {
    "input": 10**6,
    "cache_read": 10**6,
    "cache_write": 10**6,
    "cache_write_1h": 10**6,
    "output": 10**6,
    "reasoning": 10**6,
    "web_search": 10**3,
    "request": 10**3,
}
"""What is charged for, and how many of it a price buys."""

Steps = list[tuple[int, float]]
"""(prompt tokens, price), rising from 0. The last step that a prompt exceeds prices the whole request."""
Rates = dict[str, Steps]
"""By the keys of `DOLLARS_PER`. A request that used something absent here has no price."""


class Offer(NamedTuple):
    """What selects a tariff."""

    model: str | None
    provider: str | None = None
    tier: str | None = None
    """A service tier or speed other than the standard one, such as `flex` or `fast`."""

    @property
    def label(self) -> str:
        return (self.model or "unknown model") + (f" ({self.tier})" if self.tier else "")


class Tariff(Struct):
    rates: list[list[Rates]]
    """By period, then by part of the day. Empty where no price is known."""
    changes_ns: list[int] = []
    """When each period but the first begins."""
    day_parts_s: list[int] = []
    """When each part of the UTC day but the first begins."""
    own: bool = False
    """Whether it is from the user's prices."""

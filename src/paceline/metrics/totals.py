"""Exact token totals."""

from collections.abc import Sequence

from msgspec import Struct

from paceline.stats import known_sum
from paceline.tables import Mask, RequestTable

PROMPT_KINDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")
KINDS = (*PROMPT_KINDS, "output_tokens", "reasoning_tokens")


class Totals(Struct):
    """Sums over successful requests, each once, of the counts that they recorded."""

    requests: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    total_tokens: int = 0
    """Input + cache read + cache write + output."""
    requests_without_usage: int = 0
    """Requests whose input or output is unknown. With any, the sums are lower bounds."""


def without_usage(requests: RequestTable) -> Mask:
    return (requests.ints("input_tokens") < 0) | (requests.ints("output_tokens") < 0)


def totals_of(requests: RequestTable) -> Totals:
    sums = {kind: known_sum(requests.ints(kind)) or 0 for kind in KINDS}
    return Totals(
        requests=len(requests),
        total_tokens=sum(sums.values()) - sums["reasoning_tokens"],
        requests_without_usage=int(without_usage(requests).sum()),
        **sums,
    )


def added(parts: Sequence[Totals]) -> Totals:
    return Totals(*(sum(getattr(part, name) for part in parts) for name in Totals.__struct_fields__))

"""The values that a load generator may write, as types that the decoder checks."""

import math
from typing import Annotated, Any

from msgspec import Meta

MAX_CATEGORY_CHARS = 120
MAX_TOKENS = 10**11
MAX_SECONDS = 4e9
"""The sum of two still fits in 64 bits of nanoseconds."""

Amount = (
    Annotated[float, Meta(ge=0)]
    | Annotated[str, Meta(pattern=r"\A *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *\Z", max_length=40)]
    | None
)
Count = Annotated[float, Meta(ge=0, le=MAX_TOKENS)] | Annotated[str, Meta(pattern=r"\A *\+?[0-9]{1,11} *\Z")] | None
Nanoseconds = (
    Annotated[int, Meta(ge=0, le=2**63 - 1)]
    | Annotated[float, Meta(ge=0, le=9e18)]
    | Annotated[str, Meta(pattern=r"\A *[0-8]?[0-9]{1,18} *\Z")]
    | None
)
Seconds = (
    Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
    | Annotated[str, Meta(pattern=r"\A[0-3]?[0-9]{1,9}(\.[0-9]{0,20})?\Z")]
    | None
)


def value_at(tree: Any, kind: type, *steps: str | int) -> Any:
    """The value at a path, if it is there and of this type."""
    try:
        for step in steps:
            tree = tree[step]
    except (LookupError, TypeError):
        return None
    return tree if type(tree) is kind else None


def number_in(value: Any) -> float | None:
    """A finite number, which may be written as text."""
    try:
        return float(value) if not isinstance(value, bool) and math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def whole_in(value: Any) -> int | None:
    """A count of requests, GPUs or the like, also as `8.0` or `"8"`."""
    number = number_in(value)
    return int(number) if number is not None and 0 <= number < 2**31 and number.is_integer() else None


def error_category(error: Any) -> str:
    """A failure's type or code; failing those, the start of its message."""
    if isinstance(error, dict):
        for key in ("type", "error_type", "code", "class", "status"):
            if error.get(key) not in (None, ""):
                return str(error[key])
        error = error.get("message") or error.get("error") or ""
    lines = str(error).strip().splitlines()
    return (lines[0].partition(":")[0][:MAX_CATEGORY_CHARS] if lines else "") or "unknown"

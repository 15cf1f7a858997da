"""The values that a load generator may write, as types that the decoder checks."""

from typing import Annotated, Any

from msgspec import Meta

MAX_CATEGORY_CHARS = 120

Amount = (
    Annotated[float, Meta(ge=0)]
    | Annotated[str, Meta(pattern=r"\A *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *\Z", max_length=40)]
    | None
)
Count = Annotated[float, Meta(ge=0, le=2**53)] | Annotated[str, Meta(pattern=r"\A *\+?[0-9]{1,15} *\Z")] | None
Index = Annotated[int, Meta(ge=0, le=2**53)] | Annotated[str, Meta(pattern=r"\A[0-9]{1,15}\Z")] | None
Nanoseconds = (
    Annotated[int, Meta(ge=0, le=2**63 - 1)]
    | Annotated[float, Meta(ge=0, le=9e18)]
    | Annotated[str, Meta(pattern=r"\A *[0-8]?[0-9]{1,18} *\Z")]
    | None
)
Seconds = Annotated[float, Meta(ge=0, le=4e9)] | None
"""A time or a length of time. The sum of two still fits in 64 bits of nanoseconds."""


def error_category(error: Any) -> str:
    """A failure's type or code; failing those, the start of its message."""
    if isinstance(error, dict):
        for key in ("type", "error_type", "code", "class", "status"):
            if error.get(key) not in (None, ""):
                return str(error[key])
        error = error.get("message") or error.get("error") or ""
    lines = str(error).strip().splitlines()
    return (lines[0].partition(":")[0][:MAX_CATEGORY_CHARS] if lines else "") or "unknown"

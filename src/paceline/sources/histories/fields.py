"""Values that every agent's format has. One out of range is dropped, and reported, on decoding."""

from datetime import UTC, datetime
from typing import Annotated, TypeVar

from msgspec import Meta, Raw

from paceline.sources.decoding import Undecodable, decoded
from paceline.sources.histories.rows import UNKNOWN

T = TypeVar("T")

MAX_MS = 7_258_118_400_000
"""The year 2200: later times would not fit 64 bits as nanoseconds."""
TOO_LARGE = 1 << 53
"""A ready-made record's number from here up is taken as unknown: a float may have lost digits of it."""
Count = Annotated[int, Meta(ge=0, le=10**12)]
Millis = Annotated[int, Meta(ge=0, le=MAX_MS)]
NOTHING = Raw(b"null")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNKNOWN_RECORD = "record of an unknown type"


def ms_of(moment: datetime | None) -> int:
    if moment is None:
        return UNKNOWN
    try:
        since = moment - _EPOCH
    except TypeError:  # it names no zone
        return ms_of(moment.replace(tzinfo=UTC))
    ms = since.days * 86_400_000 + (since.seconds * 1000 + since.microseconds // 1000)  # quicker than dividing it
    return ms if 0 <= ms <= MAX_MS else UNKNOWN


def known(count: int | None) -> int:
    return UNKNOWN if count is None else count


def peek(text: Raw | bytes | str, shape: type[T]) -> T | None:
    """Decode a value whose shape is up to a tool or a plug-in, so that a misfit is no damage."""
    try:
        return decoded(text, shape)
    except Undecodable:
        return None


def peek_file(path: str, shape: type[T]) -> T | None:
    """Likewise for a small file that may lie beside a transcript."""
    try:
        with open(path, "rb", buffering=0) as file:
            return peek(file.read(), shape)
    except OSError:
        return None

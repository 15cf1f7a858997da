"""Typed JSON decoding in which a bad value costs only itself."""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.compression import open_bytes

T = TypeVar("T")

REJECTED = (msgspec.MsgspecError, UnicodeError, RecursionError)
MAX_BAD_VALUES = 32
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


class Undecodable(Exception):
    """Text of which nothing can be kept. The message is a reason that quotes none of it."""

    def __init__(self, reason: str, place: str = "") -> None:
        super().__init__(reason)
        self.place = place


decoder_of: Callable[[Any], "msgspec.json.Decoder[Any]"] = cache(msgspec.json.Decoder)


def salvage(text: bytes, shape: type[T], dropped: Callable[[str], None]) -> T:
    """Decode what msgspec rejected, telling `dropped` the reason for each value left out.

    Python and JavaScript writers produce bare `NaN` and lone surrogates, which only `json` takes.
    A non-finite number reaches `shape` as the text `NaN`, `Infinity` or `-Infinity`.
    """
    reasons: list[str] = []
    try:
        tree = json.loads(text.decode(json.detect_encoding(text), "replace"), parse_constant=str, parse_float=_finite)
        while len(reasons) <= MAX_BAD_VALUES:
            try:
                value: T = decoder_of(shape).decode(json.dumps(tree, ensure_ascii=False).encode(errors="replace"))
            except msgspec.ValidationError as error:
                reasons.append(_drop(tree, str(error)))
            else:
                for reason in reasons:
                    dropped(reason)
                return value
    except json.JSONDecodeError as error:
        raise Undecodable("not valid JSON", f":{error.lineno}:{error.colno}") from None
    except RecursionError:
        raise Undecodable("JSON nested too deeply") from None
    except ValueError:
        raise Undecodable("JSON with a number of thousands of digits") from None
    raise Undecodable("JSON with too many values of the wrong type")


def read_document(path: StrPath, shape: type[T], skipped: Skipped) -> T:
    """Decode a file that is one JSON value. Raises `Refused` if nothing of it can be kept."""
    with open_bytes(path) as stream:
        text = stream.read().removeprefix(BOM_UTF8)
    try:
        value: T = decoder_of(shape).decode(text)
    except REJECTED:
        if not text.strip():
            raise Refused(f"{path}: the file is empty") from None
        try:
            return salvage(text, shape, lambda reason: skipped.add(reason, str(path)))
        except Undecodable as error:
            raise Refused(f"{path}{error.place}: {error}") from None
    return value


def _finite(literal: str) -> float | str:
    number = float(literal)
    return number if math.isfinite(number) else json.dumps(number)


def _drop(tree: Any, complaint: str) -> str:
    """Delete the value that msgspec's message points at, and say why."""
    # msgspec writes a dict's key as `[...]`, so a fault below one costs that whole dict.
    where = complaint.rpartition("`$")[2].rstrip("`").partition("[...]")[0] if " - at `" in complaint else ""
    steps = [name or int(index) for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", where)]
    try:
        for step in steps[:-1]:
            tree = tree[step]
        value = tree.pop(steps[-1])
    except (LookupError, TypeError, AttributeError):
        raise Undecodable("JSON of an unexpected shape") from None
    field = ".".join(step for step in steps if isinstance(step, str)) or "a list"
    return f"{'NaN or Infinity' if value in _NOT_FINITE else 'invalid value'} in {field}"

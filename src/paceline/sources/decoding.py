"""Typed JSON decoding in which a bad value costs only itself."""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from operator import getitem
from typing import Any, TypeVar

import msgspec

from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.compression import open_bytes

T = TypeVar("T")

REJECTED = (msgspec.MsgspecError, UnicodeError, RecursionError)
MAX_BAD_VALUES = 32
"""In one line or document. A field that has the wrong type throughout a list is one."""
_NUMBER = re.compile(r"\s*-?(?:0|[1-9][0-9]{0,18})(?:\.[0-9]{1,20})?\s*")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


class Undecodable(Exception):
    """Text of which nothing can be kept. The message is a reason that quotes none of it."""

    def __init__(self, reason: str, place: str = "") -> None:
        super().__init__(reason)
        self.place = place


decoder_of: Callable[[Any], "msgspec.json.Decoder[Any]"] = cache(msgspec.json.Decoder)


def decoded(text: bytes | str | msgspec.Raw, shape: type[T], dropped: Callable[[str], None] = lambda _: None) -> T:
    """Raises `Undecodable` if nothing can be kept."""
    try:
        value: T = decoder_of(shape).decode(text)
    except REJECTED:
        return salvage(text.encode(errors="replace") if isinstance(text, str) else bytes(text), shape, dropped)
    return value


def salvage(text: bytes, shape: type[T], dropped: Callable[[str], None]) -> T:
    """Decode what msgspec rejected, telling `dropped` the reason for each value left out.

    Python and JavaScript writers produce bare `NaN` and lone surrogates, which only `json` takes.
    A non-finite number reaches `shape` as the text `NaN`, `Infinity` or `-Infinity`.
    Spreadsheets, pandas and gateways write 12 as `12.0` or `"12"`, and both are read as 12.
    """
    reasons: list[str] = []
    try:
        tree = json.loads(text.decode(json.detect_encoding(text), "replace"), parse_constant=str, parse_float=_finite)
        for _ in range(MAX_BAD_VALUES + 1):
            try:
                value: T = decoder_of(shape).decode(json.dumps(tree, ensure_ascii=False).encode(errors="replace"))
            except msgspec.ValidationError as error:
                reasons += _mend(tree, str(error))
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
    with suppress(MemoryError):  # which holds what was read for as long as it lives
        with open_bytes(path) as stream:
            text = stream.read().removeprefix(BOM_UTF8)
        try:
            return decoded(text, shape, lambda reason: skipped.add(reason, str(path)))
        except Undecodable as error:
            raise Refused(f"{path}{error.place}: {error}" if text.strip() else f"{path}: the file is empty") from None
    raise Refused(f"{path}: too little memory to read the file whole")


def _finite(literal: str) -> int | float | str:
    if literal.endswith(".0") and len(literal) < 23:
        return int(literal[:-2])
    number = float(literal)
    if number.is_integer() and abs(number) < 2**53:  # a larger one may have lost digits
        return int(number)
    return number if math.isfinite(number) else json.dumps(number)


def _mend(tree: Any, complaint: str) -> list[str]:
    """Convert or delete the value that msgspec's message points at, and say why for each that is deleted."""
    # msgspec writes a dict's key as `[...]`, so a fault below one costs that whole dict.
    where = complaint.rpartition("`$")[2].rstrip("`") if " - at `" in complaint else ""
    where, in_dict, _ = where.partition("[...]")
    steps = [name or int(index) for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", where)]
    try:
        owner, last = reduce(getitem, steps[:-1], tree), steps[-1]
        kind = type(owner[last])
    except (LookupError, TypeError):
        raise Undecodable("JSON of an unexpected shape") from None
    wanted = None if in_dict else re.match("Expected `([^`]+)`, got", complaint)
    owners = [owner]
    if wanted and isinstance(last, str):
        owners = [each for each in _alike(tree, steps[:-1]) if last in each and type(each[last]) is kind]
    reasons, field = [], ".".join(step for step in steps if isinstance(step, str)) or "a list"
    for owner in owners:
        if wanted and kind is str and re.search("int|float", wanted[1]) and _NUMBER.fullmatch(owner[last]):
            owner[last] = json.loads(owner[last].strip(), parse_float=_finite)
        else:
            reasons.append(f"{'NaN or Infinity' if owner.pop(last) in _NOT_FINITE else 'invalid value'} in {field}")
    return reasons


def _alike(tree: Any, steps: list[Any]) -> list[dict[str, Any]]:
    """The objects at this place in every item of the lists on the way."""
    nodes = [tree]
    for step in steps:
        if isinstance(step, int):
            nodes = [item for node in nodes if isinstance(node, list) for item in node]
        else:
            nodes = [node.get(step) for node in nodes if isinstance(node, dict)]
    return [node for node in nodes if isinstance(node, dict)]

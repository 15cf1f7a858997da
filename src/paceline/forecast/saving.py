"""Models as bytes: the shipped prior as JSON, and fitted ones in a form that loads at once."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from paceline.forecast.curve import Curve
from paceline.forecast.model import Model
from paceline.problems import Refused
from paceline.records import Unit

T = TypeVar("T")

PRIOR_VERSION = 1
DECIMALS = 5


class _Versioned(msgspec.Struct):
    version: int


class Prior(_Versioned):
    credit: str
    curves: dict[Unit, Curve]
    """For a run of which nothing is known: an answer that needs no NumPy."""
    models: dict[Unit, Model]


def prior_as_json(prior: Prior) -> bytes:
    tree = with_floats(msgspec.to_builtins(prior, enc_hook=np.ndarray.tolist), lambda number: round(number, DECIMALS))
    return msgspec.json.encode(tree).replace(b"],[", b"],\n[") + b"\n"


def prior_from_json(text: bytes, place: str) -> Prior:
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) > PRIOR_VERSION:
            raise Refused(f"{place}: a prior of format {version}, which needs a newer paceline")
        return msgspec.json.decode(text, type=Prior, dec_hook=lambda _, values: np.array(values, dtype=np.float64))
    except msgspec.MsgspecError as error:
        raise Refused(f"{place}: the prior is damaged ({error}); install paceline again") from None


def packed(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=lambda array: (array.shape, array.tobytes()))


def unpacked(content: bytes, shape: type[T]) -> T | None:
    """`None` if it is damaged, or was packed as something else."""
    try:
        return msgspec.msgpack.decode(
            content, type=shape, dec_hook=lambda _, parts: np.frombuffer(parts[1]).reshape(parts[0])
        )
    except (msgspec.MsgspecError, ValueError, LookupError):
        return None


def with_floats(tree: Any, change: Callable[[float], float]) -> Any:
    """A copy of JSON's builtins with `change` made to every float, and no negative zero."""
    if isinstance(tree, dict):
        return {name: with_floats(branch, change) for name, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return [with_floats(branch, change) for branch in tree]
    return change(tree) + 0.0 if isinstance(tree, float) else tree

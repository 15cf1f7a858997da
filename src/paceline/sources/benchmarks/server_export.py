"""AIPerf's `server_metrics_export.json`, which can be gigabytes of time slices around a few statistics."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BufferedIOBase
from pathlib import Path
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from paceline.facts.server_readings import Series, ServerMetrics, Stats
from paceline.problems import Refused
from paceline.sources.benchmarks.values import number_in
from paceline.sources.compression import open_bytes
from paceline.sources.decoding import REJECTED, Undecodable, decoded, decoder_of, salvage
from paceline.sources.jsonl import BLOCK_BYTES

MAX_KEPT_BYTES = 1 << 30
MAX_STAT = 1e100
"""Far above any real reading, and low enough that sums and products stay finite."""

_SLICES = re.compile(rb'"timeslices"\s{0,40}:\s{0,40}\[')
_SLICES_BYTES = 96
_SERIES = re.compile(rb'\{\s*"endpoint_url"')
_CONDENSED_BYTES = 1 << 20
_Stray = str | float | bool | None


class _Stats(Struct, gc=False, omit_defaults=True):
    total: Any = None
    sum: Any = None
    max: Any = None
    avg: Any = None


class _Series(Struct, gc=False):
    endpoint_url: Any = None
    labels: Raw = Raw(b"null")
    stats: _Stats | list[Any] | _Stray = None


class _Metric(Struct, gc=False):
    series: list[_Series | list[Any] | _Stray] | dict[str, Any] | _Stray = None


_METRIC: Any = _Metric | list[Any] | _Stray


class _Export(Struct):
    metrics: dict[str, Raw] | None = None


def read_server_export(path: Path) -> ServerMetrics:
    """Raises `Refused` for a file that is torn or no export. An empty one has no metrics."""
    with open_bytes(path) as stream:
        text = _without_slices(stream, path)
    if not text or text.isspace():
        return {}
    try:
        try:
            export: _Export = _decoded(text, _Export)
        except REJECTED:
            export = salvage(bytes(text), _Export, lambda reason: None)
        del text
        labels = cache(_labels)  # an engine's are the same in every metric
        return {name: _series_of(metric, labels) for name, metric in (export.metrics or {}).items()}
    except Undecodable as error:
        raise Refused(f"{path}: {error}") from None


def _decoded(text: bytes | bytearray, shape: object) -> Any:
    """The usual damage is mended in the text, since `salvage` takes ten times the time and memory."""
    with suppress(*REJECTED):
        return decoder_of(shape).decode(text)
    for word in (b"NaN", b"Infinity", b"-Infinity") if b"Infinity" in text else (b"NaN",):
        # As a text that is no number, and of equal length, which is quicker. Within a text this leaves no valid JSON.
        text = text.replace(b": " + word, b':"' + b"?" * (len(word) - 1) + b'"')
    with suppress(UnicodeError):
        return decoder_of(shape).decode(text)
    return decoder_of(shape).decode(text.decode(errors="replace"))


def _without_slices(stream: BufferedIOBase, path: Path) -> bytearray:
    """The document with each `timeslices` list emptied.

    Slices hold only numbers and fixed keys, so a list ends where its brackets balance. Searching
    for those is several times faster than parsing, and a bare NaN among the slices does no harm.
    """
    kept = bytearray()
    depth = condensed = 0
    held = stream.read(len(BOM_UTF8)).removeprefix(BOM_UTF8)
    while fresh := stream.read(BLOCK_BYTES):
        block, held, at = held + fresh, b"", 0
        while at < len(block):
            if depth:
                at, depth = _pass_list(block, at, depth)
            elif key := _SLICES.search(block, at):
                kept += block[at : key.end()] + b"]"
                at, depth = key.end(), 1
            else:
                cut = max(at, len(block) - _SLICES_BYTES)  # the key may straddle two blocks
                kept += block[at:cut]
                held, at = block[cut:], len(block)
        if len(kept) - condensed > _CONDENSED_BYTES:
            kept[condensed:] = b'"series"'.join(map(_condensed, kept[condensed:].split(b'"series"')))
            condensed = len(kept)
        if len(kept) > MAX_KEPT_BYTES:
            raise Refused(f"{path}: over {MAX_KEPT_BYTES >> 30} GiB besides its time slices")
    kept += held
    return kept


def _condensed(text: bytearray) -> bytearray:
    """Part of one metric's list, in which the series that are whole keep only what is read of them."""
    last = text.rfind(b"{", 0, max(text.rfind(b'"endpoint_url"'), 0))
    if (first := _SERIES.search(text)) and first.start() < last:
        with suppress(*REJECTED):
            whole = _decoded(b"[" + text[first.start() : last] + b"{}]", list[_Series])
            text[first.start() : last] = msgspec.json.format(msgspec.json.encode(whole[:-1]), indent=-1)[1:-1] + b","
    return text


def _pass_list(block: bytes, at: int, depth: int) -> tuple[int, int]:
    """Move past the next closing bracket, or to the block's end, and give the depth there."""
    closing = block.find(b"]", at)
    end = len(block) if closing < 0 else closing + 1
    if block.find(b"[", at, end) >= 0:  # rare, and `find` is far quicker than `count`
        depth += block.count(b"[", at, end)
    return end, depth - (closing >= 0)


def _series_of(text: Raw, labels: Callable[[bytes], dict[str, str]]) -> list[Series]:
    metric = decoded(text, _METRIC)
    if not isinstance(metric, _Metric) or not isinstance(metric.series, list):
        return []
    return [
        Series(intern(str(series.endpoint_url or "")), labels(bytes(series.labels)), _numbers(series.stats))
        for series in metric.series
        if isinstance(series, _Series)
    ]


def _labels(text: bytes) -> dict[str, str]:
    labels = decoded(text.decode(errors="replace"), object)
    return {name: str(value) for name, value in labels.items() if value is not None} if isinstance(labels, dict) else {}


def _numbers(stats: object) -> Stats:
    return Stats(*map(_number, astuple(stats))) if isinstance(stats, _Stats) else Stats()


def _number(value: Any) -> float | None:
    if value is None:
        return None
    number = value if type(value) is float else number_in(value)
    return number if number is not None and abs(number) < MAX_STAT else math.nan

"""What readers find in histories, and how it is packed to cross processes and to be stored.

A row is one sighting: the same request or run may be seen many times, in part or whole, and
`merge` picks among the sightings. Rows are packed by field name, so a stored chunk lacks only the
fields that were added after it was written. Unknown numbers are -1, and times are milliseconds.
"""

from array import array
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

UNKNOWN = -1
WITHDRAWN = 1 << 30
"""The `version` of a request that turned out to be another one's double."""


def key_of(identity: str) -> int:
    """63 bits that stand for an agent's own ids, on every machine."""
    return xxh3_64_intdigest(identity.encode("utf-8", "replace")) >> 1


def id_of(key: int) -> str:
    return f"{key:016x}"


class RequestRow(Struct, gc=False, array_like=True):
    key: int
    harness: str | None = None
    conversation: str | None = None
    project: str | None = None
    run: int = UNKNOWN
    model: str | None = None
    start_ms: int = UNKNOWN
    end_ms: int = UNKNOWN
    latency_ms: int = UNKNOWN
    input_tokens: int = UNKNOWN
    cache_read_tokens: int = UNKNOWN
    cache_write_tokens: int = UNKNOWN
    cache_write_1h_tokens: int = UNKNOWN
    output_tokens: int = UNKNOWN
    reasoning_tokens: int = UNKNOWN
    web_searches: int = UNKNOWN
    provider: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    finish_reason: str | None = None
    version: int = UNKNOWN
    """A higher one replaces a lower, whatever their counts."""
    original: int = UNKNOWN
    """The key of a main conversation's message, which a side conversation may replay."""
    replay_of: int = UNKNOWN
    """This row is no request if any row has this as its `original`."""
    seen_ms: int = UNKNOWN
    """How far its file went. Of equal copies, the one in the file that stops first is the original."""

    def is_used(self) -> bool:
        return self.output_tokens > 0 or max(self.input_tokens, self.cache_read_tokens, self.cache_write_tokens) > 0


class RunRow(Struct, gc=False, array_like=True):
    key: int
    unit: str
    harness: str | None = None
    session: str | None = None
    project: str | None = None
    model: str | None = None
    effort: str | None = None
    agent_type: str | None = None
    prompt_chars: int = UNKNOWN
    start_ms: int = UNKNOWN
    end_ms: int = UNKNOWN
    active_ms: int = UNKNOWN
    """At the default idle cap, like `asked_ms`."""
    asked_ms: int = UNKNOWN
    wait_ms: int = UNKNOWN
    outcome: str | None = None
    tool_calls: int = UNKNOWN
    tool_errors: int = UNKNOWN
    size: str | None = None
    gap_count: int = UNKNOWN
    """How many of the chunk's `gaps` are this run's: one less than its events."""
    updates: int = UNKNOWN
    """How much was learnt from lines that are not events."""
    link: int = UNKNOWN
    """The key of what the parent says about this sub-agent."""
    seen_ms: int = UNKNOWN
    # Only ready-made records state the rest. For all others it is derived on loading.
    kind: str | None = None
    risk: str | None = None
    contributor: str | None = None
    week: str | None = None
    offset_ms: int = UNKNOWN
    tokens: int = UNKNOWN
    output_tokens: int = UNKNOWN
    parallel_agents: int = UNKNOWN


class LinkRow(Struct, gc=False, array_like=True):
    """What a parent's transcript says about one of its sub-agents."""

    key: int
    agent_type: str | None = None
    outcome: str | None = None


class LimitRow(Struct, gc=False, array_like=True):
    harness: str
    seen_ms: int
    window_s: int
    used_millionths: int
    resets_ms: int = UNKNOWN


ROW_TYPES: dict[str, type[Struct]] = {"requests": RequestRow, "runs": RunRow, "links": LinkRow, "limits": LimitRow}


class Packed(Struct, gc=False, array_like=True):
    """A column of little-endian integers. With `names`, they are places in that list."""

    width: int
    data: memoryview
    names: list[str | None] | None = None


class Chunk(Struct):
    """Rows of one type, as columns. A column that is unknown throughout is left out."""

    length: int
    columns: dict[str, Packed]


class Rows:
    """All that one reading found."""

    def __init__(self) -> None:
        self.requests: list[RequestRow] = []
        self.runs: list[RunRow] = []
        self.links: list[LinkRow] = []
        self.limits: list[LimitRow] = []
        self.gaps: list[int] = []
        """Between each run's events, uncapped; negative where the agent waited for the person."""

    def packed(self) -> dict[str, bytes]:
        """An encoded `Chunk` for each type of row that was found."""
        chunks = {name: _chunk(rows) for name in ROW_TYPES if (rows := getattr(self, name))}
        if self.gaps:
            chunks["runs"].columns["gaps"] = _integers(self.gaps)
        return {name: msgpack.encode(chunk) for name, chunk in chunks.items()}


def links_in(blob: bytes) -> list[LinkRow]:
    """One chunk of links, for callers that cannot afford NumPy."""
    chunk, columns = msgpack.decode(blob, type=Chunk), dict[str, list[Any]]()
    for name, packed in chunk.columns.items():
        values = array("i" if packed.width == 4 else "q", bytes(packed.data))
        columns[name] = [packed.names[value] for value in values] if packed.names else values.tolist()
    return list(map(LinkRow, *(columns.get(name, [None] * chunk.length) for name in LinkRow.__struct_fields__)))


def _chunk(rows: Sequence[Struct]) -> Chunk:
    columns = {}
    for name, values in zip(rows[0].__struct_fields__, zip(*map(astuple, rows), strict=True), strict=True):
        first = values[0]
        if first in (None, UNKNOWN) and values.count(first) == len(values):
            continue
        if isinstance(first, int):
            columns[name] = _integers(values)
        else:
            names = list(dict.fromkeys(values))
            places = dict(zip(names, range(len(names)), strict=True))
            columns[name] = _integers(list(map(places.__getitem__, values)), names)
    return Chunk(len(rows), columns)


def _integers(values: Sequence[int], names: list[Any] | None = None) -> Packed:
    try:
        packed = array("i", values)
    except OverflowError:
        packed = array("q", values)
    return Packed(packed.itemsize, memoryview(packed).cast("B"), names)

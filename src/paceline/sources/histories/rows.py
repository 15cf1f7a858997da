"""What readers find in histories, and how it is packed to cross processes and to be stored.

A row is one sighting: the same request or run may be seen many times, in part or whole, and
`merge` picks among the sightings. Rows are packed by field name, so a stored chunk lacks only the
fields that were added after it was written. Unknown numbers are -1, and times are milliseconds.
"""

import re
import struct
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest

from paceline.transposing import by_field, coded, only

UNKNOWN = -1
WITHDRAWN = 1 << 30
"""The `version` of a request that turned out to be another one's double."""


def key_of(identity: str) -> int:
    """63 bits that stand for an agent's own ids, on every machine."""
    return xxh3_64_intdigest(identity.encode("utf-8", "replace")) >> 1


def id_of(key: int) -> str:
    return f"{key:016x}"


def key_of_id(id: str) -> int:
    """An id of paceline's own is its key, spelt out."""
    return int(id, 16) if re.fullmatch("[0-7][0-9a-f]{15}", id) else key_of(id)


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


Chunks = list[tuple[str, bytes]]
"""Each a type of row and an encoded `Chunk`."""


class Rows:
    """All that one reading found."""

    def __init__(self) -> None:
        self.requests: list[RequestRow] = []
        self.runs: list[RunRow] = []
        self.links: list[LinkRow] = []
        self.limits: list[LimitRow] = []
        self.gaps: list[int] = []
        """Between each run's events, uncapped; negative where the agent waited for the person."""
        self.chunks: Chunks = []
        """Rows that came packed."""

    def last_ms(self, first_request: int = 0, first_run: int = 0) -> int:
        return max([row.end_ms for row in self.runs[first_run:] or self.requests[first_request:]], default=0)

    def stamp(self, first_request: int = 0, first_run: int = 0) -> None:
        """Set `seen_ms` in the rows from these on, which are one file's."""
        seen_ms = self.last_ms(first_request, first_run)
        for request in self.requests[first_request:]:
            request.seen_ms = seen_ms
        for run in self.runs[first_run:]:
            run.seen_ms = seen_ms

    def packed(self) -> Chunks:
        chunks = {name: _chunk(rows) for name in ROW_TYPES if (rows := getattr(self, name))}
        if self.gaps:
            chunks["runs"].columns["gaps"] = _integers(self.gaps)
        return self.chunks + [(name, msgpack.encode(chunk)) for name, chunk in chunks.items()]


def stamped(chunks: Chunks, seen_ms: int) -> Chunks:
    """`Rows.stamp` for rows that had to be packed before their file's end was known."""
    decoded = [(name, msgpack.decode(blob, type=Chunk)) for name, blob in chunks]
    for name, chunk in decoded:
        if name in ("requests", "runs"):
            chunk.columns["seen_ms"] = _integers([seen_ms] * chunk.length)
    return [(name, msgpack.encode(chunk)) for name, chunk in decoded]


def links_in(blob: bytes) -> list[LinkRow]:
    """One chunk of links, for callers that cannot afford NumPy."""
    chunk, columns = msgpack.decode(blob, type=Chunk), dict[str, list[Any]]()
    for name, packed in chunk.columns.items():
        values = struct.unpack(f"<{chunk.length}{'i' if packed.width == 4 else 'q'}", packed.data)
        columns[name] = [packed.names[value] for value in values] if packed.names else list(values)
    return list(map(LinkRow, *(columns.get(name, [None] * chunk.length) for name in LinkRow.__struct_fields__)))


def _chunk(rows: Sequence[Struct]) -> Chunk:
    columns = {}
    for name, values in by_field(rows).items():
        first = values[0]
        same = only(first, values)
        if same and first in (None, UNKNOWN):
            continue
        if isinstance(first, int):
            columns[name] = _integers(values)
        else:
            columns[name] = (
                Packed(4, memoryview(bytes(4 * len(values))), [first]) if same else _integers(*coded(values))
            )
    return Chunk(len(rows), columns)


def _integers(values: Sequence[int], names: list[Any] | None = None) -> Packed:
    try:
        return Packed(4, memoryview(struct.Struct(f"<{len(values)}i").pack(*values)), names)
    except struct.error:
        return Packed(8, memoryview(struct.Struct(f"<{len(values)}q").pack(*values)), names)

"""Packs records that come ready-made, as a table under an export's column names, as the rows of a history."""

from contextlib import suppress

import numpy as np
from msgspec import msgpack

from paceline.facts.export_rows import ALL_COLUMNS
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.histories.fields import TOO_LARGE
from paceline.sources.histories.merge import packed_column
from paceline.sources.histories.rows import ROW_TYPES, UNKNOWN, Chunk, key_of_id
from paceline.tables import Column, Ints, Labels, RequestTable, from_hex

_EXPORTED_AS = {
    "used_millionths": ("used_fraction", 10**6),
    **{name.removesuffix("_ns") + "_ms": (name, 1) for name in ALL_COLUMNS if name.endswith("_ns")},
    **{name.removesuffix("_s") + "_ms": (name, 1000) for name in ALL_COLUMNS if name.endswith("_s")},
}
"""The stored fields that have another name in an export, and what its values are multiplied by."""


def chunk_of(type: str, table: RequestTable, seen_ms: int | None = None) -> bytes:
    """The table has `id`, or `key` in its place."""
    columns: dict[str, Column] = {}
    for field in ROW_TYPES[type].__struct_fields__:
        name, scale = _EXPORTED_AS.get(field, (field, 1))
        column = table.columns.get(name)
        if field == "key":
            columns[field] = _keys(table.labels("id")) if column is None else column
        elif field == "seen_ms" and type != "limits":
            columns |= {field: np.full(len(table), seen_ms)} if seen_ms else {}
        elif isinstance(column, Labels):
            if field == "outcome":  # it was running there, and then
                column = column.renamed(lambda word: "unknown" if word == "running" else word)
            columns[field] = _keys(column) if field == "run" else column
        elif column is not None:
            numbers = column // 10**6 if name.endswith("_ns") else column if scale == 1 else np.rint(column * scale)
            if scale > 1 or numbers.max() >= TOO_LARGE:
                numbers = np.where((numbers >= 0) & (numbers < TOO_LARGE), numbers, UNKNOWN).astype(np.int64)
            columns[field] = numbers
    if type == "runs" and "gaps_ms" in table.columns:
        columns["gap_count"], columns["gaps"] = _gaps(table)
    return msgpack.encode(Chunk(len(table), {name: packed_column(column) for name, column in columns.items()}))


def _gaps(runs: RequestTable) -> tuple[Ints, Ints]:
    """Each run's number of gaps, and all of them. Those that miss its length were cut or edited, and are left out."""
    counts, gaps, decode = [], [], decoder_of(list[int]).decode
    ends = (runs.values(name) for name in ("start_ns", "end_ns"))
    for text, start, end in zip(runs.values("gaps_ms"), *ends, strict=True):
        counts.append(UNKNOWN)
        if text and start and end:
            with suppress(*REJECTED):
                if sum(map(abs, own := decode(f"[{text.replace(' ', ',')}]"))) * 10**6 == end - start:
                    counts[-1] = len(own)
                    gaps += own
    return np.array(counts, np.int64), np.array(gaps, np.int64)


def _keys(column: Labels) -> Ints:
    """All at once if every id is one of paceline's own."""
    codes, ids = column
    if (digests := from_hex([id or "" for id in ids])) and (keys := np.frombuffer(digests, ">i8")).min() >= 0:
        return keys.astype(np.int64)[codes]
    return np.array([key_of_id(id) if id else UNKNOWN for id in ids])[codes]

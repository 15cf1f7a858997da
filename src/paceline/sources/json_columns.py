"""JSON Lines of flat records, read as one list for each field that is in use.

Most of a shape's fields are unused in any one file, and most of its texts are a few words repeated, yet each
costs time in every line. So after the first block, lines are tried as a Struct of just what was seen so far.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, Literal, cast

from msgspec import Struct, defstruct, structs

from paceline.sources.jsonl import Lines
from paceline.transposing import Fields, fields_in_use, only

BLOCK_BYTES = 512 << 10
WORTH_NARROWING = 200
"""The lines in one block."""
FEW_WORDS = 12
MAX_MISSES = 3
"""The blocks that did not fit, after which a field that brings a new word is taken as any text. After twice
as many, nothing more is learned."""

Words = frozenset[str] | None
"""All that a field has held, or `None` if that was not a few texts."""


def column_batches(lines: Lines[Any], kind: str | None = None, *, more_keys: bool = False) -> Iterator[Fields]:
    """With `kind`, a batch is of lines that agree in that field, since each kind fills fields of its own.

    With `more_keys`, lines usually have keys that their shape does not name.
    """
    seen: dict[str, Words] = {}
    misses = 0
    lines.block_bytes = lines.block_bytes or BLOCK_BYTES
    for records in filter(None, lines.batches()):
        batches = [fields_in_use(records)]
        if kind and not only((kinds := batches[0].of(kind))[0], kinds):
            batches = list(map(fields_in_use, _by_kind(records, kinds)))
        if type(records[0]) is lines.shape and len(records) >= WORTH_NARROWING and misses < 2 * MAX_MISSES:
            misses += 1
            for name, words in _words_in(batches).items():
                known = seen.get(name, words)
                seen[name] = known | words if known and words and (words <= known or misses <= MAX_MISSES) else None
            lines.likely = _narrowed(cast(Hashable, lines.shape), frozenset(seen.items()), more_keys)
        yield from batches


def _by_kind(records: list[Struct], kinds: list[object]) -> Iterable[list[Struct]]:
    alike: dict[object, list[Struct]] = defaultdict(list)
    for kind, record in zip(kinds, records, strict=True):
        alike[kind].append(record)
    return alike.values()


def _words_in(batches: list[Fields]) -> dict[str, Words]:
    found: dict[str, set[Any]] = defaultdict(set)
    for batch in batches:
        for name, values in batch.values.items():
            found[name].update(values if isinstance(next(filter(None, values), None), str) else ())
    return {name: frozenset(words - {None}) if 0 < len(words) <= FEW_WORDS else None for name, words in found.items()}


@lru_cache(maxsize=64)
def _narrowed(shape: Any, seen: frozenset[tuple[str, Words]], more_keys: bool) -> type[Struct]:
    """Only a Struct that refuses unknown keys can leave fields out."""
    words = dict.fromkeys(shape.__struct_fields__ if more_keys else ()) | dict(seen)
    kept: list[Any] = []
    for field in _fields(shape):
        if field.name in words:
            few: Any = Literal[(*own, *[None] * (field.default is None))] if (own := words[field.name]) else field.type
            kept.append((field.name, few, field.default))
    return defstruct(shape.__name__, kept, gc=False, kw_only=True, forbid_unknown_fields=not more_keys)


_fields = cache(structs.fields)

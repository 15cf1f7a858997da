"""Reads one large JSON Lines file on every core, with the result that one core would give.

A reader remembers little from more than a turn ago. So each span's reader begins a little early, to
guess the state in which the span before will end. A span whose guess proves wrong is read again.
"""

import os
from copy import deepcopy
from functools import partial
from typing import ClassVar, NamedTuple

from paceline.sources.histories import reader
from paceline.sources.histories.reader import Source, without_collector
from paceline.sources.histories.rows import Chunks, Rows, stamped
from paceline.sources.jsonl import Span, even_spans
from paceline.sources.parallel import map_pieces

SPAN_BYTES = 32 << 20
LEAD_IN_BYTES = 1 << 20
HEAD_BYTES = 4096
"""A file's first lines say what holds for all of it."""


class Reader(reader.Reader):
    DIVISIBLE: ClassVar[bool] = True

    def read_on_all_cores(self, source: Source, rows: Rows) -> None:
        left = os.path.getsize(source.path) - source.offset
        if left < SPAN_BYTES:
            self.read(source, rows)
            return
        done = [_read(self, Span(source.path, source.offset, source.offset + HEAD_BYTES))]
        spans = even_spans(source.path, done[0].source.offset, left, SPAN_BYTES)
        guess = partial(_guess_and_read, done[0].reader, spans[0].start)
        for span, (guessed, part) in zip(spans, map_pieces(guess, spans, left), strict=True):
            actual = done[-1].reader, done[-1].source.offset
            done.append(part if guessed == actual else _read(actual[0], span._replace(start=actual[1])))
        seen_ms = max(part.last_ms for part in done)
        for part in done:
            rows.chunks += stamped(part.chunks, seen_ms) if seen_ms else part.chunks
            source.skipped.merge(part.source.skipped)
        source.offset, source.pending = part.source.offset, part.source.pending
        for name in self.__struct_fields__:
            setattr(self, name, getattr(part.reader, name))


class _Part(NamedTuple):
    """A span's rows, and the state at its end."""

    reader: Reader
    source: Source
    chunks: Chunks
    last_ms: int


def _read(before: Reader, span: Span) -> _Part:
    after, source, rows = deepcopy(before), Source(*span), Rows()
    after.read(source, rows)
    return _Part(after, source, rows.packed(), rows.last_ms())


@without_collector()
def _guess_and_read(head: Reader, head_end: int, span: Span) -> tuple[tuple[Reader, int], _Part]:
    lead_in = LEAD_IN_BYTES if head.__struct_fields__ else 0
    guess, source = deepcopy(head), Source(span.path, max(span.start - lead_in, head_end), span.start)
    guess.read(source, Rows())
    return (guess, source.offset), _read(guess, span._replace(start=source.offset))

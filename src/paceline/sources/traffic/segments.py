"""Reads journal segments, whole or as they grow. A call is identified by its process and its `n`."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from paceline.facts.calls import NO_DIGEST, Call, Ended, NemoState, Started
from paceline.facts.recordings import DIGEST_COLUMNS, Process, Recording, completed, joined, lean_table
from paceline.problems import Skipped
from paceline.sources.compression import is_compressed
from paceline.sources.json_columns import column_batches
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.sources.traffic import JOURNAL
from paceline.sources.traffic.journal import check_version, segments_in
from paceline.tables import Labels, Mask, RequestTable, repeated
from paceline.transposing import Fields

_DIGEST = re.compile(r"[0-9a-fA-F]{16}")
Part = RequestTable | Started | Ended


class Line(Call, gc=False):
    paceline_journal: int = 0
    started: Started | None = None
    ended: Ended | None = None


class Piece(NamedTuple):
    path: str
    parts: list[Part]
    skipped: Skipped
    offset: int


def read_pieces(paths: Sequence[Path]) -> list[Piece]:
    spans = [span for path in paths for span in split(path)]
    return list(map_pieces(read_span, spans, sum(map(os.path.getsize, paths))))


def read_span(span: Span, live: bool = False) -> Piece:
    skipped = Skipped()
    lines = Lines(span, Line, skipped, live=live)
    parts: list[Part] = []
    for batch in column_batches(lines):
        parts += _parts(batch, span.path, skipped)
    return Piece(span.path, _joined(parts), skipped, lines.offset)


def recording_of(folder: Path, pieces: Sequence[Piece], nemo: NemoState | None, skipped: Skipped) -> Recording:
    started: dict[str, Started] = {}
    ended: dict[str, Ended] = {}
    tables: dict[str, list[RequestTable]] = {}
    current: dict[str, str] = {}
    for piece in pieces:
        skipped.merge(piece.skipped)
        for part in piece.parts:
            name = current.get(piece.path) or Path(piece.path).name.partition(".")[0]
            if isinstance(part, Started):
                current[piece.path], started[part.id] = part.id, part
            elif isinstance(part, Ended):
                ended[name] = part
            else:
                tables.setdefault(name, []).append(part)
    for name in tables.keys() - started.keys():
        started[name] = Started(name, int(tables[name][0].ints("start_ns").min()))
    processes = [Process(s, ended.get(s.id)) for s in sorted(started.values(), key=lambda s: (s.at_ns, s.id))]
    calls = completed(joined([table for p in processes for table in tables.get(p.started.id, ())]))
    sizes = [sum(map(len, tables.get(process.started.id, ()))) for process in processes]
    hosts = Labels.of([process.started.host for process in processes])
    calls.columns["process"] = np.arange(len(processes)).repeat(sizes)
    if len(hosts.names) == 1:
        calls.columns["provider"] = repeated(Labels.of(hosts.names), len(calls))
    else:
        calls.columns["provider"] = Labels(hosts.codes.repeat(sizes), hosts.names)
    calls = _each_once(calls, str(folder), skipped)
    lost = _missing(calls, processes)
    marked = any(any(parent.glob("*.incomplete")) for parent in {Path(piece.path).parent for piece in pieces})
    return Recording(str(folder), JOURNAL.name, calls, processes, nemo, lost, marked or lost > 0)


class Tail:
    """Follows every segment of a state folder, reading each line once."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._pieces: dict[Path, Piece] = {}
        self._seen: dict[Path, tuple[int, int]] = {}

    @property
    def pieces(self) -> list[Piece]:
        return list(self._pieces.values())

    def catch_up(self) -> bool:
        """Says whether anything has changed."""
        paths = segments_in(self._state)
        seen = {path: (status.st_ino, status.st_size) for path in paths for status in [path.stat()]}
        pieces = {}
        for path, (inode, size) in seen.items():
            old_inode, old_size = self._seen.get(path, (None, 0))
            if (inode, size) == (old_inode, old_size):
                pieces[path] = self._pieces[path]
            elif inode == old_inode and size > old_size and not is_compressed(path):
                old = self._pieces[path]
                new = read_span(Span(str(path), old.offset), live=True)
                old.skipped.merge(new.skipped)
                pieces[path] = Piece(old.path, _joined(old.parts + new.parts), old.skipped, new.offset)
            else:
                pieces[path] = read_span(Span(str(path)), live=True)
        changed, self._seen, self._pieces = seen != self._seen, seen, pieces
        return changed


def _parts(batch: Fields, path: str, skipped: Skipped) -> list[Part]:
    """Its whole calls, divided by the lines that start or end a process."""
    check_version(path, max(batch.values.pop("paceline_journal", [0])))
    marks = {row: mark for name in ("ended", "started") for row, mark in enumerate(batch.values.pop(name, ())) if mark}
    calls, whole = _calls(batch)
    if not marks and whole.all():
        return [calls]
    whole[list(marks)] = False
    skipped.add("line is not a whole call", path, batch.length - len(marks) - int(whole.sum()))
    parts: list[Part] = []
    start = 0
    for row in sorted(marks):
        parts += [calls.take(start + np.flatnonzero(whole[start:row])), marks[row]]
        start = row
    return [*parts, calls.take(start + np.flatnonzero(whole[start:]))]


def _calls(batch: Fields) -> tuple[RequestTable, Mask]:
    """And which of them are whole."""
    whole = np.ones(batch.length, np.bool_)
    try:
        calls = lean_table(batch)
    except ValueError:
        for digests in (batch.values.get(name, []) for name in DIGEST_COLUMNS):
            for row in (row for row, text in enumerate(digests) if not _DIGEST.fullmatch(text)):
                digests[row], whole[row] = NO_DIGEST, False
        calls = lean_table(batch)
    for name in ("n", "start_ns", "end_ns"):
        whole &= name in calls.columns and calls.ints(name) >= 0
    return calls, whole


def _joined(parts: list[Part]) -> list[Part]:
    """With each run of tables as one."""
    merged: list[Part] = []
    for _, run in groupby(filter(None, parts), type):
        alike = list(run)
        tables = [part for part in alike if isinstance(part, RequestTable)]
        merged += [joined(tables).compact()] if tables else alike
    return merged


def _each_once(calls: RequestTable, place: str, skipped: Skipped) -> RequestTable:
    processes, numbers = calls.ints("process"), calls.ints("n")
    if ((numbers[1:] > numbers[:-1]) | (processes[1:] > processes[:-1])).all():
        return calls
    firsts = np.unique((processes << 41) + numbers, return_index=True)[1]
    skipped.add("copy of a call", place, len(calls) - len(firsts))
    return calls.take(firsts)


def _missing(calls: RequestTable, processes: Sequence[Process]) -> int:
    ends = np.searchsorted(calls.ints("process"), np.arange(len(processes) + 1)).tolist()
    numbers = calls.ints("n")
    made = [
        max(process.ended.calls if process.ended else 0, int(numbers[stop - 1]) + 1 if stop > start else 0)
        for process, start, stop in zip(processes, ends, ends[1:], strict=False)
    ]
    return sum(made) - len(calls)

"""Run rows as a table under `Run`'s names. A run is identified by its contributor, session, start and length."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import Outcome, Run, Size
from paceline.sources.histories.run_columns import run_records
from paceline.sources.json_columns import column_batches
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.sources.runs.rows import RunRow
from paceline.sources.runs.rows import recognises as recognises
from paceline.tables import Column, Ints, Labels, RequestTable, column_of, repeated
from paceline.transposing import Fields
from paceline.words.agent_types import KINDS, RISKS
from paceline.words.texts import as_text

Cleaner = Callable[[str | None], str | None]


def _finder(words: Sequence[str]) -> Cleaner:
    """Finds a word however it was typed: `Bug-fix` is `bugfix`."""
    known = {word.lower(): word for word in words}
    return lambda typed: known.get((typed or "").strip().lower().replace("-", ""))


_TEXTS: dict[str, Cleaner] = {
    **dict.fromkeys(("harness", "effort"), lambda text: text and text.strip().lower()),
    **dict.fromkeys(("model", "contributor", "batch", "project", "week"), lambda text: text and text.strip()),
    "task_kind": _finder(KINDS),
    "risk": _finder(RISKS),
    "size": _finder(get_args(Size)),
    "outcome": _finder(get_args(Outcome)),
}
_KINDS = (
    dict.fromkeys(RunRow.__struct_fields__, int) | dict.fromkeys(_TEXTS, str) | {"duration_s": float, "offset_s": float}
)
_OUR_NAMES = {"task_kind": "kind", "duration_s": "active_s", "retries": "tool_errors", "batch": "session"}
_IDENTITY = ("contributor", "batch", "offset_s", "duration_s")


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    return [run for path in paths for run in run_records(read_table(path, skipped, on_all_cores=True).columns)]


def read_table(path: StrPath, skipped: Skipped, on_all_cores: bool) -> RequestTable:
    """Each run once, with its `key`. Of two copies, one perhaps relabelled, the later wins."""
    spans, size = split(path), os.path.getsize(path)
    pieces = map_pieces(_read_span, spans, size) if on_all_cores else map(_read_span, spans)
    rows = RequestTable.concat(skipped.passing(pieces), len(spans))
    rows.columns["key"] = _with_places(rows, Path(path).name)
    rows.columns |= {name: rows.labels(name).renamed(clean) for name, clean in _TEXTS.items()}
    usable = rows.floats("duration_s") >= 0
    for name in ("task_kind", "risk", "outcome"):
        usable &= ~rows.labels(name).among(None)
    kept = _last_of_each(rows.ints("key"), np.flatnonzero(usable))
    skipped.add("row with no valid task_kind, risk, outcome or duration_s", str(path), int((~usable).sum()))
    skipped.add("copy of a run", str(path), int(usable.sum()) - len(kept))
    columns = {_OUR_NAMES.get(name, name): column for name, column in rows.columns.items()}
    runs = RequestTable(len(rows), columns | {"unit": repeated(Labels.of(["subagent"]), len(rows))})
    return runs if len(kept) == len(runs) else runs.take(kept)


def _read_span(span: Span) -> tuple[RequestTable, Skipped]:
    skipped = Skipped()
    batches = chain([Fields(0, {})], column_batches(Lines(span, RunRow, skipped)))
    return RequestTable.concat(list(map(_table, batches))).compact(), skipped


def _table(rows: Fields) -> RequestTable:
    columns: dict[str, Column] = {name: column_of(kind, rows.of(name)) for name, kind in _KINDS.items()}
    contributors, sessions, starts, lengths = map(rows.of, _IDENTITY)
    keys = _keys(contributors, sessions, _spelt(starts), _spelt(lengths))
    return RequestTable(rows.length, columns | {"key": keys})


def _spelt(seconds: list[float | None]) -> list[str]:
    whole = msgspec.json.encode(seconds).decode()[1:-1]  # thrice as fast as formatting each
    return whole.split(",") if whole.replace(",", "").isdigit() else [f"{each or 0:.15g}" for each in seconds]


def _keys(*identities: Sequence[Any]) -> Ints:
    """`key_of` for each. Stores hold these, so their spelling must never change."""
    ids = [f"row:{who}:{session}:{start}:{length}" for who, session, start, length in zip(*identities, strict=True)]
    return np.asarray(np.frombuffer(b"".join(map(xxh3_64_digest, map(str.encode, ids))), ">u8") >> 1, np.int64)


def _with_places(rows: RequestTable, file: str) -> Ints:
    """Rows that lack the fields of an identity are told apart by their place in the file."""
    keys, lacking = rows.ints("key"), rows.labels("batch").among(None, "") | np.isnan(rows.floats("offset_s"))
    if lacking.any():
        contributors, sessions, _, lengths = map(rows.only(_IDENTITY).take(lacking).values, _IDENTITY)
        places = [f"{as_text(file)}#{row + 1}" for row in np.flatnonzero(lacking).tolist()]
        keys = keys.copy()
        keys[lacking] = _keys(contributors, sessions, places, _spelt(lengths))
    return keys


def _last_of_each(keys: Ints, rows: Ints) -> Ints:
    """Each in the place of its first copy."""
    ordered = np.sort(keys[rows])
    if (ordered[1:] != ordered[:-1]).all():
        return rows
    firsts, lasts = (np.unique(keys[order], return_index=True)[1] for order in (rows, rows[::-1]))
    return rows[::-1][lasts[np.argsort(firsts)]]

"""The runs that stand, as columns, with all that depends on other runs or on the user's settings."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.records import IDLE_CAP_S, After, Before, Kind, Run
from paceline.sources.histories.merge import Sightings, places_in
from paceline.sources.histories.request_columns import ids_of, in_units_of
from paceline.sources.histories.session_clock import offsets_ms, peak_overlaps
from paceline.tables import Column, Ints, Labels, Mask, RequestTable
from paceline.words.agent_types import kind_and_risk

RunColumns = dict[str, Column]
"""The fields of `Before` and `After`; `start_ns`, `end_ns`, `week`, `offset_s`; and `key`, the id as a number."""

_TEXT = "unit harness model effort kind risk agent_type contributor project session outcome size week".split()  # noqa: SIM905
_COUNTS = ("key", "prompt_chars", "tool_calls", "tool_errors", "tokens", "output_tokens", "parallel_agents")
_TIMES = ("start_ns", "end_ns", "active_s", "asked_s", "wait_s", "offset_s")
_DAY_MS = 86_400_000


class Shaping(NamedTuple):
    """What the user has said about runs, and the time."""

    now_ms: int
    idle_cap_s: float = IDLE_CAP_S
    kind_map: Mapping[str, Kind] = {}
    labels: Sequence[tuple[int, str | None, str | None]] = ()
    """A run's key, its kind and its risk, by ascending key."""


def run_columns(
    seen: Sightings, rows: NDArray[np.intp], links: tuple[Sightings, NDArray[np.intp]], shaping: Shaping
) -> RunColumns:
    """Oldest first, after the runs that have no clock time."""
    starts = np.asarray(seen.column("start_ms", rows))
    if (starts[1:] < starts[:-1]).any():
        rows = rows[np.argsort(starts, kind="stable")]
    runs: dict[str, Any] = {name: seen.column(name, rows) for name in (*_TEXT, *_COUNTS)}
    ms: dict[str, Any] = {name: seen.column(name.rpartition("_")[0] + "_ms", rows) for name in _TIMES}
    own = np.asarray(seen.column("gap_count", rows)) >= 0
    if links[0].length:
        _follow_links(runs, seen.ints("link")[rows], *links)
    _fill_weeks(runs, ms["start_ns"])
    _apply_labels(runs, shaping)
    kept = np.ones(len(rows), np.bool_)
    if (imported := ms["start_ns"] < 0).any() and not imported.all():
        from paceline.sources.histories.imported_runs import same_runs

        copies, originals = same_runs(runs, ms["active_s"], imported)
        kept[copies] = False
        labelled = ~(runs["kind"].among("other") & runs["risk"].among("normal"))[copies]
        for name in ("kind", "risk"):
            runs[name].codes[originals[labelled]] = runs[name].codes[copies[labelled]]
    _fill_kinds(runs, shaping.kind_map)
    _apply_labels(runs, shaping)
    cap_ms = shaping.idle_cap_s * 1000
    if shaping.idle_cap_s != IDLE_CAP_S:
        gaps, owners = seen.gaps()
        for name, lengths in (("active_s", np.abs(gaps)), ("asked_s", np.maximum(-gaps, 0))):
            capped = np.bincount(owners, np.minimum(lengths, cap_ms), seen.length)[rows]
            ms[name] = np.where(own & (ms[name] >= 0), capped, ms[name])
    _fill_outcomes(runs, (ms["wait_s"] < 0) & (shaping.now_ms - ms["end_ns"] <= cap_ms))
    _fill_session_facts(runs, ms, np.flatnonzero(own), cap_ms)
    runs |= {name: in_units_of(name, ms.pop(name)) for name in _TIMES}
    return runs if kept.all() else taken(runs, kept)


def add_tokens(runs: RunColumns, requests: Sightings, rows: NDArray[np.intp]) -> None:
    """Each request counts for one run, however many copies of either there were."""
    keys = np.asarray(runs["key"])
    order = np.argsort(keys)
    places = places_in(keys[order], requests.ints("run")[rows])
    rows, places = rows[places >= 0], order[places[places >= 0]]
    used, sums = np.bincount(places, minlength=len(keys)) > 0, np.zeros(len(keys), np.int64)
    for name, parts in (("output_tokens", ["output_tokens"]), ("tokens", ["input_tokens", "cache_write_tokens"])):
        for part in parts:
            np.add.at(sums, places, np.maximum(requests.ints(part)[rows], 0))
        runs[name] = np.where(used, sums, np.asarray(runs[name]))


def add_gaps(runs: RunColumns, seen: Sightings, rows: NDArray[np.intp]) -> None:
    """As text, for an export: with them another machine can apply another idle cap."""
    gaps, counts = seen.gaps()[0].tolist(), seen.ints("gap_count")
    ends = np.cumsum(np.maximum(counts, 0))
    texts = {
        key: " ".join(map(str, gaps[end - count : end]))
        for key, count, end in zip(*(column[rows].tolist() for column in (seen.ints("key"), counts, ends)), strict=True)
        if count > 0
    }
    runs["gaps_ms"] = Labels.of(list(map(texts.get, np.asarray(runs["key"]).tolist())))


def taken(runs: RunColumns, rows: Mask | NDArray[np.intp]) -> RunColumns:
    return RequestTable(len(runs["key"]), runs).take(rows).columns


def run_records(runs: RunColumns) -> list[Run]:
    """Here a column may be left out, and `id` may stand in place of `key`."""
    ids = runs["id"].tolist() if "id" in runs else ids_of(np.asarray(runs["key"]))
    table = RequestTable(len(ids), runs)

    def values(name: str) -> Iterable[Any]:
        return table.values(name) if name in runs else repeat(None)

    befores = map(Before, *map(values, Before.__struct_fields__))
    afters = map(After, *map(values, After.__struct_fields__))
    return list(map(Run, ids, befores, afters, *map(values, ("start_ns", "end_ns", "week", "offset_s"))))


def _filled(column: Labels, rows: Mask, other: Labels) -> Labels:
    """`column`, with `other` in those `rows`."""
    if not rows.any():
        return column
    names = list(dict.fromkeys([*column.names, *other.names]))
    renumbered = np.array([names.index(name) for name in other.names], np.int32)
    return Labels(np.where(rows, renumbered[other.codes], column.codes), names)


def _follow_links(runs: dict[str, Any], keys: Ints, links: Sightings, rows: NDArray[np.intp]) -> None:
    rows = rows[np.argsort(links.ints("key")[rows])]
    places = places_in(links.ints("key")[rows], keys)
    for name in ("agent_type", "outcome"):
        codes, names = links.labels(name)
        runs[name] = _filled(runs[name], runs[name].among(None) & (places >= 0), Labels(codes[rows[places]], names))


def _fill_weeks(runs: dict[str, Any], start_ms: Ints) -> None:
    """`start_ms` ascends."""
    if len(start_ms) and start_ms[-1] >= 0:
        weeks = (start_ms // _DAY_MS + 3) // 7  # 1970 began on a Thursday
        firsts = np.diff(weeks, prepend=weeks[0] - 1) > 0
        days = (date(1970, 1, 1) + timedelta(weeks=week) for week in weeks[firsts].tolist())
        derived = Labels((np.cumsum(firsts) - 1).astype(np.int32), [day.strftime("%G-W%V") for day in days])
        runs["week"] = _filled(runs["week"], start_ms >= 0, derived)


def _fill_kinds(runs: dict[str, Any], kind_map: Mapping[str, Kind]) -> None:
    codes, types = runs["agent_type"]
    plain, mapped = ([kind_and_risk(name, chosen_map) for name in types] for chosen_map in (None, kind_map))
    overridden = np.array([one != other for one, other in zip(plain, mapped, strict=True)])[codes]
    runs["kind"] = _filled(runs["kind"], runs["kind"].among(None) | overridden, Labels(codes, [k for k, _ in mapped]))
    runs["risk"] = _filled(runs["risk"], runs["risk"].among(None), Labels(codes, [risk for _, risk in mapped]))


def _apply_labels(runs: dict[str, Any], shaping: Shaping) -> None:
    if shaping.labels:
        keys, kinds, risks = zip(*shaping.labels, strict=True)
        places = places_in(np.array(keys), runs["key"])
        for name, (codes, names) in (("kind", Labels.of(kinds)), ("risk", Labels.of(risks))):
            stated = Labels(codes[places], names)
            runs[name] = _filled(runs[name], (places >= 0) & ~stated.among(None), stated)


def _fill_outcomes(runs: dict[str, Any], recent: Mask) -> None:
    guess = Labels(recent.astype(np.int32), ["unknown", "running"])
    runs["outcome"] = _filled(runs["outcome"], runs["outcome"].among(None), guess)


def _fill_session_facts(runs: dict[str, Any], ms: dict[str, Any], own: NDArray[np.intp], cap_ms: float) -> None:
    """Imported runs keep what they state, and are left out: their session is not all here."""
    if len(own):
        sessions = runs["session"].codes[own].astype(np.int64)
        start, end = ms["start_ns"][own], ms["end_ns"][own]
        ms["offset_s"][own] = offsets_ms(sessions, start, ms["active_s"][own].astype(np.int64), round(cap_ms))
        runs["parallel_agents"][own] = peak_overlaps(sessions * 2 + runs["unit"].among("turn")[own], start, end)

"""Takes over NeMo's state when a proxy first starts on it. NeMo's own files are only read."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, json

from paceline.facts.calls import JOURNAL_FOLDER, JOURNAL_VERSION, METRICS_FILE, NemoState, Started
from paceline.files import write_whole
from paceline.problems import Skipped
from paceline.records import NS_PER_S
from paceline.sources.jsonl import Lines, Span
from paceline.sources.traffic.carried import CARRIED_FILE, Carried, carried_in
from paceline.sources.traffic.diskcache import DATABASE
from paceline.sources.traffic.journal import segments_in
from paceline.sources.traffic.nemo_cache import add_keys
from paceline.sources.traffic.nemo_state import STATS_FOLDER, NothingToRead, output_folder, read_states


class _Header(Struct):
    started: Started | None = None


def carry_over(state: Path, metrics_file: Path, tell: Callable[[str], None]) -> NemoState | None:
    """What this state folder carries on from. Raises `Refused` for a journal of a newer format."""
    segments = segments_in(state)
    if carried := carried_in(state):
        return carried
    folders = [folder / below for folder in (state, metrics_file.parent) for below in ("", "cache")]
    places = [*(folder / STATS_FOLDER / DATABASE for folder in folders), state / METRICS_FILE, metrics_file]
    skipped = Skipped()
    states, faults = read_states([path for path in dict.fromkeys(places) if path.is_file()], skipped)
    for fault in faults:
        if not isinstance(fault, NothingToRead):
            tell(f"not carried over: {fault}")
    if not states:
        return None
    path, nemo, calls = max(states, key=lambda account: account.size)
    if segments and _begun_s(segments[0]) < nemo.last_request_time:
        return None  # NeMo is in front, and the journal has seen these calls
    from paceline.facts.recordings import call_records

    nemo.calls = call_records(calls)
    add_keys(nemo, output_folder(path), skipped)
    write_whole(state / JOURNAL_FOLDER / CARRIED_FILE, json.encode(Carried(JOURNAL_VERSION, nemo)))
    exactness = f"approximate: {nemo.approximate}" if nemo.approximate else "exact"
    tell(f"carrying on from {nemo.count:,} calls in {path} ({exactness})")
    for reason, number in skipped.counts.items():
        tell(f"skipped {number:,} x {reason}")
    return nemo


def _begun_s(segment: Path) -> float:
    first = next(iter(Lines(Span(str(segment), 0, 1), _Header, Skipped())), None)
    return first.started.at_ns / NS_PER_S if first and first.started else 0

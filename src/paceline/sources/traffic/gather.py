"""Sorts the files that were found into recordings, in which no call occurs twice."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from paceline.facts.benchmark import prompt_tokens
from paceline.facts.calls import JOURNAL_FOLDER, NemoState, Started
from paceline.facts.recordings import Recording
from paceline.problems import Refused, Skipped
from paceline.records import NS_PER_S
from paceline.sources.registry import Found
from paceline.sources.traffic import CARRIED, EXPORT, JOURNAL, NEMO_STATE, NEMO_TRAFFIC
from paceline.sources.traffic.carried import read_carried
from paceline.sources.traffic.nemo_state import Account, output_folder, read_states
from paceline.sources.traffic.nemo_traffic import read_traffic
from paceline.sources.traffic.segments import Piece, read_pieces, recording_of
from paceline.tables import Ints, Mask, RequestTable

SAME_CALL_WITHIN_NS = 5 * NS_PER_S
BEHIND_NEMO = "call of NeMo's, in favour of the journal of the proxy behind it"


def read_recordings(found: Found, skipped: Skipped) -> list[Recording]:
    """Raises `Refused` if they hold no call."""
    journals = _journals(found.get(JOURNAL.name, []), found.get(CARRIED.name, []), skipped)
    recordings = list(journals)
    states, faults = read_states(found.get(NEMO_STATE.name, []), skipped)
    for account in states:
        place, whole = str(account.path), account.size
        if carried := [j.nemo for j in journals if j.nemo and _is_carried(account, j.nemo, j.name)]:
            skipped.add(
                "call that NeMo recorded after its state was carried over", place, max(whole - carried[0].count, 0)
            )
            continue
        if seen := [journal for journal in journals if _in_journals(_last_call(account), [journal]).all()]:
            account = _before(account, int(seen[0].calls.ints("start_ns").min()))
            skipped.add(BEHIND_NEMO, place, whole - account.size)
        if account.size:
            recordings.append(
                Recording(str(output_folder(account.path)), NEMO_STATE.name, account.calls, nemo=account.state)
            )
    if paths := found.get(NEMO_TRAFFIC.name):
        traffic = read_traffic(paths, skipped)
        twice = _in_journals(traffic.calls, journals)
        skipped.add(BEHIND_NEMO, traffic.name, int(twice.sum()))
        recordings.append(traffic._replace(calls=traffic.calls.take(~twice)) if twice.any() else traffic)
    if paths := found.get(EXPORT.name):
        from paceline.sources.traffic import exported

        recordings += exported.read_recordings(paths, recordings, skipped)
    if used := list(filter(has_calls, recordings)):
        return used
    if not recordings:
        raise faults[0] if faults else Refused(f"{next(iter(found.values()))[0]}: no call to a model was recorded")
    raise no_calls(recordings[0], skipped)


def no_calls(recording: Recording, skipped: Skipped) -> Refused:
    unwritten = " (the journal could not be written)" * recording.incomplete
    cause = next((f" ({place}: {reason})" for reason, place in skipped.first_at.items()), unwritten)
    return Refused(f"{recording.name}: no call to a model was recorded{cause}")


def has_calls(recording: Recording) -> bool:
    return recording.nemo is not None or not recording.calls.labels("api").among("other").all()


def _journals(segments: Sequence[Path], carried: Sequence[Path], skipped: Skipped) -> list[Recording]:
    """One for each state folder; folders that share a process are copies of one another."""
    pieces = read_pieces(segments)
    home: dict[Path, Path] = {folder: folder for folder in map(_state_folder, [*segments, *carried])}
    first_in: dict[str, Path] = {}
    for piece in pieces:
        for part in piece.parts:
            if isinstance(part, Started):
                here = _state_folder(Path(piece.path))
                old, new = home[here], home[first_in.setdefault(part.id, here)]
                if old != new:
                    home = {folder: new if to == old else to for folder, to in home.items()}
    by_folder: dict[Path, list[Piece]] = {folder: [] for folder in home.values()}
    for piece in pieces:
        by_folder[home[_state_folder(Path(piece.path))]].append(piece)
    nemo = {home[_state_folder(path)]: read_carried(path, skipped) for path in carried}
    return [recording_of(folder, own, nemo.get(folder), skipped) for folder, own in by_folder.items()]


def _state_folder(path: Path) -> Path:
    return path.parent.parent if path.parent.name == JOURNAL_FOLDER else path.parent


def _is_carried(account: Account, carried: NemoState, folder: str) -> bool:
    return bool({*account.state.marks} & {*carried.marks}) or str(output_folder(account.path)) == folder


def _before(account: Account, start_ns: int) -> Account:
    """What NeMo counted before the proxy was put behind it. Only rows can be divided."""
    path, state, calls = account
    runs = {name: run for name, run in state.runs.items() if (run.last_request_time or 0) * NS_PER_S < start_ns}
    return Account(path, NemoState(state.marks, runs=runs), calls.take(calls.ints("end_ns") < start_ns))


def _last_call(account: Account) -> RequestTable:
    if len(successes := np.flatnonzero(account.calls.labels("error").among(None))):
        call = account.calls.take(successes[-1:])
        return call if call.ints("output_tokens")[0] >= 0 else call.only(["end_ns"])
    return RequestTable(1, {"end_ns": np.array([round(account.state.last_request_time * NS_PER_S)])})


def _in_journals(calls: RequestTable, journals: Sequence[Recording]) -> Mask:
    """With NeMo in front of the proxy, both see a call: at one time, and with the same model and counts."""
    counted = "output_tokens" in calls.columns

    def signs(table: RequestTable, shift: int = 0) -> Ints:
        moments = table.ints("end_ns") // SAME_CALL_WITHIN_NS + shift
        return (
            (prompt_tokens(table) * 1_000_003 + table.ints("output_tokens")) * (2**31 - 1) + moments
            if counted
            else moments
        )

    twice = np.zeros(len(calls), np.bool_)
    for journal in journals:
        theirs = np.concatenate([signs(journal.calls, shift) for shift in (-1, 0, 1)])
        twice |= np.isin(signs(calls), theirs) & calls.labels("model").among(None, *journal.calls.labels("model").names)
    return twice

"""An export of recorded traffic. Its calls keep all that tells a retry from a sample, and are judged again."""

from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from paceline.facts.calls import NO_DIGEST, Call, NemoState
from paceline.facts.recordings import DIGEST_COLUMNS, Process, Recording, call_table, completed
from paceline.problems import Refused, Skipped
from paceline.sources.export_parts import Part, details_of, read_parts
from paceline.sources.exports import family_of
from paceline.tables import Column, Labels, RequestTable, from_hex

_KEPT = (*Call.__struct_fields__, "provider", "process", "benchmark", "superseded")
_NUMBERS = {
    name: int(column[0])
    for name, column in call_table([Call()]).columns.items()
    if not isinstance(column, Labels) and column[0] >= 0
}
"""The columns whose default is a number, and not unknown."""


class _Details(Struct, omit_defaults=True):
    format: str
    processes: list[Process] = []
    nemo: NemoState | None = None
    lost_calls: int = 0
    incomplete: bool = False


def recognises(path: Path, head: bytes) -> bool:
    return family_of(path, head) == "traffic"


def part_of(recording: Recording, judged: RequestTable) -> Part:
    """`judged` is its calls to a model, NeMo's first, with their timings and `retry`."""
    carried = np.arange(len(judged)) < (len(recording.nemo.calls) if recording.nemo else 0)
    others = recording.calls.take(recording.calls.labels("api").among("other"))
    columns = judged.columns | {"carried": carried.astype(np.int64)}
    blanks = {name: np.full(len(others), -1) for name in ("retry", "carried", "allocation")}
    calls = RequestTable.concat(
        [RequestTable(len(judged), columns), RequestTable(len(others), others.columns | blanks)]
    )
    for name in DIGEST_COLUMNS:
        distinct, codes = np.unique(calls.ints(name), return_inverse=True)
        texts = [number.to_bytes(8, "little", signed=True).hex() if number else None for number in distinct.tolist()]
        calls.columns[name] = Labels(codes.astype(np.int32), texts)
    details = _Details(
        recording.format, list(recording.processes), recording.nemo, recording.lost_calls, recording.incomplete
    )
    return Part(recording.name, msgspec.json.encode(details).decode(), calls)


def read_recordings(paths: list[Path], known: list[Recording], skipped: Skipped) -> list[Recording]:
    """Those that `known` does not hold already. Of two exports of one recording, the fuller stands."""
    exported = [_recording(part, path) for path in paths for part in read_parts(path, "traffic", skipped, _as_calls)]
    seen, new = {mark for recording in known for mark in _marks(recording)}, []
    for recording in sorted(exported, key=lambda recording: -len(recording.calls)):
        if seen & (marks := _marks(recording)):
            skipped.add("copy of a recording", recording.name)
        else:
            new.append(recording)
            seen |= marks
    return [recording for recording in exported if any(recording is kept for kept in new)]


def _marks(recording: Recording) -> set[str]:
    """What two copies of a recording share, and no two recordings do."""
    marks = {process.started.id for process in recording.processes} | set(
        recording.nemo.marks if recording.nemo else ()
    )
    return marks or {f"{recording.name} {recording.calls.ints('end_ns').min(initial=2**62)}"}


def _recording(part: Part, path: Path) -> Recording:
    details, calls = details_of(part, _Details, path), part.requests
    if "carried" in calls.columns and calls.ints("carried").max() > 0:  # those are in the details, with their keys
        calls = calls.take(calls.ints("carried") < 1)
    table = completed(calls.only(_KEPT))
    if table.ints("process").max(initial=-1) >= len(details.processes):
        raise Refused(f"{path}: a call of {part.name[:60]} names a process that its details lack")
    return Recording(
        part.name, details.format, table, details.processes, details.nemo, details.lost_calls, details.incomplete
    )


def _as_calls(rows: RequestTable, path: str) -> RequestTable:
    """With digests as numbers, and a call's default wherever a cell is empty."""
    columns = rows.only((*_KEPT, "carried")).columns
    for name, default in _NUMBERS.items():
        if name in DIGEST_COLUMNS and name in columns:
            columns[name] = _digests(rows.labels(name), path)
        elif name not in columns:
            columns[name] = np.broadcast_to(default, len(rows))
        elif (column := rows.ints(name)).min() < 0:
            columns[name] = np.where(column < 0, default, column)
    return RequestTable(len(rows), columns)


def _digests(column: Labels, path: str) -> Column:
    if (digests := from_hex([NO_DIGEST if text is None else text for text in column.names])) is not None:
        return np.frombuffer(digests, "<i8")[column.codes]
    raise Refused(f"{path}: a call's key is no longer 16 hexadecimal digits")

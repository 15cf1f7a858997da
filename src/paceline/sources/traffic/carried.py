"""NeMo's state as it was when a proxy first started on it, kept beside the journal so that it counts once."""

import re
from pathlib import Path

from msgspec import Struct

from paceline.facts.calls import JOURNAL_FOLDER, NemoState
from paceline.problems import Refused, Skipped
from paceline.sources.decoding import read_document
from paceline.sources.traffic.journal import HEADER_BYTES, check_version

CARRIED_FILE = "carried-over.json"
_VERSION = re.compile(rb'"paceline_carried"\s*:\s*(\d{1,9})')


class Carried(Struct):
    paceline_carried: int
    state: NemoState


def recognises(path: Path, head: bytes) -> bool:
    return bool(_VERSION.search(head[:HEADER_BYTES])) or path.parts[-2:] == (JOURNAL_FOLDER, CARRIED_FILE)


def read_carried(path: Path, skipped: Skipped) -> NemoState:
    try:
        carried = read_document(path, Carried, skipped)
    finally:  # a newer format may not decode at all
        with open(path, "rb") as file:
            if version := _VERSION.search(file.read(HEADER_BYTES)):
                check_version(path, int(version[1]))
    keys = "".join([*carried.state.finished_keys, *(c.key + c.sample + c.nemo_key for c in carried.state.calls)])
    if not re.fullmatch("[0-9a-f]*", keys):
        raise Refused(f"{path}: a key is not hexadecimal")
    return carried.state


def carried_in(state: Path) -> NemoState | None:
    path = state / JOURNAL_FOLDER / CARRIED_FILE
    return read_carried(path, Skipped()) if path.exists() else None

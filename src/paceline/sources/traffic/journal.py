"""Finds the segments of a proxy's journal and checks their version. `segments` reads them."""

import os
import re
from pathlib import Path

from paceline.facts.calls import JOURNAL_FOLDER, JOURNAL_VERSION
from paceline.problems import Refused
from paceline.sources.compression import is_compressed, open_bytes, plain_name

_VERSION = re.compile(rb'"paceline_journal"\s*:\s*(\d{1,9})')
_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{12}\.jsonl")
_TIME = re.compile(rb'"(?:at|end)_ns": ?(\d{1,19})')
HEADER_BYTES = 1024
_LAST_LINES_BYTES = 4096


def recognises(path: Path, head: bytes) -> bool:
    """By its name too, so that a damaged first line costs only itself."""
    if version := _VERSION.search(head[:HEADER_BYTES]):
        check_version(path, int(version[1]))
        return True
    return bool(_NAME.fullmatch(path.name)) and b"\0{" not in head[:8] and b"{\0" not in head[:8]


def check_version(path: Path | str, version: int) -> None:
    if version > JOURNAL_VERSION:
        raise Refused(f"{path}: written by a newer paceline (journal format {version}); upgrade to use it")


def segments_in(state: Path) -> list[Path]:
    """Oldest first."""
    found = []
    for path in sorted((state / JOURNAL_FOLDER).glob("*.jsonl*")):
        if plain_name(path.name).endswith(".jsonl"):
            with open_bytes(path) as stream:
                if recognises(path, stream.read(HEADER_BYTES)):
                    found.append(path)
    return found


def last_times_ns(state: Path) -> list[int]:
    """The times in the last lines of each segment that may still be written."""
    times: list[int] = []
    for path in segments_in(state):
        if not is_compressed(path):
            with open(path, "rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _LAST_LINES_BYTES, 0))
                times += map(int, _TIME.findall(file.read(_LAST_LINES_BYTES)))
    return times

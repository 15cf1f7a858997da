"""Finds, by content, which format each file under the given paths is in."""

import os
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Literal

from paceline.files import StrPath, paceline_home
from paceline.problems import Refused, Skipped
from paceline.sources import benchmarks, histories, runs, traffic
from paceline.sources.compression import DamagedArchive, is_compressed, open_bytes, plain_name
from paceline.sources.formats import Format
from paceline.sources.histories.locations import folders_in_home
from paceline.sources.parallel import map_pieces, reading_on

Family = Literal["benchmarks", "traffic", "histories", "runs"]
Identity = tuple[int, int] | str
"""What two names of one file share."""
Found = dict[str, list[Path]]
"""Absolute paths by format name, each file once, in the order given and then by name.

An agent's own folder stands for the files in it, which are known by their place and not opened here.
"""

FAMILIES: dict[Family, tuple[Format, ...]] = {
    "benchmarks": benchmarks.FORMATS,
    "traffic": traffic.FORMATS,
    "histories": histories.FORMATS,
    "runs": runs.FORMATS,
}
HEAD_BYTES = (8 << 10, 1 << 20)
"""How much is shown to the formats: a little, then more if none knew it."""
_HOLDS = {
    "benchmarks": "a benchmark result",
    "traffic": "recorded traffic",
    "histories": "an agent's history",
    "runs": "a table of runs",
}
_LIKE_A_TRANSCRIPT = re.compile("agent-|rollout-|session-|[0-9a-f]{8}-")
"""Files so named come in thousands, so the agents' formats are tried first."""
_PIECE_FILES = 500
_FILE_BYTES = 16 << 10
"""Looking into a file costs about as much as reading this much of one."""
_NOT_SEARCHED = {".git", "node_modules", "__pycache__", "site-packages"}


def find(
    paths: Iterable[StrPath], skipped: Skipped, families: Sequence[Family] = ("benchmarks", "traffic", "histories")
) -> dict[Family, Found]:
    """Raises `Refused` for a path that holds nothing of `families`."""
    formats = [(family, format) for family in families for format in FAMILIES[family]]
    found: dict[Family, Found] = {}
    seen: set[Identity] = set()
    for given in paths:
        try:
            files = _recognised(given, formats, skipped)
        except OSError as error:
            raise Refused(f"{given}: {error.strerror}") from None
        for family, format, path, identity in files:
            if identity not in seen:
                seen.add(identity)
                found.setdefault(family, {}).setdefault(format.name, []).append(path)
    return found


def format_of(path: Path, family: Family) -> str | None:
    match = _match(path, [(family, format) for format in FAMILIES[family]])
    return match[1].name if match else None


def _recognised(
    given: StrPath, formats: Sequence[tuple[Family, Format]], skipped: Skipped
) -> list[tuple[Family, Format, Path, Identity]]:
    if not os.fspath(given):
        raise Refused("an empty path was given")
    root = Path(os.path.abspath(os.path.expanduser(given)))
    wanted = " or ".join(dict.fromkeys(_HOLDS[family] for family, _ in formats))
    if not root.is_dir():
        root.stat()
        if not root.is_file():
            raise Refused(f"{given}: not a regular file; save the stream to a file first")
        if match := _match(root, formats):
            return [(*match, root, _identity(root))]
        cause = _fault(root) or _misplaced(root, wanted) or f"not in a format that is read here; looked for {wanted}"
        raise Refused(f"{given}: {cause}")
    if folders := _agents_folders(root, formats, skipped):
        return [(family, format, folder, _identity(folder)) for family, format, folder in folders]
    files, faults = [], Skipped()
    endings = tuple({suffix for _, format in formats for suffix in format.suffixes})
    names = [path for path in _walk(root, faults) if plain_name(path).endswith(endings)]
    pieces = [names[start : start + _PIECE_FILES] for start in range(0, len(names), _PIECE_FILES)]
    for _, format in formats if len(pieces) > 2 else ():
        _recogniser(format.module)  # here, not in each worker
    with reading_on(None):  # too little work to send to a cluster
        matches = map_pieces(partial(_match_all, formats=formats, wanted=wanted), pieces, len(names) * _FILE_BYTES)
        for path, known in zip(_paths(names), chain.from_iterable(faults.passing(matches)), strict=True):
            if known:
                family, format, identity = known
                files.append((family, format, path, identity))
    if not files:
        cause = next((f"{place}: {reason}" for reason, place in faults.first_at.items()), f"looked for {wanted}")
        raise Refused(f"{given}: nothing to read in this folder ({cause})")
    skipped.merge(faults)
    return files


def _match_all(
    paths: Sequence[str], formats: Sequence[tuple[Family, Format]], wanted: str
) -> tuple[list[tuple[Family, Format, Identity] | None], Skipped]:
    matches: list[tuple[Family, Format, Identity] | None] = []
    faults = Skipped()
    endings = {suffix for _, format in formats for suffix in format.suffixes}
    agents_first = sorted(formats, key=lambda entry: entry[0] != "histories")

    @cache
    def candidates_for(ending: str, like_a_transcript: bool) -> list[tuple[Family, Format]]:
        return [
            entry for entry in (agents_first if like_a_transcript else formats) if ending.endswith(entry[1].suffixes)
        ]

    for path in _paths(paths):
        name, found = plain_name(path.name), None
        candidates = candidates_for(max(filter(name.endswith, endings), key=len), bool(_LIKE_A_TRANSCRIPT.match(name)))
        try:
            if match := _match(path, candidates):
                found = (*match, _identity(path))
            elif name.endswith(".jsonl"):
                faults.add(_fault(path) or _misplaced(path, wanted) or "file in no known format", str(path))
        except DamagedArchive:
            faults.add("damaged compressed file", str(path))
        except OSError as error:
            faults.add(f"unreadable file ({error.strerror})", str(path))
        matches.append(found)
    return matches, faults


def _paths(names: Iterable[str]) -> Iterator[Path]:
    """A folder's path is parsed once, since that takes as long as opening a file."""
    parsed = cache(Path)
    return (parsed(folder) / name for folder, name in map(os.path.split, names))


def _agents_folders(
    root: Path, formats: Sequence[tuple[Family, Format]], skipped: Skipped
) -> list[tuple[Family, Format, Path]]:
    """In a home folder only these are read: the rest of it can be vast, and is not the agents' work."""
    by_name = {format.name: format for family, format in formats if family == "histories"}
    folders = [(by_name[name], folder) for name, folder in folders_in_home(root) if name in by_name]
    if not any(names for _, folder in folders for _, _, names in os.walk(folder)):
        return []
    if not any(part.startswith(".") for part in root.parts[-2:]):
        read = [paceline_home(), *(folder for _, folder in folders)]
        for other in sorted(root.iterdir()):
            could_hold_more = os.path.isdir(other) or plain_name(other.name).endswith(".jsonl")
            if could_hold_more and other.name[0] != "." and not any(path.is_relative_to(other) for path in read):
                skipped.add("path beside the agents' folders; name it to have it read", str(other))
    return [("histories", format, folder) for format, folder in folders]


def _walk(root: Path, skipped: Skipped) -> Iterator[str]:
    """A folder's files by name, then its folders. Links are followed, but to no folder twice."""
    visited, folders = set(), [str(root)]
    while folders:
        folder = folders.pop()
        try:
            if (identity := _identity(folder)) in visited:
                continue
            visited.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            skipped.add(f"unreadable folder ({error.strerror})", folder)
            continue
        below = []
        for entry in entries:
            with suppress(OSError):  # a link that leads nowhere
                if entry.is_file():
                    yield entry.path
                elif entry.is_dir() and entry.name not in _NOT_SEARCHED:
                    below.append(entry.path)
        folders += reversed(below)


def _identity(path: StrPath) -> Identity:
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


@cache
def _recogniser(module: str) -> Callable[[Path, bytes], bool]:
    recognises: Callable[[Path, bytes], bool] = import_module(module).recognises
    return recognises


def _match(path: Path, formats: Sequence[tuple[Family, Format]]) -> tuple[Family, Format] | None:
    for size in HEAD_BYTES:
        head = _head(path, size)
        for family, format in formats:
            if _recogniser(format.module)(path, head.removeprefix(BOM_UTF8)):
                return family, format
        if len(head) < size:
            break
    return None


def _head(path: Path, size: int) -> bytes:
    if not is_compressed(path):
        with open(path, "rb", buffering=0) as file:
            return file.read(size)
    head = b""
    try:
        with open_bytes(path) as stream:
            while len(head) < size and (piece := stream.read1(size - len(head))):
                head += piece
    except DamagedArchive:
        if not head:
            raise
    return head


def _misplaced(path: Path, wanted: str) -> str | None:
    """What a file is, if that is of no use to this command."""
    others = [
        (family, format) for family, formats in FAMILIES.items() if _HOLDS[family] not in wanted for format in formats
    ]
    with suppress(Refused):
        if match := _match(path, others):
            return f"{_HOLDS[match[0]]}, not {wanted}"
    return None


def _fault(path: Path) -> str | None:
    head = _head(path, HEAD_BYTES[0])
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "file is UTF-16; save it as UTF-8"
    return None if head.removeprefix(BOM_UTF8).strip() else "file is empty"

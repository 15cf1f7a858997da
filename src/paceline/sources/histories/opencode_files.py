"""Early OpenCode's `storage` folder: a file for each session, message and part.

They have the ids of the database that later took their place, so nothing in both counts twice.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, field

from paceline.problems import Refused
from paceline.sources.decoding import read_document
from paceline.sources.histories import reader
from paceline.sources.histories.opencode_session import Message, Part, Session, Times, read_session
from paceline.sources.histories.rows import Rows

T = TypeVar("T")

_OWN_KEYS = re.compile(rb'\s*\{\s*"id"\s*:\s*"ses_')


class Header(Struct):
    id: str = ""
    parent: str | None = field(default=None, name="parentID")
    directory: str | None = None
    time: Times = field(default_factory=Times)


def recognises(path: Path, head: bytes) -> bool:
    return bool(_OWN_KEYS.match(head)) and path.parent.parent.name == "session"


class Reader(reader.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        path = Path(source.path)
        header, storage = read_document(path, Header, source.skipped), path.parent.parent.parent
        messages = []
        for id, message in _documents(os.path.join(storage, "message", path.stem), Message, source):
            message.id = id
            message.content = [part for _, part in _documents(f"{storage}{os.sep}part{os.sep}{id}", Part, source)]
            messages.append(message)
        messages.sort(key=lambda message: message.time.created or 0)
        session = Session(header.id, header.parent or header.id, header.directory, header.time.created or 0)
        read_session(session, messages, rows)


def _documents(folder: str, shape: type[T], source: reader.Source) -> Iterator[tuple[str, T]]:
    """Each with its id. There are too many for `pathlib`."""
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name.endswith(".json"):
            try:
                yield name.removesuffix(".json"), read_document(path := folder + os.sep + name, shape, source.skipped)
            except Refused:
                source.skipped.add("OpenCode file that is not valid JSON", path)

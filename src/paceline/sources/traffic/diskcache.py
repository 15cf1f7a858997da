"""NeMo's variant of a diskcache folder: an SQLite table of JSON, with large values in files beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from paceline.problems import Refused, Skipped
from paceline.sources.decoding import Undecodable, decoded
from paceline.sources.sqlite_json import at_once

T = TypeVar("T")

DATABASE = "cache.db"
_PAIR_BYTES = 64 << 20
_PAGE_ROWS = 2000
_PAGE = "FROM Cache WHERE rowid BETWEEN ? AND ? ORDER BY rowid"


class Page(NamedTuple):
    """Some consecutive entries."""

    db: sqlite3.Connection
    rowids: tuple[int, int]
    folder: Path

    def all_as(self, shape: type[T]) -> tuple[list[str], list[T]] | None:
        """The keys and the values, if every one is sound and is in the table itself."""
        return at_once(self.db, f"SELECT key AS name, value AS data {_PAGE}", self.rowids, shape)

    def entries(self, skipped: Skipped) -> Iterator[tuple[str, bytes]]:
        query = f"SELECT CAST(key AS BLOB), CAST(filename AS BLOB), CAST(value AS BLOB) {_PAGE}"
        for key, filename, value in self.db.execute(query, self.rowids):
            if value is None and filename:
                value = _stored(self.folder, filename.decode(errors="replace"), skipped)
            if value is not None:
                yield (key or b"").decode(errors="replace"), value


class Share(NamedTuple):
    """One of several parts of a database's entries."""

    database: Path
    address: str
    number: int
    of: int

    @contextmanager
    def pages(self) -> Iterator[list[Page]]:
        try:
            with closing(sqlite3.connect(self.address, uri=True)) as db:
                first, last = (
                    db.execute(f"SELECT {end}(rowid) FROM Cache").fetchone()[0] or 0 for end in ("min", "max")
                )
                step, folder = max(_PAGE_ROWS, (last - first) // 10_000), self.database.parent.resolve()
                starts = range(first, last + 1, step)
                own = starts[len(starts) * self.number // self.of : len(starts) * (self.number + 1) // self.of]
                yield [Page(db, (start, min(start + step - 1, last)), folder) for start in own]
        except sqlite3.Error as error:
            raise Refused(f"{self.database}: not a usable NeMo database ({error})") from None


@contextmanager
def shares_of(database: Path) -> Iterator[list[Share]]:
    """The files stay as they are. Nothing is ever unpickled."""
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{database.absolute().as_uri()}?immutable=1"
        with suppress(FileNotFoundError):
            if os.path.getsize(f"{database}-wal"):  # opening a database folds its log into it, so a copy is read
                address = Path(shutil.copyfile(database, Path(scratch, DATABASE))).as_uri()
                shutil.copyfile(f"{database}-wal", Path(scratch, f"{DATABASE}-wal"))
        count = 2 * (os.path.getsize(database) // _PAIR_BYTES + 1)
        yield [Share(database, address, number, count) for number in range(count)]


def entries(database: Path, skipped: Skipped) -> Iterator[tuple[str, bytes]]:
    with shares_of(database) as shares, shares[0]._replace(of=1).pages() as pages:
        for page in pages:
            yield from page.entries(skipped)


def row_of(text: bytes, shape: type[T], place: Path, skipped: Skipped) -> T | None:
    try:
        return decoded(text, shape, lambda reason: skipped.add(reason, str(place)))
    except Undecodable as error:
        skipped.add(f"row is {error}", str(place))
        return None


def _stored(folder: Path, filename: str, skipped: Skipped) -> bytes | None:
    with suppress(OSError, ValueError):
        path = (folder / filename).resolve()
        if not path.is_relative_to(folder):
            skipped.add("row whose file is outside its folder", str(folder))
            return None
        if path.is_file():
            return path.read_bytes()
    skipped.add("row whose file is missing", str(folder))
    return None

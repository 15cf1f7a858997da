"""NeMo's variant of a diskcache folder: an SQLite table of JSON, with large values in files beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from paceline.problems import Refused, Skipped

DATABASE = "cache.db"
_ROWS = "SELECT CAST(key AS BLOB), CAST(filename AS BLOB), CAST(value AS BLOB) FROM Cache ORDER BY rowid"


def entries(database: Path, skipped: Skipped) -> Iterator[tuple[str, bytes]]:
    """Read a copy, since opening a database folds its log into it. Nothing is ever unpickled."""
    folder = database.parent.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copyfile(database, Path(scratch, DATABASE))
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{database}-wal", f"{copy}-wal")
        try:
            with closing(sqlite3.connect(copy)) as connection:
                for key, filename, value in connection.execute(_ROWS):
                    if value is None and filename:
                        value = _stored(folder, filename.decode(errors="replace"), skipped)
                    if value is not None:
                        yield (key or b"").decode(errors="replace"), value
        except sqlite3.Error as error:
            raise Refused(f"{database}: not a usable NeMo database ({error})") from None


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

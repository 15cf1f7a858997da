"""Where paceline keeps its own files, and how it replaces any file."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def one_or_many(paths: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def paceline_home() -> Path:
    """`$PACELINE_HOME`, else the platform's data folder. It may not exist yet."""
    if chosen := os.environ.get("PACELINE_HOME"):
        return Path(chosen).expanduser()
    from platformdirs import user_data_path

    return user_data_path("paceline", appauthor=False)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, making its folder and keeping its mode and links."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be swapped
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: StrPath, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)

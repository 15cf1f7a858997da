"""Opens a file as its plain bytes."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase

from paceline.files import StrPath

SUFFIXES = (".gz", ".zst")


class DamagedArchive(OSError):
    """Compressed data that stops early or does not unpack."""


def is_compressed(path: StrPath) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def plain_name(name: str) -> str:
    """A file's name in lower case, without `.gz` or `.zst`."""
    return name.lower().removesuffix(".gz").removesuffix(".zst")


@contextmanager
def open_bytes(path: StrPath) -> Iterator[BufferedIOBase]:
    stream: BufferedIOBase
    faults: tuple[type[Exception], ...] = ()
    if str(path).lower().endswith(".gz"):
        import gzip

        stream, faults = gzip.GzipFile(path), (EOFError, zlib.error, gzip.BadGzipFile)
    elif is_compressed(path):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        stream, faults = zstd.ZstdFile(path), (EOFError, zstd.ZstdError)
    else:
        stream = open(path, "rb")  # noqa: SIM115
    with stream:
        try:
            yield stream
        except faults as error:
            raise DamagedArchive(None, f"damaged compressed data ({error})", str(path)) from None

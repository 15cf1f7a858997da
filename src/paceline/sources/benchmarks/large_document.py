"""Decodes a result that is one JSON value of hundreds of megabytes."""

import mmap
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from paceline.problems import Skipped
from paceline.sources.compression import is_compressed
from paceline.sources.decoding import REJECTED, decoder_of, read_document

T = TypeVar("T")


def read_large_document(path: Path, shape: type[T], skipped: Skipped) -> T:
    """As `read_document`. A sound file is mapped, which takes no memory of the process's own, and half the time."""
    if not is_compressed(path):
        with suppress(*REJECTED, ValueError, OSError), path.open("rb") as file:
            value: T = decoder_of(shape).decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            return value
    return read_document(path, shape, skipped)

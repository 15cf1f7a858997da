"""Decodes a result that is one JSON value of hundreds of megabytes."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from paceline.problems import Skipped
from paceline.sources.compression import is_compressed
from paceline.sources.decoding import REJECTED, decoder_of, read_document

T = TypeVar("T")


def read_large_document(path: Path, shape: type[T], skipped: Skipped) -> T:
    """As `read_document`. NumPy asks for huge pages, which nearly halves the time for a sound file."""
    if not is_compressed(path):
        with suppress(*REJECTED):
            value: T = decoder_of(shape).decode(np.fromfile(path, np.uint8).data)
            return value
    return read_document(path, shape, skipped)

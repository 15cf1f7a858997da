"""The cost of parsing the bytes: a typed msgspec pass on every core, which keeps and checks nothing.

python benchmarks/bare.py MODULE:STRUCT [FILE_OR_FOLDER...]

It prints the seconds that the pass took, without start-up.
"""

import mmap
import multiprocessing
import os
import sys
import time
from contextlib import suppress
from pkgutil import resolve_name

import msgspec

from paceline.sources.compression import is_compressed, open_bytes, plain_name
from paceline.sources.jsonl import BLOCK_BYTES, Span, split

SHAPE = resolve_name(sys.argv[1])
DECODER = msgspec.json.Decoder(getattr(SHAPE, "shape", SHAPE))
WITHIN = getattr(SHAPE, "within", None)
"""Decodes the JSON that a document holds as text, for a format that has any."""


def decode_lines(span: Span) -> None:
    with open_bytes(span.path) as stream:
        if span.start:
            stream.seek(span.start - 1)
            stream.readline()
        while span.stop is None or stream.tell() < span.stop:
            if not (block := stream.read(BLOCK_BYTES) + stream.readline()):
                break
            with suppress(msgspec.DecodeError):
                DECODER.decode_lines(block)


def decode(span: Span) -> None:
    if plain_name(span.path).endswith(".jsonl"):
        decode_lines(span)
        return
    with open_bytes(span.path) as stream:
        mapped = not is_compressed(span.path) and os.fstat(stream.fileno()).st_size > BLOCK_BYTES
        document = DECODER.decode(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if mapped else stream.read())
    if WITHIN:
        WITHIN(document)


def files_in(path: str) -> list[str]:
    """A folder's JSON Lines files or, if it has none, its JSON files."""
    found = [folder + os.sep + name for folder, _, names in os.walk(path) for name in names if ".json" in name]
    return [file for file in found if ".jsonl" in file[-10:]] or found or [path]


def main() -> None:
    began = time.perf_counter()
    files = [file for path in sys.argv[2:] for file in files_in(path)]
    spans = [span for file in files for span in (split(file) if file.endswith(".jsonl") else [Span(file)])]
    if len(spans) == 1:
        decode(spans[0])
    else:
        with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
            pool.map(decode, spans, chunksize=max(1, len(spans) // 64))
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()

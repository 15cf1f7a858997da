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
from pathlib import Path
from pkgutil import resolve_name

import msgspec

from paceline.sources.compression import is_compressed, open_bytes, plain_name
from paceline.sources.jsonl import BLOCK_BYTES, Span, split

DECODER = msgspec.json.Decoder(resolve_name(sys.argv[1]))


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
        plain = not is_compressed(span.path)
        DECODER.decode(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if plain else stream.read())


def main() -> None:
    began = time.perf_counter()
    files = [file for path in map(Path, sys.argv[2:]) for file in (path.rglob("*.jsonl*") if path.is_dir() else [path])]
    spans = [span for file in files for span in (split(file) if file.suffix == ".jsonl" else [Span(str(file))])]
    if len(spans) == 1:
        decode(spans[0])
    else:
        with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
            pool.map(decode, spans, chunksize=max(1, len(spans) // 64))
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()

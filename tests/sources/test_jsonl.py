import gzip
import json
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct

from paceline.problems import Refused, Skipped
from paceline.sources import jsonl
from paceline.sources.decoding import read_document
from paceline.sources.jsonl import Lines, Span, split

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Inner(Struct):
    x: float | None = None


class Row(Struct):
    n: int | None = None
    text: str = ""
    inner: Inner | None = None


def read(path, content):
    path.write_bytes(content)
    skipped = Skipped()
    return list(Lines(path, Row, skipped)), skipped


def numbered(count):
    return b"".join(b'{"n":%d}\n' % n for n in range(count))


@given(
    st.lists(st.integers(0, 60), max_size=20),
    st.integers(1, 90),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.booleans(),
)
def test_every_line_is_in_exactly_one_span(tmp_path_factory, lengths, span_bytes, ending, closed):
    path = tmp_path_factory.mktemp("spans") / "a.jsonl"
    lines = [json.dumps({"n": n, "text": "x" * length}) for n, length in enumerate(lengths)]
    path.write_bytes((ending.join(lines) + ending * closed).encode())
    skipped = Skipped()
    assert [row.n for span in split(path, span_bytes) for row in Lines(span, Row, skipped)] == list(range(len(lines)))
    assert skipped.counts == {}


@pytest.mark.parametrize(
    ("line", "row", "reason"),
    [
        (b'{"n":7,"inner":{"x":NaN}}', Row(7, inner=Inner()), "NaN or Infinity in inner.x"),
        (b'{"n":7,"inner":{"x":1e999}}', Row(7, inner=Inner()), "NaN or Infinity in inner.x"),
        (b'{"n":[1],"text":"kept"}', Row(text="kept"), "invalid value in n"),
        (b'{"n":7,"unused":-Infinity}', Row(7), None),
        (b'{"n":7,"text":"\\ud83d"}', Row(7, "?"), None),
        (b'{"n":7,"text":"\xff"}', Row(7, "\ufffd"), None),
        (b'\xef\xbb\xbf{"n":7}', Row(7), None),
        (b'\0\0\0{"n":7}', Row(7), None),
        (b'{"n":7,"te', None, "line is not valid JSON"),
        (b"[7]", None, "line is JSON of an unexpected shape"),
        pytest.param(
            b'{"a":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}", None, "line is JSON nested too deeply", id="deep"
        ),
    ],
)
def test_a_fault_costs_only_its_value_or_line(tmp_path, line, row, reason):
    path = tmp_path / "a.jsonl"
    rows, skipped = read(path, b'{"n":1}\n' + line + b'\n{"n":2}\n')
    assert rows == [Row(1), *([row] if row else []), Row(2)]
    assert (skipped.counts, skipped.first_at) == (({reason: 1}, {reason: f"{path}:2"}) if reason else ({}, {}))


def test_a_torn_last_line_is_reported(tmp_path):
    rows, skipped = read(tmp_path / "a.jsonl", b'{"n":1}\n{"n":')
    assert (rows, skipped.counts) == ([Row(1)], {"torn last line": 1})


@given(st.lists(st.integers(0, len(numbered(5))), max_size=6))
def test_a_growing_file_gives_each_line_once_wherever_it_was_cut(tmp_path_factory, cuts):
    path, content = tmp_path_factory.mktemp("live") / "a.jsonl", numbered(5)
    seen, offset, skipped = [], 0, Skipped()
    for cut in [*sorted(cuts), len(content)]:
        path.write_bytes(content[:cut])
        lines = Lines(Span(str(path), offset), Row, skipped, live=True)
        seen += [row.n for row in lines]
        offset = lines.offset
    assert (seen, skipped.counts) == ([0, 1, 2, 3, 4], {})


@pytest.mark.parametrize(
    ("suffix", "pack", "unpacker"),
    [(".gz", gzip.compress, lambda: zlib.decompressobj(31)), (".zst", zstd.compress, zstd.ZstdDecompressor)],
)
def test_compressed_files_are_read_and_a_cut_one_keeps_its_start(tmp_path, suffix, pack, unpacker):
    path, packed = tmp_path / f"a.jsonl{suffix}", pack(numbered(100_000))
    assert [row.n for row in read(path, packed)[0]] == list(range(100_000))
    rows, skipped = read(path, packed[: len(packed) // 2])
    assert len(rows) == unpacker().decompress(packed[: len(packed) // 2]).count(b"\n") > 10_000
    assert [row.n for row in rows] == list(range(len(rows)))
    assert skipped.counts == {"damaged end of a compressed file": 1}


def test_a_line_over_the_limit_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 1 << 20)
    rows, skipped = read(tmp_path / "a.jsonl", b'{"n":1}\n{"text":"' + b"x" * (2 << 20) + b'"}\n{"n":2}\n')
    assert (rows, skipped.counts) == ([Row(1), Row(2)], {"line over 1 MiB": 1})


def test_a_document_is_read_as_windows_saves_it_and_a_broken_one_names_the_place(tmp_path):
    path = tmp_path / "a.json"
    path.write_text('{"n": 1}', encoding="utf-16")
    assert read_document(path, Row, Skipped()) == Row(1)
    path.write_text('{\n"n": 1 "text"}')
    with pytest.raises(Refused, match=r"a\.json:2:8: not valid JSON"):
        read_document(path, Row, Skipped())

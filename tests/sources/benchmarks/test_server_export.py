import json
import math
import tracemalloc
from codecs import BOM_UTF8
from unittest.mock import patch

import pytest
from builders.agentx import export, series, write
from hypothesis import given
from hypothesis import strategies as st

from paceline.facts.server_readings import Series, Stats
from paceline.problems import Refused
from paceline.sources.benchmarks import server_export
from paceline.sources.benchmarks.server_export import read_server_export

awkward = st.lists(
    st.sampled_from(['"timeslices": [', "]", "[", "\\", '"', "é", '"series"', ": NaN", "{"]), max_size=4
).map("".join)
slices = st.none() | st.lists(st.fixed_dictionaries({"avg": st.floats(), "more": st.just([[1], []])}), max_size=4)


@given(st.lists(st.tuples(awkward, st.integers(0, 99), slices), max_size=4), st.integers(1, 300), st.booleans())
def test_slices_are_passed_over_wherever_a_block_ends(tmp_path_factory, parts, block_bytes, indented):
    listed = [series({"label": text}, total=total) | {"timeslices": own} for text, total, own in parts]
    text = json.dumps(export({"m": listed}), indent=2 if indented else None, ensure_ascii=False)
    path = write(tmp_path_factory.getbasetemp() / "export.json", text)
    with patch.multiple(server_export, BLOCK_BYTES=block_bytes, _CONDENSED_BYTES=block_bytes):
        metrics = read_server_export(path)
    assert metrics == {"m": [Series("http://a/metrics", {"label": text}, Stats(total)) for text, total, _ in parts]}


@pytest.mark.parametrize("name", ["export.json", "export.json.gz"])
def test_a_large_damaged_export_takes_little_memory(tmp_path, name):
    one = series({"label": "@"}, total=math.nan, max=3) | {"timeslices": [{"avg": math.nan}] * 5000}
    text = json.dumps(export({"m": ["ONE"] * 250})).replace('"ONE"', json.dumps(one))
    path = write(tmp_path / name, BOM_UTF8 + text.encode().replace(b"@", b"\xff"))
    tracemalloc.start()
    metrics = read_server_export(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [each.stats.max for each in metrics["m"]] == [3] * 250
    assert peak < len(text) / 5


def test_what_is_not_read_of_many_series_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(server_export, "_CONDENSED_BYTES", 50_000)
    unread = {"buckets": {str(edge): edge for edge in range(200)}}
    listed = [series({"engine": str(n)}, total=n, max=math.nan) | unread for n in range(500)]
    text = json.dumps(export({"a": listed, "b": listed[::-1]}), indent=8)
    path = write(tmp_path / "export.json", text)
    tracemalloc.start()
    metrics = read_server_export(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    read = [(each.labels["engine"], each.stats.total) for each in metrics["a"] + metrics["b"][::-1]]
    assert read == [(str(n), n) for n in range(500)] * 2
    assert peak < len(text) / 2


def test_a_file_that_is_torn_among_its_slices_is_refused(tmp_path):
    text = json.dumps(export({"m": series(total=1) | {"timeslices": [{"avg": 1}] * 50}}))
    with pytest.raises(Refused, match="not valid JSON"):
        read_server_export(write(tmp_path / "export.json", text[:-100]))


def test_a_part_of_the_wrong_type_costs_only_itself(tmp_path):
    odd = [None, 3, [], {"stats": [], "labels": 4}, {"stats": {"total": True, "sum": {}}}]
    tree = {"metrics": {"a": None, "b": {"series": {}}, "c": {"series": [*odd, series({"rank": 0}, total=2)]}}}
    metrics = read_server_export(write(tmp_path / "export.json", tree))
    assert list(metrics) == ["a", "b", "c"]
    assert all(map(math.isnan, [metrics["c"][1].stats.total, metrics["c"][1].stats.sum]))
    assert metrics["c"][2] == Series("http://a/metrics", {"rank": "0"}, Stats(2))


def test_past_the_limit_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(server_export, "MAX_KEPT_BYTES", 200)
    with pytest.raises(Refused, match="besides its time slices"):
        read_server_export(write(tmp_path / "export.json", export({"m": [series(total=1)] * 10})))

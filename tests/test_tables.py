import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.records import Request
from paceline.tables import Labels, RequestTable, column_of

requests = st.lists(
    st.builds(
        Request,
        start_ns=st.none() | st.integers(0, 2**63 - 1),
        latency_s=st.none() | st.floats(0, 1e6),
        model=st.sampled_from([None, "a", "b", ""]),
    ),
    max_size=6,
)


@given(st.lists(requests, max_size=4))
def test_joined_tables_hold_the_same_records(parts):
    table = RequestTable.concat([RequestTable.of(part) for part in parts])
    assert list(table.records()) == [request for part in parts for request in part]


def test_rows_are_picked_by_label():
    table = RequestTable.of([Request(model="a", output_tokens=1), Request(output_tokens=2), Request(model="b")])
    assert table.take(table.labels("model").among(None, "b")).values("output_tokens") == [2, None]
    assert table.take(np.array([2, 0])).values("model") == ["b", "a"]


def test_only_the_named_columns_are_kept():
    table = RequestTable.of([Request(model="a", output_tokens=1)]).only(["model", "input_tokens"])
    assert list(table.records()) == [Request(model="a")]


def test_a_misspelt_column_is_an_error_and_not_unknown():
    with pytest.raises(KeyError):
        RequestTable.of([Request()]).ints("outptu_tokens")


def test_joining_fills_in_added_columns_and_loses_no_precision():
    parts = [{"n": np.array([])}, {"n": np.array([1], np.int8), "x": np.array([0.5])}, {"n": np.array([2**62 + 1])}]
    table = RequestTable.concat(RequestTable(len(part["n"]), part) for part in parts)
    assert (table.values("n"), table.values("x")) == ([1, 2**62 + 1], [0.5, None])


edges = st.sampled_from([-(2**63), -129, -128, -1, 0, 127, 128, 2**15, 2**31 - 1, 2**31, 2**63 - 1])


@given(st.lists(st.lists(st.tuples(edges, st.integers(0, 130).map(str)), max_size=3), max_size=4), st.integers(0, 5))
def test_compact_tables_are_whole_again_when_joined(parts, count):
    tables = [
        RequestTable(len(part), {"n": column_of(int, [n for n, _ in part]), "t": Labels.of([t for _, t in part])})
        for part in [[], *parts, [(7, str(name)) for name in range(129)] * (count % 2)]
    ]
    joined = RequestTable.concat((pickle.loads(pickle.dumps(table.compact())) for table in tables), count)
    assert joined.ints("n").tolist() == [n for table in tables for n in table.ints("n").tolist()]
    assert joined.values("t") == [text for table in tables for text in table.values("t")]
    assert joined.columns["n"].dtype == np.int64


def test_a_column_of_one_value_takes_no_memory_when_joined_or_picked_from():
    part = RequestTable(1000, {"status": np.full(1000, 200), "model": Labels(np.ones(1000, np.int32), ["a", "b"])})
    table = RequestTable.concat([part.compact()] * 3).take(np.arange(0, 3000, 2))
    assert (table.values("status"), table.values("model")) == ([200] * 1500, ["b"] * 1500)
    assert table.ints("status").strides == table.labels("model").codes.strides == (0,)

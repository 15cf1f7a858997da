import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.records import Request
from paceline.tables import RequestTable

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

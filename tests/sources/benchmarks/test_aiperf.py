import gzip
import json
from functools import partial

import pytest
from builders.results import EPOCH_NS, closed_loop, record, write_json, write_run
from hypothesis import given
from hypothesis import strategies as st

from paceline.facts.benchmark import prompt_tokens
from paceline.problems import Skipped
from paceline.sources import jsonl
from paceline.sources.benchmarks import aiperf
from paceline.sources.benchmarks.aiperf_summary import read_summary


@pytest.fixture
def read(tmp_path):
    def run(*records, extras=()):
        skipped = Skipped()
        return aiperf.read_records(write_run(tmp_path, records) / "profile_export.jsonl", skipped, extras), skipped

    return run


def test_a_line_that_is_no_record_costs_only_itself_and_is_placed(read):
    requests, skipped = read(record(), '{"metadata": {"requ', "[1]", {"metadata": None, "metrics": None})
    assert requests.values("output_tokens") == [50, None]
    assert skipped.counts == {"line is not valid JSON": 1, "line is JSON of an unexpected shape": 1}
    assert skipped.first_at["line is not valid JSON"].endswith("profile_export.jsonl:2")


@pytest.mark.parametrize("bad", [float("inf"), float("nan"), -5, True, "many", "12.5", [3], 1e300])
def test_a_bad_token_count_is_missing_and_reported(read, bad):
    requests, skipped = read(record(metrics={"output_sequence_length": {"value": bad}}))
    assert (requests.values("output_tokens"), requests.values("latency_s")) == ([None], [1.0])
    assert [reason.split()[-1] for reason in skipped.counts] == ["metrics.output_sequence_length.value"]


@pytest.mark.parametrize("bad", [float("nan"), "noon", -1, 10**30, 0, None])
def test_a_bad_time_is_missing(read, bad):
    requests, _ = read(record(request_end_ns=bad))
    assert (requests.values("start_ns"), requests.values("end_ns")) == ([EPOCH_NS], [None])


def test_times_keep_every_nanosecond_among_floats_and_texts(read):
    requests, _ = read(*(record(request_end_ns=end) for end in (EPOCH_NS + 1, 2e18, str(EPOCH_NS + 3))))
    assert requests.values("end_ns") == [EPOCH_NS + 1, 2 * 10**18, EPOCH_NS + 3]


def test_latencies_are_converted_from_their_unit(read):
    units = [(2, "s"), (2e6, "us"), (2e9, "ns"), (2000, "furlongs"), ("2000", None)]
    metrics = [*({"value": value, "unit": unit} for value, unit in units), 2000, "2e3"]
    requests, skipped = read(*(record(metrics={"request_latency": metric}) for metric in metrics))
    assert requests.values("latency_s") == [2.0] * 7
    assert skipped.counts == {"invalid value in metrics.request_latency.unit": 1}


@pytest.mark.parametrize(
    ("error", "category"),
    [
        ({"type": "", "code": 0, "message": "x"}, "0"),
        ({"message": " Timeout: after 5 s\nmore"}, "Timeout"),
        ({"error": "reset"}, "reset"),
        ({"message": "  "}, "unknown"),
        ("x" * 200, "x" * 120),
        ({}, None),
    ],
)
def test_an_error_has_a_category(read, error, category):
    assert read(record() | {"error": error})[0].values("error") == [category]


def test_the_names_from_before_the_first_release_are_read(read):
    metrics = {"ttft": {"value": 250, "unit": "ms"}, "max_response_timestamp": {"value": EPOCH_NS + 7}}
    requests, _ = read({"metadata": {"timestamp_ns": EPOCH_NS, "credit_phase": "warmup"}, "metrics": metrics})
    [request] = requests.records()
    assert (request.start_ns, request.end_ns, request.ttft_s, request.phase) == (EPOCH_NS, EPOCH_NS + 7, 0.25, "warmup")


def test_only_the_same_id_with_the_same_start_is_a_repeat(read):
    first = record(x_request_id="a", output=2)
    others = [
        record(1, x_request_id="a", output=3),
        record(x_request_id="b", output=4),
        record(x_request_id=None),
        record(x_request_id=None),
    ]
    requests, skipped = read(first, *others, record(x_request_id="a", output=9))
    assert (requests.values("output_tokens"), skipped.counts) == ([2, 3, 4, 50, 50], {"repeated record": 1})


def test_cached_tokens_come_off_the_servers_prompt_and_the_input_length_stays(read):
    usage = {"usage_prompt_tokens": {"value": 130}, "usage_prompt_cache_read_tokens": {"value": 120}}
    requests, _ = read(record(prompt=100, metrics=usage), record(prompt=70, metrics={"usage_prompt_tokens": 99}))
    assert (requests.values("input_tokens"), requests.values("cache_read_tokens")) == ([10, 70], [120, None])
    assert prompt_tokens(requests).tolist() == [100, 70]


def test_trace_columns_are_read_only_on_request(read):
    traced = record(conversation_id="t::sa:1", turn_index=2, source_trace_id="t", source_outer_idx=5)
    assert not aiperf.EXTRAS.keys() & read(traced)[0].columns.keys()
    requests, _ = read(traced, extras=aiperf.EXTRAS)
    assert [requests.values(name)[0] for name in aiperf.EXTRAS] == ["t::sa:1", "t", 2, 5, None]


def test_where_a_file_is_divided_changes_nothing(read, monkeypatch):
    rare = {"full_response_inter_token_latency": 20, "usage_prompt_cache_read_tokens": 30}
    records = [*closed_loop(1, 30), record(metrics=rare), record(error="x"), *closed_loop(1, 30)]
    whole, _ = read(*records)
    monkeypatch.setattr(aiperf, "split", partial(jsonl.split, span_bytes=300))
    divided, skipped = read(*records)
    assert (len(whole), skipped.counts) == (32, {"repeated record": 30})
    assert {name: divided.values(name) for name in divided.columns} == {n: whole.values(n) for n in whole.columns}


def test_windows_habits_and_compression_change_nothing(cli, tmp_path):
    plain = write_run(tmp_path / "plain", closed_loop(1, 20)) / "profile_export.jsonl"
    saved = tmp_path / "My run.JSONL.gz"
    saved.write_bytes(gzip.compress(b"\xef\xbb\xbf" + plain.read_bytes().replace(b"\n", b"\r\n\r\n")))
    ours, theirs = (cli("report", path, "--json").json for path in (saved, plain))
    assert (ours["request_metrics"], ours["skipped"]) == (theirs["request_metrics"], {})


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["value", "unit"]), inner),
    max_leaves=3,
)


@given(st.sampled_from([(part, key) for part in ("metadata", "metrics") for key in record()[part]]), _VALUES)
def test_any_value_in_any_field_keeps_the_record(tmp_path_factory, place, value):
    damaged = record()
    damaged[place[0]][place[1]] = value
    folder = write_run(tmp_path_factory.mktemp("run"), [json.dumps(damaged)])
    assert len(aiperf.read_records(folder / "profile_export.jsonl", Skipped())) == 1


@pytest.mark.parametrize(
    ("metric", "rate"),
    [({"sum": 5, "count": 8, "avg": 1}, 0.625), ({"count": 0, "sum": 0, "avg": 50, "unit": "%"}, 0.5), ("x", None)],
)
def test_the_summary_gives_the_theoretical_hit_rate(tmp_path, metric, rate):
    path = write_json(tmp_path / "summary.json", {"theoretical_prefix_cache_hit": metric})
    assert read_summary(path, Skipped()).theoretical_cache_hit_rate == rate

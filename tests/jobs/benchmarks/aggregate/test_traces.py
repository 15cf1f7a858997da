import os
from pathlib import Path

import pytest
from builders.agentx import record, write

TRACE = {
    "id": "t",
    "requests": [
        {"type": "s", "out": 10},
        {"type": "subagent", "requests": [{"type": "n", "out": 21}, {"type": "s", "out": 22}]},
        {"type": "n", "output_length": 30, "out": 99},
        {"type": "n"},
    ],
}


def snapshot(cache, dataset="weka", name="0"):
    return cache / f"datasets--semianalysisai--cc-traces-{dataset}" / "snapshots" / name


def asked(result):
    return result["request_metrics"]["tokens"]["output_expected"].get("mean")


@pytest.mark.parametrize(
    ("place", "length"),
    [
        ({"conversation_id": "t", "turn_index": 1}, 30),
        ({"conversation_id": "t", "turn_index": 2}, 0),
        ({"conversation_id": "t", "turn_index": 3}, None),
        ({"conversation_id": "other", "turn_index": 0}, None),
        ({"conversation_id": "t::sa:x", "turn_index": 1}, None),
        ({"conversation_id": "t::aux:0", "turn_index": 0, "source_trace_id": "t", "source_outer_idx": 2}, 30),
        ({"conversation_id": "t::sa:x", "source_trace_id": "t", "source_outer_idx": 1, "source_inner_idx": 1}, 22),
        ({"source_trace_id": "t", "source_outer_idx": 1, "source_inner_idx": 2}, None),
        ({"source_trace_id": "t", "source_outer_idx": 1}, None),
        ({"source_trace_id": "t", "source_outer_idx": 4}, None),
    ],
)
def test_a_record_takes_the_length_of_the_entry_that_it_replayed(aggregated, work, place, length):
    write(snapshot(work / "hub") / "traces.jsonl", [TRACE])
    assert asked(aggregated([record(**place)], HF_HOME=work)) == length


def test_the_replayed_dataset_is_preferred_to_the_newest(aggregated, home):
    cache = home / ".cache/huggingface/hub"
    for age, (dataset, length) in enumerate([("weka-new", 1), ("weka-old", 2)]):
        path = write(snapshot(cache, dataset) / "t.json", {"id": "t", "requests": [{"type": "n", "out": length}]})
        os.utime(path.parent, (1e9 - age, 1e9 - age))
    records = [record(conversation_id="t", turn_index=0)]
    assert asked(aggregated(records)) == 1
    for name, length in [("semianalysisai/cc-traces-weka-old", 2), ("semianalysisai/cc-traces-weka-gone", None)]:
        assert asked(aggregated(records, {"metadata": {"dataset": {"hf_dataset_name": name}}})) == length


def test_damaged_traces_are_passed_over_and_a_repeated_id_replaces_the_earlier(aggregated, work):
    write(snapshot(work) / "a.jsonl", [b"{torn", [1], TRACE])
    write(snapshot(work) / "a.json", {"id": "t", "requests": [{"type": "n", "out": 5}]})
    write(snapshot(work) / "b.json", "[]")
    result = aggregated([record(conversation_id="t", turn_index=0)], HF_HUB_CACHE=".")
    assert asked(result) == 5
    assert [warning.split()[-1] for warning in result["warnings"][1:]] == ["a.jsonl:2)", "b.json)"]


def test_a_cache_that_cannot_be_listed_costs_only_the_expected_lengths(aggregated, work, monkeypatch):
    def denied(folder):
        raise PermissionError(13, "Permission denied", str(folder))

    write(snapshot(work) / "a.jsonl", [TRACE])
    monkeypatch.setattr(Path, "iterdir", denied)
    result = aggregated([record(conversation_id="t", turn_index=0)], HF_HUB_CACHE=work)
    assert (result["num_requests_successful"], asked(result)) == (1, None)
    assert "Permission denied" in aggregated.outcome.err

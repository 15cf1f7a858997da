"""Input on which AgentX's script crashes or gives a wrong figure, and the definitions that are kept."""

import json
import math
from codecs import BOM_UTF8

import pytest
from builders.agentx import T0, counts, export, record, write


def test_a_torn_or_unparsable_line_is_in_no_count(aggregated):
    whole = b"".join(json.dumps(record(start=n)).encode() + b"\n" for n in range(2))
    result = aggregated(b"garbage\n" + whole + whole[:70])
    assert (result["num_requests_total"], result["num_requests_successful"]) == (2, 2)
    assert result["warnings"][1:] == [
        "skipped 1 x line is not valid JSON (first at profile_export.jsonl:1)",
        "skipped 1 x torn last line (first at profile_export.jsonl:4)",
    ]


def test_a_byte_order_mark_or_a_bad_byte_costs_nothing(aggregated):
    def damaged(tree):
        return BOM_UTF8 + json.dumps(tree).encode().replace(b"@", b"\xff")

    result = aggregated(
        [damaged(record(error={"type": "a@"})), record()],
        summary=damaged({"metadata": {"dataset": {"name": "b@"}}}),
        server=damaged(export({"vllm:prompt_tokens": {"endpoint_url": "c@", "stats": {"total": 7}}})),
        log=BOM_UTF8 + b"\xff GPU KV cache\0 size: 1,000 tokens",
    )
    assert result["request_accounting"]["error_categories"] == {"a\ufffd": 1}
    assert result["dataset"] == {"name": "b\ufffd"}
    assert result["server_metrics"]["sources"][0]["id"] == "combined|c\ufffd"
    assert (result["server_metrics"]["tokens"]["prompt_total"], result["kv_cache_pool_tokens"]) == (7, 1000)
    assert "warnings" not in result


def test_a_line_that_is_no_object_is_skipped_and_null_parts_are_empty(aggregated):
    result = aggregated([[1], 7, None, {"metadata": None, "metrics": None}, record()])
    assert (result["num_requests_total"], result["num_requests_successful"]) == (2, 2)
    assert "3 x" in result["warnings"][1]


def test_a_value_that_is_not_finite_is_missing_and_its_record_counts(aggregated):
    result = aggregated(
        [
            record(latency=2, output=10),
            record(metrics={"output_sequence_length": math.inf, "inter_token_latency": 1e-320}),
            record(latency=2, output=10, request_start_ns="soon", request_end_ns=math.nan),
        ]
    )
    figures = result["request_metrics"]
    assert result["num_requests_successful"] == 3
    assert figures["tokens"]["output_actual"]["mean"] == 10
    assert figures["latency"]["intvty"]["mean"] == 6
    assert figures["throughput"]["duration_seconds"] == 2
    assert "request_end_ns" in str(result["warnings"])
    assert "output_sequence_length" in aggregated.outcome.err


@pytest.mark.parametrize(
    ("name", "value", "warns"),
    [
        ("output_sequence_length", math.inf, True),
        ("request_latency", True, True),
        ("request_latency", 1e-320, True),
        ("output_sequence_length", math.nan, False),
        ("request_latency", math.inf, False),
        ("request_latency", -1, False),
    ],
)
def test_a_bad_value_is_in_the_warnings_unless_agentx_passes_over_it_too(aggregated, name, value, warns):
    result = aggregated([record(latency=0.001, output=1), record(metrics={name: {"value": value}})])
    assert result["request_metrics"]["latency"]["e2e_norm_intvty"]["mean"] == 1000
    assert (name in str(result["warnings"]), name in aggregated.outcome.err) == (warns, True)


@pytest.mark.parametrize("value", [-500, True])
def test_a_negative_count_or_true_is_missing(aggregated, value):
    result = aggregated([record(prompt=100), record(metrics={"input_sequence_length": {"value": value}})])
    assert result["request_metrics"]["tokens"]["input"]["mean"] == 100
    assert result["request_metrics"]["throughput"]["input"] == {"tokens_per_second": 50}
    assert "input_sequence_length" in result["warnings"][1]


@pytest.mark.parametrize(("value", "unit"), [(2, "s"), (2e6, "us"), (2e9, "ns"), (2000, None), (2000, "ticks")])
def test_a_latency_is_converted_from_its_unit(aggregated, value, unit):
    result = aggregated([record(latency=9, metrics={"request_latency": {"value": value, "unit": unit}})])
    assert result["request_metrics"]["latency"]["e2el"]["mean"] == 2


def test_a_blank_error_message_is_of_unknown_category(aggregated):
    result = aggregated([record(error={"message": "  \n "}), record()])
    assert result["request_accounting"]["error_categories"] == {"unknown": 1}


def test_a_far_end_time_adds_empty_windows_at_no_cost(aggregated):
    qps = aggregated([record(), record(), record(start=10**9)])["request_metrics"]["qps"]
    assert (qps["samples"], qps["p95"], qps["std"]) == (10**9, 0, round(math.sqrt(4 / 10**9), 5))


def test_a_pre_release_export_is_read_by_its_old_names(aggregated):
    def old(phase, start):
        return {
            "metadata": {"credit_phase": phase, "timestamp_ns": T0 + start * 10**9},
            "metrics": {
                "ttft": {"value": 250, "unit": "ms"},
                "max_response_timestamp": {"value": T0 + (start + 2) * 10**9, "unit": "ns"},
                "output_sequence_length": {"value": 10, "unit": "tokens"},
            },
        }

    result = aggregated([old("warmup", 0), old("profiling", 1), old("profiling", 3)])
    figures = result["request_metrics"]
    assert result["request_accounting"]["records_warmup_dropped"] == 1
    assert (figures["latency"]["ttft"]["mean"], figures["qps"]["mean"]) == (0.25, 0.5)
    assert figures["throughput"]["output"] == {"tokens_per_second": 5}


@pytest.mark.parametrize("content", ["", '{"metadata": {"dataset": {', "[1]"])
def test_a_damaged_summary_or_server_export_is_absent(aggregated, content):
    result = aggregated(summary=content, server=content)
    assert "dataset" not in result
    assert result["server_metrics"]["present"] is False
    assert result["server_metrics"]["tokens"]["prompt_total"] == 200
    assert result["warnings"][0] == "server_metrics_export.json missing or empty"
    assert "profile_export_aiperf.json" in result["warnings"][1]


def test_joined_exports_count_a_repeated_record_once(aggregated):
    first, second = record(), record(start=1)
    retry = record(start=5, x_request_id=first["metadata"]["x_request_id"])
    result = aggregated([first, second, first, second, retry])
    assert result["num_requests_total"] == 3
    assert "2 x repeated record" in result["warnings"][1]


def test_a_failed_warm_up_is_dropped_for_both_causes_and_a_cancelled_request_succeeds(aggregated):
    result = aggregated([record(error={"code": 503}, benchmark_phase="warmup"), record(was_cancelled=True), {}])
    assert result["request_accounting"] == {
        "records_total": 3,
        "records_profiled": 2,
        "records_dropped_total": 1,
        "records_warmup_dropped": 1,
        "records_error_dropped": 1,
        "error_categories": {"503": 1},
    }


@pytest.mark.parametrize("records", [[], [record(benchmark_phase="warmup")]])
def test_no_profiled_record_gives_empty_objects_and_a_warning(aggregated, records):
    result = aggregated(records)
    assert result["request_metrics"]["qps"] == result["request_metrics"]["throughput"] == {}
    assert result["server_metrics"]["tokens"]["prompt_total"] is None
    assert "no profiled request" in aggregated.outcome.err


def test_of_several_runs_the_first_by_name_is_read_and_named(cli, work):
    write(work / "results/aiperf_artifacts/run_2/profile_export.jsonl", [record()])
    write(work / "results/aiperf_artifacts/run_10/profile_export.jsonl.gz", [record(), record()])
    outcome = cli("aggregate", "--json")
    assert outcome.json["num_requests_total"] == 2
    assert "read only run_10" in outcome.err


def test_the_dataset_is_copied_with_ascii_escapes_and_rounded(aggregated, work):
    aggregated(summary={"metadata": {"dataset": {"name": "é", "share": 0.1234567, "n": 3.0}}} | counts(request_count=2))
    assert '"name": "\\u00e9",\n    "share": 0.12346,\n    "n": 3\n' in (work / "out.json").read_text()

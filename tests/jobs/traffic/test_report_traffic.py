import gzip
import json
import shutil
from pathlib import Path

import pytest
from builders.traffic import Journal, metrics, stats

from paceline.jobs.report import report
from paceline.jobs.traffic.live_figures import LiveFigures
from paceline.jobs.traffic.proxy import rebuild

FAILED = {"input_tokens": None, "output_tokens": None}


def section(*paths, **options):
    (only,) = report(*paths, **options).traffic
    return only


def test_averages_are_exact_sums_over_counts(tmp_path):
    Journal(tmp_path).run([{"output_tokens": 100}] * 6000 + [{"output_tokens": 120}] * 6000 + [{"output_tokens": 171}])
    got = section(tmp_path).response_stats
    assert (got["total_completion_tokens"], got["avg_completion_tokens"], got["max_total_tokens"]) == (
        1_320_171,
        110.01,
        181,
    )


def test_unknown_usage_is_left_out_of_averages_and_a_reported_zero_is_not(tmp_path, cli):
    Journal(tmp_path).run([{"output_tokens": 9}, {"output_tokens": 0}, FAILED])
    got = section(tmp_path)
    assert (got.response_stats["successful_count"], got.response_stats["avg_completion_tokens"]) == (3, 4.5)
    assert got.paceline["unknown_usage_count"] == got.totals.requests_without_usage == 1
    assert "unknown for 1 sample" in cli("report", tmp_path).out


def test_latency_is_summed_and_divided_over_the_same_responses(tmp_path):
    def lasting(ms, **more):
        return {"start_ns": 10**18, "end_ns": 10**18 + ms * 10**6, **more}

    Journal(tmp_path).run(
        [lasting(1023, status=503, error="HTTP 503"), lasting(9), lasting(1, error="error in a 200 reply")]
    )
    got = section(tmp_path).response_stats
    assert (got["avg_latency_ms"], got["max_latency_ms"], got["status_codes"]) == (516, 1023, {"200": 2, "503": 1})
    assert got["total_prompt_tokens"] == 10


def test_rates_are_those_of_one_answer(tmp_path):
    timed = {"ttft_ns": 2 * 10**8, "finish_reason": "stop"}
    two = {"output_tokens": 18, "choices": 2, "finish_reason": "length,stop"}
    Journal(tmp_path).run([timed | {"output_tokens": 9}, timed | two])
    got = section(tmp_path)
    means = {name: got.request_metrics["latency"][name]["mean"] for name in ("ttft", "itl", "e2e_norm_intvty")}
    assert means == pytest.approx({"ttft": 0.2, "itl": 0.8 / 8, "e2e_norm_intvty": 9})
    assert (got.totals.output_tokens, got.response_stats["finish_reason"]) == (27, {"stop": 2, "length": 1})


def test_the_wait_for_a_requeue_is_no_part_of_a_rate(tmp_path):
    journal = Journal(tmp_path)
    journal.run(range(5))
    journal.clock_ns += 3600 * 10**9
    journal.run(range(5, 10))
    rates = section(tmp_path).request_metrics
    assert (rates["throughput"]["output"]["tokens_per_second"], rates["qps"]["mean"]) == pytest.approx((1, 1))


def test_retries_are_paid_for_and_models_are_shown_apart(tmp_path, cli):
    journal = Journal(tmp_path / "state")
    journal.run([{"prompt": 0, "model": "a", "output_tokens": 10**6}])
    journal.run([{"prompt": 0, "model": "a", "output_tokens": 2 * 10**6}, {"prompt": 1, "model": "b\x1b[2J"}])
    (tmp_path / "prices.json").write_text('{"a": {"input": 0, "output": 1}}')
    got = section(journal.state, prices=tmp_path / "prices.json")
    assert (got.cost.usd, got.retry_cost_usd, got.cost.unpriced_requests) == (3, 1, 1)
    assert [(g.calls, g.retries, g.avg_completion_tokens) for g in got.groups] == [(2, 1, 2e6), (1, 0, 1)]
    assert "\x1b" not in cli("report", journal.state).out


def test_copies_and_the_metrics_file_count_nothing_twice(tmp_path, cli):
    journal = Journal(tmp_path / "a")
    first, second = journal.run(range(5)), journal.run(range(4, 8))
    rebuild(journal.state)
    shutil.copytree(journal.state, tmp_path / "b")
    (tmp_path / "all.jsonl.gz").write_bytes(gzip.compress(second.read_bytes() + first.read_bytes()))
    for paths in ([journal.state], [tmp_path], [tmp_path / "all.jsonl.gz"], [tmp_path / "b", first]):
        assert section(*paths).response_stats == stats(journal.state)
    assert (stats(journal.state)["count"], stats(journal.state)["successful_count"]) == (9, 8)
    assert "give its state folder" in cli("report", journal.state / "eval_factory_metrics.json").refusal


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda lines: [*lines, b'{"n":3,"ap'], 0),
        (lambda lines: [b"\0\0\n", *lines[1:]], 0),
        (lambda lines: [*lines[:2], b"{oops\n", lines[3]], 1),
        (lambda lines: [*lines[:2], b"{}\n", lines[3]], 1),
        (lambda lines: [*lines[:2], lines[2][:34] + b"z" + lines[2][35:], lines[3]], 1),
    ],
)
def test_a_damaged_line_costs_only_itself_and_a_lost_call_is_noticed(tmp_path, damage, lost):
    path = Journal(tmp_path).run(range(3))
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    got = report(tmp_path)
    assert (got.totals.requests, sum(got.skipped.values())) == (3 - lost, 1)
    assert (got.traffic[0].paceline["lost_count"], got.traffic[0].paceline["incomplete"]) == (lost, bool(lost))


def test_a_journal_without_a_model_call_is_refused(tmp_path, cli):
    Journal(tmp_path).run([{"api": None}])
    assert "no call to a model" in cli("report", tmp_path).refusal


def test_a_newer_journal_is_refused_untouched(tmp_path, cli):
    path = Journal(tmp_path).run(range(3))
    path.write_text(path.read_text().replace('"paceline_journal": 1', '"paceline_journal": 2'))
    assert "newer paceline" in cli("report", tmp_path).refusal
    assert "newer paceline" in cli("proxy", "http://127.0.0.1:1", "--state", tmp_path).refusal
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_a_journal_of_version_1_opens_whole():
    got = section(Path(__file__).parents[2] / "stored/journal-1")
    expected = {
        "count": 8,
        "successful_count": 5,
        "retry_count": 2,
        "total_prompt_tokens": 500,
        "total_completion_tokens": 10 + 12 + 5 + 7 + 9,
        "run_id": 3,
    }
    assert expected.items() <= got.response_stats.items()
    assert (got.totals.cache_read_tokens, got.failures, got.other_calls) == (60, {"HTTP 429": 1}, 1)


@pytest.mark.parametrize("words", [["--by", "day"], ["--repeats", "0"], ["--repeats", "2", "--dedupe", "off"]])
def test_options_that_make_no_sense_are_refused(tmp_path, cli, words):
    Journal(tmp_path).run([0])
    assert words[0] in cli("report", tmp_path, *words).refusal


def test_following_a_journal_byte_by_byte_gives_what_reading_it_whole_does(tmp_path):
    path = Journal(tmp_path).run([0, 1, 0], finished=True)
    whole, expected = path.read_bytes(), section(tmp_path).response_stats
    figures = LiveFigures(tmp_path, tmp_path / "eval_factory_metrics.json", None)
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        assert figures.catch_up()
        if size % 100 == 0:
            figures.write()
    figures.write()
    assert (stats(tmp_path), figures.catch_up()) == (expected, False)


def test_the_metrics_file_has_nemos_keys_in_order_and_keeps_other_tools_keys(tmp_path):
    Journal(tmp_path).run([0])
    (tmp_path / "eval_factory_metrics.json").write_text('\ufeff{"evaluation": {"é": 1.5}}', "utf-8")
    rebuild(tmp_path)
    assert list(metrics(tmp_path)) == ["evaluation", "response_stats", "paceline"]
    assert metrics(tmp_path)["evaluation"] == {"é": 1.5}
    assert " ".join(stats(tmp_path)) == (
        "description avg_prompt_tokens avg_total_tokens avg_completion_tokens avg_latency_ms max_prompt_tokens "
        "max_total_tokens max_completion_tokens max_latency_ms count successful_count tool_calls_count "
        "function_calls_count finish_reason stop_reason status_codes inference_time run_id last_request_time "
        "inference_run_times total_prompt_tokens total_completion_tokens total_total_tokens retry_count"
    )
    assert stats(tmp_path)["inference_time"] == stats(tmp_path)["inference_run_times"]["0"]["inference_time"] == 1
    assert "sum_" not in json.dumps(metrics(tmp_path))


def test_a_damaged_metrics_file_is_set_aside(tmp_path):
    Journal(tmp_path).run([0])
    (tmp_path / "eval_factory_metrics.json").write_text('{"evaluation": {"runtime')
    rebuild(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.damaged-*")] == ['{"evaluation": {"runtime']
    assert stats(tmp_path)["count"] == 1

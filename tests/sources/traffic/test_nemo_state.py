import json
import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest
from builders.nemo import aggregate, cache_key, row, write_cache
from builders.traffic import Journal, Upstream, ask, completion, metrics, question, stats, usage

from paceline.jobs.report import report
from paceline.jobs.traffic.proxy import record

STATS = "response_stats_cache"


@pytest.fixture(params=["legacy_state", "legacy_after_kill9"])
def legacy(request, shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "nemo" / request.param, tmp_path / "out", copy_function=shutil.copyfile)
    for each in (folder, folder / STATS):
        each.chmod(0o755)
    return folder, json.loads((shared_data / "nemo/expected.json").read_text())[request.param]


@pytest.fixture
def upstream():
    with closing(Upstream()) as server:
        yield server


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_complete_rows_give_exact_figures_and_are_left_intact(legacy):
    folder, expected = legacy
    before, (got,) = contents(folder), report(folder).traffic
    del expected["exact"]["count_by_run_id"]
    assert {name: got.response_stats[name] for name in expected["exact"]} == expected["exact"]
    assert (got.approximate, got.totals.total_tokens) == (None, expected["exact"]["total_total_tokens"])
    assert got.response_stats["retry_count"] is None
    assert contents(folder) == before


def test_missing_rows_give_average_times_count_marked_approximate(legacy, cli):
    folder, expected = legacy
    with closing(sqlite3.connect(folder / STATS / "cache.db")) as database, database:
        database.execute("DELETE FROM Cache WHERE rowid BETWEEN 5 AND 9")
    assert expected["approximate_from_aggregate"].items() <= report(folder).traffic[0].response_stats.items()
    assert "approximate" in cli("report", folder).out
    shutil.rmtree(folder / STATS)
    (got,) = report(folder).traffic
    assert expected["approximate_from_metrics_file"].items() <= got.response_stats.items()
    assert got.paceline["approximate"]


def test_a_proxy_carries_on_once_and_leaves_the_state_intact(legacy, upstream):
    folder, expected = legacy
    before, original = contents(folder / STATS), (folder / "eval_factory_metrics.json").read_bytes()
    for number in range(2):
        with record(upstream.url, folder) as proxy:
            ask(proxy.url, question(str(number)))
    got = stats(folder)
    assert (got["count"], got["successful_count"], got["run_id"], list(got["inference_run_times"])) == (
        152,
        146,
        3,
        list("0123"),
    )
    assert got["total_completion_tokens"] == expected["exact"]["total_completion_tokens"] + 10
    assert [section.response_stats for section in report(folder).traffic] == [got]
    assert contents(folder / STATS) == before
    assert (folder / "journal/eval_factory_metrics.json.nemo").read_bytes() == original


def test_a_metrics_file_alone_is_carried_over_once(tmp_path, upstream):
    old = {
        "count": 4,
        "successful_count": 3,
        "avg_completion_tokens": 3.33,
        "avg_prompt_tokens": 9,
        "total_prompt_tokens": 28,
    }
    (tmp_path / "eval_factory_metrics.json").write_text(json.dumps({"response_stats": old, "reasoning": {}}))
    for number in range(2):
        with record(upstream.url, tmp_path) as proxy:
            ask(proxy.url, question(str(number)))
    assert [stats(tmp_path)[key] for key in ("count", "total_prompt_tokens", "total_completion_tokens")] == [6, 34, 20]
    assert (metrics(tmp_path)["paceline"]["approximate"], metrics(tmp_path)["reasoning"]) == (True, {})
    assert report(tmp_path).totals.output_tokens == 20


def test_odd_rows_are_reported_and_nothing_is_unpickled_or_read_from_outside(tmp_path):
    (tmp_path / "outside.val").write_text(json.dumps(row(1000, 1000)))
    entries = {
        "a": row(1, 2),
        "b": "ab/big.val",
        "c": "../outside.val",
        "d": pickle.dumps(row(1000, 1000)),
        "e": "gone.val",
    }
    write_cache(tmp_path / STATS, entries | {"stream": {"status_code": 200}, "zeros": row(0, 0)})
    (tmp_path / STATS / "ab").mkdir()
    (tmp_path / STATS / "ab/big.val").write_text(json.dumps(row(10, 20)))
    got = report(tmp_path)
    assert (got.totals.requests, got.totals.total_tokens, got.totals.requests_without_usage) == (3, 33, 1)
    assert set(got.skipped) == {
        "row whose file is outside its folder",
        "row is not valid JSON",
        "row whose file is missing",
    }
    assert got.traffic[0].response_stats["count"] == 4


def test_a_page_says_that_nemos_retries_are_unknown(tmp_path, cli):
    write_cache(tmp_path / STATS, {"a": row(1, 2)})
    assert cli("report", tmp_path, "--html", tmp_path / "page.html").code == 0
    assert "retries unknown" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(("day", "unread"), [("2026-03-04T", 0), (" 2026/03/04 ", 0), ("03/04/2026 ", 3)])
def test_a_run_keeps_its_duration_however_its_dates_are_spelt(tmp_path, day, unread):
    names = ("run_start", "first_request_time", "last_request_time")
    run = {name: f"{day}10:00:0{second}" for second, name in enumerate(names)} | {"inference_time": 1.0}
    written = {"count": 2, "successful_count": 2, "inference_run_times": {"0": run}}
    (tmp_path / "eval_factory_metrics.json").write_text(json.dumps({"response_stats": written}))
    got = report(tmp_path)
    figures = got.traffic[0].response_stats
    assert (figures["inference_time"], sum(got.skipped.values())) == (1.0, unread)
    assert figures["inference_run_times"]["0"]["run_start"] == (None if unread else "2026-03-04T10:00:00")


def test_exact_sums_beat_averages(tmp_path):
    write_cache(tmp_path / STATS, aggregate(3, avg_completion_tokens=5, sum_completion_tokens=16, retry_count=0))
    assert report(tmp_path).totals.output_tokens == 16


def test_a_damaged_database_is_refused_with_its_cause(tmp_path, cli):
    (tmp_path / STATS).mkdir()
    (tmp_path / STATS / "cache.db").write_bytes(b"SQLite format 3\0" + b"x" * 999)
    assert "cache.db: not a usable NeMo database" in cli("report", tmp_path).refusal


@pytest.mark.parametrize(("cached", "tokens"), [(True, 100 + 101 + 5 + 5), (False, 100 + 101 + 102 + 5)])
def test_a_request_sent_again_across_the_migration_is_a_retry(tmp_path, upstream, cached, tokens):
    """The later answer counts if the response cache tells which row was the earlier one."""
    keys = [cache_key(question(str(number))) for number in range(3)]
    write_cache(tmp_path / STATS, aggregate(3, [] if cached else keys) | {str(n): row(3, 100 + n) for n in range(3)})
    if cached:
        write_cache(
            tmp_path / "cache/responses", {key: completion(usage=usage(3, 100 + n)) for n, key in enumerate(keys)}
        )
    with record(upstream.url, tmp_path) as proxy:
        for number in (2, 3):
            ask(proxy.url, question(str(number)))
    got = stats(tmp_path)
    assert (got["count"], got["successful_count"], got["retry_count"], got["total_completion_tokens"]) == (
        5,
        4,
        1,
        tokens,
    )


def test_with_nemo_in_front_only_its_calls_from_before_the_journal_are_added(tmp_path):
    Journal(tmp_path / "paceline").run([{"output_tokens": 7}])
    write_cache(tmp_path / STATS, {"old": row(10, 100), "both": row(10, 7) | {"timestamp": 1_790_000_001}})
    got = report(tmp_path)
    assert (got.totals.output_tokens, list(got.skipped.values())) == (107, [1])


def test_state_of_any_size_survives(tmp_path, upstream):
    state = aggregate(600, [cache_key(question(str(number))) for number in range(600)], sum_completion_tokens=6000)
    write_cache(tmp_path / STATS, {"interceptor_state": "state.val"})
    (tmp_path / STATS / "state.val").write_text(json.dumps(state["interceptor_state"]))
    with record(upstream.url, tmp_path) as proxy:
        ask(proxy.url, question("599"))
    assert [stats(tmp_path)[key] for key in ("count", "successful_count", "total_completion_tokens")] == [
        601,
        600,
        6000,
    ]


def test_replaying_the_sample_traffic_counts_each_question_once(shared_data, upstream, tmp_path):
    lines = map(json.loads, (shared_data / "nemo/usages.jsonl").read_text().splitlines())
    calls = [line for line in lines if line["dataset"] == "legacy_state"]
    for run in (0, 1):
        with record(upstream.url, tmp_path) as proxy:
            proxy.finished = False
            for call in (call for call in calls if call["run_id"] == run):
                upstream.handle = lambda request, call=call: request.reply(
                    completion(usage=call["usage"]), call["status"]
                )
                ask(proxy.url, question(f"question {call['question']}"))
    expected = json.loads((shared_data / "nemo/expected.json").read_text())["legacy_state"][
        "not_recoverable_from_the_state"
    ]
    assert (
        expected["keeping_last_success"] | {"count": 150, "successful_count": 138, "retry_count": 6}
    ).items() <= stats(tmp_path).items()
    assert (
        expected["keeping_first_success"].items()
        <= report(tmp_path, dedupe="content").traffic[0].response_stats.items()
    )


@pytest.mark.parametrize("page_rows", [1, 3, 2000])
def test_rows_of_every_sort_count_the_same_in_pages_of_any_size(tmp_path, monkeypatch, page_rows):
    monkeypatch.setattr("paceline.sources.traffic.diskcache._PAGE_ROWS", page_rows)
    odd = {
        "failed": row(50, 50) | {"status_code": 500},
        "unread": {"status_code": 200, "timestamp": 1.7e9},
        "no usage": row(0, 0) | {"run_id": 2, "tool_calls_count": 3},
        "no total": row(1, 1) | {"total_tokens": None},
        "torn": b'{"status_code": 2',
    }
    write_cache(tmp_path / STATS, {f"a{n}": row(10, n) for n in range(5)} | aggregate(9) | odd)
    result = report(tmp_path)
    [got] = result.traffic
    assert (got.totals.requests, got.totals.input_tokens, got.totals.output_tokens) == (7, 51, 11)
    assert (got.totals.requests_without_usage, got.failures) == (1, {"HTTP 500": 1, "reply that NeMo did not read": 1})
    assert (got.response_stats["tool_calls_count"], got.response_stats["run_id"]) == (3, 2)
    assert (got.paceline["carried_over_count"], result.skipped) == (9, {"row is not valid JSON": 1})

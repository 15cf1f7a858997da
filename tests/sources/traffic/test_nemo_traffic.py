import json
import shutil

import pytest
from builders.traffic import Journal, usage

from paceline.jobs.report import report
from paceline.problems import Skipped
from paceline.sources.traffic.nemo_traffic import read_traffic


def line(benchmark, problem, made, session="s", **more):
    return {
        "model_traffic_request_id": f"{benchmark}{problem}{session}:{made}",
        "timestamp": "2026-09-21T14:13:20.000Z",
        "benchmark": benchmark,
        "problem_idx": problem,
        "repeat": 0,
        "session_id": session,
        "path": "/chat/completions",
        "status_code": 200,
        "latency_ms": 1000.0,
        "model": "m",
        "finish_reason": "stop",
        "usage": usage(10, made, cached_tokens=4, reasoning_tokens=1),
        "tool_calls": {"count": 1, "names": {"f": 1}},
        **more,
    }


def write(folder, *lines):
    folder.mkdir(parents=True)
    (folder / "model_traffic.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))


def test_shards_are_merged_and_shown_by_benchmark(tmp_path, cli):
    write(
        tmp_path / "shard_0/gsm8k",
        line("gsm8k", 0, 10),
        line("gsm8k", 1, 0, status_code=None, error_type="timeout", usage={}),
    )
    write(tmp_path / "shard_1/gsm8k", line("gsm8k", 2, 30), line("gsm8k", 3, 0, usage={}))
    write(tmp_path / "shard_1/mmlu", line("mmlu", 0, 20))
    shutil.copytree(tmp_path / "shard_1", tmp_path / "backup")
    got = report(tmp_path)
    (section,) = got.traffic
    assert [(g.key["benchmark"], g.totals.requests, g.failures, g.avg_completion_tokens) for g in section.groups] == [
        ("gsm8k", 3, 1, 20),
        ("mmlu", 1, 0, 20),
    ]
    assert (got.totals.input_tokens, got.totals.cache_read_tokens, got.totals.reasoning_tokens) == (18, 12, 3)
    assert (section.failures, got.skipped) == ({"timeout": 1}, {"copy of a call": 3})
    assert got.request_metrics["latency"]["e2e_norm_intvty"]["p50"] == pytest.approx(20)
    assert "gsm8k" in cli("report", tmp_path).out
    assert "--repeats needs" in cli("report", tmp_path, "--repeats", 2).refusal


def test_a_problem_solved_again_after_a_resume_counts_once_with_all_its_turns(tmp_path):
    write(
        tmp_path / "b",
        line("b", 0, 1, "old"),
        line("b", 0, 2, "new"),
        line("b", 0, 4, "new"),
        line("b", 0, 8, "other", repeat=1),
    )
    assert (report(tmp_path).totals.output_tokens, report(tmp_path, dedupe="off").totals.output_tokens) == (14, 15)


def test_calls_that_the_journal_behind_nemo_also_has_count_once(tmp_path):
    write(tmp_path / "b", line("b", 0, 7), line("b", 1, 8))
    Journal(tmp_path / "state").run([{"output_tokens": 7, "model": "m"}])
    assert report(tmp_path).totals.output_tokens == 15


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"usage": {"prompt_tokens": 9, "total_tokens": 9}, "path": "/embeddings"}, (9, 0, 9, 0)),
        ({"usage": usage(9, 2, reasoning_tokens=5) | {"total_tokens": 16}}, (9, 7, 16, 0)),
        ({"usage": usage(9, 2, cached_tokens=50)}, (9, 2, 11, 0)),
        ({"usage": {"total_tokens": 11}}, (0, 0, 11, 1)),
    ],
)
def test_usage_that_does_not_add_up(tmp_path, more, expected):
    write(tmp_path / "b", line("b", 0, 0, **more), line("b", 1, 99, status_code=500))
    (section,) = report(tmp_path).traffic
    totals = [section.response_stats[f"total_{kind}_tokens"] for kind in ("prompt", "completion", "total")]
    assert (*totals, section.paceline["unknown_usage_count"]) == expected


@pytest.mark.parametrize(
    ("written", "start_ns"),
    [
        ("2026-09-21T14:13:20.123Z", 1_790_000_000_123_000_000),
        ("2026-09-21T14:13:20Z", 1_790_000_000_000_000_000),
        ("2026-09-21T16:13:20.000001+02:00", 1_790_000_000_000_001_000),
        ("0001-01-01T00:00:00Z", None),
        ("9999-12-31T23:59:59", None),
        (None, None),
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_start_is_exact_however_it_and_its_neighbour_are_written(tmp_path, written, start_ns, place):
    lines, starts = [line("b", 0, 10)], [1_790_000_000 * 10**9]
    lines.insert(place, line("b", 1, 10, timestamp=written))
    starts.insert(place, start_ns)
    write(tmp_path / "run", *lines)
    calls = read_traffic([tmp_path / "run/model_traffic.jsonl"], Skipped()).calls
    assert calls.values("start_ns") == starts
    assert calls.values("end_ns") == [start and start + 10**9 for start in starts]


@pytest.mark.parametrize("id", [None, ""])
def test_rows_with_no_id_are_copies_only_if_they_are_equal(tmp_path, id):
    lines = [line("b", 0, made, model_traffic_request_id=id) for made in (10, 20, 10)]
    write(tmp_path / "run", *lines, line("b", 1, 5))
    result = report(tmp_path / "run")
    assert (result.totals.output_tokens, result.skipped) == (35, {"copy of a call": 1})

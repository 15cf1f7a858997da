import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from builders.forecasts import run, sessions, weeks, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from paceline.forecast.backtest.folds import by_week
from paceline.forecast.backtest.protocol import select
from paceline.forecast.backtest.scores import scored
from paceline.forecast.backtest.sessions import predecessors
from paceline.forecast.backtest.tracks import CANDIDATES, forecasts_for
from paceline.forecast.model import METHOD
from paceline.jobs.forecasts.backtest import backtest, stale_files
from paceline.jobs.forecasts.estimate import estimate

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def published(shared_data, tmp_path_factory):
    lines = tmp_path_factory.mktemp("backtest") / "forecasts.jsonl"
    result = backtest(shared_data / "durations/agentpace", forecasts=lines)
    return result, [json.loads(line) for line in lines.read_text().splitlines()]


@pytest.fixture(scope="module")
def people(shared_data):
    return backtest(shared_data / "durations/public-runs.csv")


def losses(track, method=METHOD):
    return round(track.by_session[method].pinball), round(track.by_run[method].pinball)


def test_the_baselines_have_agentpaces_published_losses(published):
    splits = published[0].units["subagent"].splits
    track = splits["time"].tracks["pre-run"]
    assert {
        name: losses(track, name) for name in ("global-median", "fixed-rounds", "rounds-oracle", "human-guess")
    } == {
        "global-median": (1719, 836),
        "fixed-rounds": (1308, 1005),
        "rounds-oracle": (4501, 2315),
        "human-guess": (7569, 11050),
    }
    assert losses(track, "shrunk")[0] == pytest.approx(1047, rel=0.03)
    whole = splits["whole sessions"].tracks["up front"]
    assert (whole.sessions, losses(whole, "sum-of-medians")[0]) == (56, 37990)
    by_week = published[0].units["subagent"].slices["week"]
    assert [(week.sessions, week.runs) for week in by_week] == [(23, 379), (30, 475), (13, 1645), (8, 96)]


@pytest.mark.parametrize(
    ("split", "track", "limits"),
    [
        ("time", "pre-run", (1000, 590)),
        ("time", "in-session", (830, 420)),
        ("whole sessions", "up front", (19720, 19720)),
        ("whole sessions", "half-way", (7000, 7000)),
    ],
)
def test_the_shipped_method_meets_its_targets(published, split, track, limits):
    assert np.all(np.array(losses(published[0].units["subagent"].splits[split].tracks[track])) <= limits)


def test_the_rules_winner_is_the_method_that_ships(published):
    first = published[0].units["subagent"].selections[0]
    assert (first.split, first.track, first.winner) == ("time", "in-session", METHOD)


def test_the_forecasts_file_gives_the_reported_loss(published):
    result, lines = published
    for track in ("pre-run", "in-session"):
        own = [line for line in lines if line["track"] == track]
        errors = [(q, line["actual"] - line[f"p{round(100 * q)}"]) for line in own for q in (0.5, 0.8, 0.9)]
        loss = sum(q * error if error > 0 else (q - 1) * error for q, error in errors) / 2595
        assert loss == pytest.approx(
            result.units["subagent"].splits["time"].tracks[track].by_run[METHOD].pinball, rel=1e-3
        )


def test_turns_of_people_never_seen_are_calibrated(people):
    tracks = people.units["turn"].splits["contributor"].tracks
    assert losses(tracks["in-session"], "global")[1] == 326
    assert tracks["in-session"].by_run[METHOD].pinball <= 315
    assert 0.77 <= tracks["in-session"].by_run[METHOD].coverage80 <= 0.83
    for seconds in (30, 120, 600):
        assert 0.75 <= tracks[f"left after {seconds} s"].by_run[METHOD].coverage80 <= 0.85


def test_the_published_pages_are_current(published, people):
    assert stale_files(published[0], DOCS) + stale_files(people, DOCS / "backtest-people") == []


def test_the_backtest_forecasts_just_what_estimate_would(tmp_path):
    earlier, latest = weeks([40, 41]), weeks([42], per_week=1)
    backtest(write_rows(tmp_path / "all.jsonl", earlier + latest), forecasts=tmp_path / "lines.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "lines.jsonl").read_text().splitlines()]
    task = {"kind": "other", "model": "claude-opus-5-5"}
    fresh = estimate(data=write_rows(tmp_path / "earlier.jsonl", earlier), **task)
    assert [lines[0][q] for q in ("p50", "p80", "p90")] == pytest.approx([fresh.p50, fresh.p80, fresh.p90])
    done = [{"id": n, "actual": run.after.active_s, **task} for n, run in enumerate(latest[:-1])]
    last = estimate([*done, {"id": "last", **task}], data=tmp_path / "earlier.jsonl")
    assert (lines[-1]["track"], lines[-1]["session"], lines[-1]["p80"]) == (
        "in-session",
        "w42-0",
        pytest.approx(last.p80),
    )


def test_the_shipped_prior_is_never_read(tmp_path, monkeypatch, cli):
    monkeypatch.setattr("paceline.jobs.forecasts.learning.shipped_prior", None)
    assert cli("ingest", write_rows(tmp_path / "runs.jsonl", weeks([40, 41, 42]))).code == 0
    assert backtest() == backtest(tmp_path / "runs.jsonl")


@settings(max_examples=10)
@given(st.sampled_from(["2026-W42", "2026-W43"]), st.integers(0, 3000), st.floats(1.5, 50))
def test_changing_later_durations_changes_no_earlier_forecast(week, offset_s, factor):
    resumed = [replace(run, offset_s=run.offset_s + 10**6) for run in sessions(1, 5, 99, name="w40-", week="2026-W44")]
    runs = weeks([40, 41]) + weeks([42, 43], per_week=3, gap_s=-20) + resumed

    def later(run):
        return (run.week, run.offset_s) >= (week, offset_s)

    changed = [replace(r, after=replace(r.after, active_s=r.after.active_s * factor)) if later(r) else r for r in runs]
    first, second = (forecasts_for(by_week(given, "subagent"), "subagent", "time") for given in (runs, changed))
    earlier = [not later(run) for run in first.runs]
    this_week = [run.week <= week for run in first.runs]
    for track, rows in (("pre-run", this_week), ("in-session", earlier), ("left after 30 s", earlier)):
        assert np.array_equal(first.quantiles[track][METHOD][rows], second.quantiles[track][METHOD][rows])


def test_a_runs_predecessors_are_the_last_to_have_ended_before_it():
    spans = [(0, 10), (10, 10), (12, 30), (25, 5), (50, 5)]
    runs = [run(seconds, offset_s=start) for start, seconds in spans]
    assert list(map(sorted, predecessors(runs))) == [[], [0], [0], [1], [2, 3]]


def test_a_session_whose_order_is_known_is_covered(published):
    track = published[0].units["subagent"].splits["whole sessions"].tracks["oracle-order"]
    assert track.by_run[METHOD].coverage80 > 0.8


def test_scores_by_hand():
    track = scored(np.array([10.0, 40, 100]), ["a", "a", "b"], {METHOD: np.array([[20.0, 50, 60]] * 3)})
    by_run, by_session = track.by_run[METHOD], track.by_session[METHOD]
    assert by_run.pinball == pytest.approx((18 + 14 + 116) / 3)
    assert by_session.pinball == pytest.approx((16 + 116) / 2)
    assert (by_run.coverage80, by_session.coverage80, by_run.mdape, by_run.width) == pytest.approx((2 / 3, 0.5, 0.8, 3))
    assert (by_session.mape, by_session.intervals["pinball"]) == (pytest.approx(0.775), pytest.approx((16, 116)))


@pytest.mark.parametrize(("noise", "winner", "tied"), [(0, METHOD, []), (40, "kind", ["kind"])])
def test_a_tie_goes_to_the_simpler_candidate(noise, winner, tied):
    wobble = np.resize([noise, -noise], 20)
    above = {"global": 500, "kind": 51 + wobble, "shrunk": 500, METHOD: 50}
    forecasts = {name: np.outer(np.full(20, 100.0) + offset, [1, 1, 1]) for name, offset in above.items()}
    choice = select("time", "in-session", scored(np.full(20, 100.0), list(map(str, range(20))), forecasts, CANDIDATES))
    assert (choice.winner, choice.lowest, choice.tied) == (winner, METHOD, tied)


def test_locked_weeks_move_no_selection_and_show_from_twenty_sessions(tmp_path):
    def run(*numbers, **options):
        return backtest(write_rows(tmp_path / "runs.jsonl", weeks(numbers)), **options).units["subagent"]

    open_only, few, enough = run(43, 44, 45), run(43, 44, 45, 46), run(43, 44, 45, 46, 47)
    assert open_only.splits["time"] == few.splits["time"] == enough.splits["time"]
    assert "has 12" in few.splits["locked holdout"].could_not_run
    assert enough.splits["locked holdout"].tracks["in-session"].sessions == 24
    assert run(43, 44, 45, 46, lock_after="2026-w46").splits["time"].folds == 2
    assert run(50, 51, 52).splits["time"].folds == 1
    assert "is locked" in run(50, 51, 52, lock_after="2026-W01").splits["time"].could_not_run


def test_a_split_with_too_little_data_says_so_and_the_rest_run(cli, tmp_path):
    runs = sessions(4, 10, 100, project="a") + sessions(4, 10, 100, project="b", name="t")
    data = write_rows(tmp_path / "runs.jsonl", runs)
    splits = cli("backtest", "--data", data, "--json", "--out", tmp_path / "out").json["units"]["subagent"]["splits"]
    assert splits["project"]["folds"] == 2
    assert splits["time"] == {"could_not_run": "no week has 200 completed runs before it"}
    assert "contributor: only one contributor" in cli("backtest", "--data", data).out
    assert cli("backtest", "--data", write_rows(data, runs[:1]), "--out", tmp_path / "out").code == 0


def test_the_output_is_written_checked_and_names_no_project(cli, tmp_path):
    runs = weeks([40, 41, 42], project="secret-a") + weeks([42], name="x", project="secret-b", harness="<b>|")
    words = "backtest", "--data", write_rows(tmp_path / "runs.jsonl", runs), "--out", (out := tmp_path / "my résults")
    assert (cli(*words, "--check").code, out.exists()) == (1, False)
    assert all(len(line) <= 100 for line in cli(*words).out.splitlines())
    page = (out / "backtest.md").read_text("utf-8")
    assert "secret" not in page + (out / "backtest.json").read_text("utf-8")
    assert "<b>" not in page
    charts = list(out.glob("*.svg"))
    assert [f"]({chart.name})" in page and ElementTree.parse(chart).getroot().tag[-3:] for chart in charts] == [
        "svg"
    ] * 2
    assert cli(*words, "--check").code == 0
    write_rows(tmp_path / "runs.jsonl", runs[1:])
    assert cli(*words, "--check").code == 1
    assert (out / "backtest.md").read_text("utf-8") == page


def test_bad_arguments_get_one_line_and_lose_nothing(cli, tmp_path):
    data = write_rows(tmp_path / "runs.jsonl", sessions(1, 3, 100))
    assert "no completed run" in cli("backtest").refusal
    assert "not a week" in cli("backtest", "--data", data, "--lock-after", "45").refusal
    assert "did you mean --data" in cli("backtest", "--data", data, "--forecasts", data).refusal
    assert len(data.read_text().splitlines()) == 3

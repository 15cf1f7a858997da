import time

import numpy as np
import pytest
from builders.live import ago, ended_turn, event, limits, past_sessions, running_turn
from builders.transcripts import Claude, Codex, Gemini, write
from hypothesis import given
from hypothesis import strategies as st

from paceline import Refused
from paceline.jobs.forecasts.eta import eta
from paceline.jobs.forecasts.statusline import statusline


def test_nothing_running_is_said_plainly_and_makes_no_store(cli, home):
    assert cli("eta").out.startswith("Nothing is running.")
    assert cli("eta", "--json").json["remaining"] is None
    assert not (home / "paceline").exists()


def test_an_elapsed_time_needs_no_history(cli):
    typed, seconds = (cli("eta", "--elapsed", text, "--json").json for text in ("2m", "120"))
    assert typed == seconds
    assert list(typed["remaining"]) == ["p50", "p80", "p90"]
    assert (typed["runs"][0]["work"]["unit"], typed["runs"][0]["elapsed_s"], typed["rows_used"]) == ("turn", 120, 0)
    assert "Time left  P50" in cli("eta", "--elapsed", "0").out


@pytest.mark.parametrize(("project", "name"), [("/src/shop/", "shop"), ("</script><b>", "</script><b>")])
def test_a_project_is_shown_by_its_whole_last_name(cli, project, name):
    assert f"turn in {name}\n" in cli("eta", "--elapsed", "60", "--project", project).out


@given(st.floats(0, 3e9), st.sampled_from(["turn", "subagent"]))
def test_time_is_left_however_long_it_has_lasted(elapsed, unit):
    left = eta(elapsed, unit=unit).remaining
    assert 0 < left.p50 <= left.p80 <= left.p90 < float("inf")


def test_it_agrees_with_estimate_on_a_running_task(cli):
    flags = ("--elapsed", "5m", "--kind", "review", "--model", "claude-opus-4-5", "--json")
    estimate = cli("estimate", *flags).json
    assert cli("eta", *flags).json["remaining"] == {name: estimate[name] for name in ("p50", "p80", "p90")}


def test_time_left_is_that_of_the_runs_that_lasted_as_long(cli, tmp_path):
    lengths = np.exp(np.random.default_rng(5).normal(4.5, 1.1, 1500)).round(1) + 1
    for number, some in enumerate(lengths.reshape(50, -1)):
        claude = Claude(f"s{number}")
        some = np.minimum(some, 890).tolist()
        write(claude.path(tmp_path), [line for i, s in enumerate(some) for line in ended_turn(claude, 1000 * i, s)])
    for elapsed in (30, 120):
        left = cli("eta", "--elapsed", elapsed, "--data", tmp_path, "--json").json
        longer = lengths[lengths > elapsed] - elapsed
        assert (longer <= left["remaining"]["p50"]).mean() == pytest.approx(0.5, abs=0.05)
        assert (longer <= left["remaining"]["p80"]).mean() == pytest.approx(0.8, abs=0.05)
        assert left["prior_rows"] == 0
    assert "no completed subagent run" in cli("eta", "--elapsed", 5, "--unit", "subagent", "--data", tmp_path).refusal


def test_data_without_turns_is_forecast_as_subagent_runs(shared_data):
    assert eta(60, data=shared_data / "durations/agentpace").runs[0].work.unit == "subagent"


def test_running_turns_and_subagents_are_found_and_learned_from_own_history(cli, home):
    past_sessions(home, 400)
    main, helper, done = Claude(), Claude(agent="a1"), Claude("s2")
    write(main.path(home), running_turn(main, 100))
    write(helper.path(home), running_turn(helper, 50))
    write(done.path(home), ended_turn(done, ago(20), 10))
    found = cli("eta", "--json").json
    assert [run["elapsed_s"] for run in found["runs"]] == pytest.approx([100, 50], abs=20)
    assert found["remaining"] == found["runs"][0]["remaining"]
    assert 200 < found["remaining"]["p50"] < 400
    assert [run.work.unit for run in eta(unit="subagent").runs] == ["subagent"]
    assert eta(session="s2").remaining is eta(harness="codex").remaining is None
    assert max(map(len, cli("eta").out.splitlines())) <= 100


def test_the_current_folder_comes_first(home, monkeypatch):
    here, newer = Claude("here"), Claude("newer")
    write(here.path(home), [line | {"cwd": str(home.resolve())} for line in running_turn(here, 100)])
    write(newer.path(home), running_turn(newer, 10))
    assert eta().runs[0].work.session == "newer"
    monkeypatch.chdir(home)
    assert eta().runs[0].work.session == "here"


def test_other_agents_ended_turns_are_not_running(home):
    codex, gemini = Codex(ago(60)), Gemini()
    write(codex.path(home), [codex.meta(), *codex.turn(ago(50))])
    write(gemini.path(home), [gemini.header(), *gemini.turn(ago(50))])
    assert eta().runs == []
    write(codex.path(home), codex.opening(ago(5)), "a")
    assert [run.work.harness for run in eta().runs] == ["codex"]


@pytest.mark.parametrize(
    ("percent", "reached_in_s", "said"),
    [(99.9, 14.4, "likely to come first"), (81, 3378, "unlikely to come first"), (10, None, "not reached before")],
)
def test_whether_the_limit_comes_first(cli, home, percent, reached_in_s, said):
    """Four of the window's five hours have passed."""
    main = Claude()
    write(main.path(home), running_turn(main, 100))
    assert eta().runs[0].limit is None
    statusline(event(rate_limits=limits(percent)))
    assert eta().runs[0].limit.reached_in_s == (reached_in_s and pytest.approx(reached_in_s, rel=0.02))
    assert f"Limit      {said}" in cli("eta").out


def test_one_agents_limit_says_nothing_of_anothers_turn(home):
    codex = Codex(ago(60))
    window = {"used_percent": 100.0, "window_minutes": 300, "resets_at": int(time.time()) + 600}
    write(
        codex.path(home),
        [codex.meta(), *codex.opening(ago(50)), codex.count(ago(40), 5, rate_limits={"primary": window})],
    )
    write(Claude().path(home), running_turn(Claude(), 100))
    risks = {run.work.harness: run.limit for run in eta().runs}
    assert (risks["claude-code"], risks["codex"].chance_first) == (None, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--elapsed", "soon"], "not a length of time"),
        (["--elapsed=-5"], "not a length of time"),
        (["--elapsed", "nan"], "not a length of time"),
        (["--elapsed", "5", "--unit", "day"], "unknown unit"),
        (["--elapsed", "5", "--data", "missing"], "missing"),
        (["--kind", "docs"], "--elapsed"),
    ],
)
def test_bad_flags_are_refused(cli, words, cause):
    assert cause in cli("eta", *words).refusal


@pytest.mark.parametrize("elapsed", [-1, float("nan"), float("inf")])
def test_bad_numbers_are_refused(elapsed):
    with pytest.raises(Refused):
        eta(elapsed)

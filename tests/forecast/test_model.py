import math
import random

import numpy as np
import pytest
from builders.forecasts import curve_of, run, sessions
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast import model as model_module
from paceline.forecast.effects import GUESS_WEIGHT, VAGUE, Sample, fit
from paceline.forecast.gaps import pauses_of
from paceline.forecast.model import as_prior, learn
from paceline.forecast.outlook import Outlook
from paceline.forecast.terms import cell_of, key_of, levels_of


def width(curve):
    return curve.range().p90 / curve.range().p50


@pytest.fixture(scope="module")
def crossed():
    pick = random.Random(1)
    return [
        run(
            pick.lognormvariate(5 + session % 4 / 3, 1),
            session=str(session),
            kind=pick.choice(["feature", "docs", "tests"]),
            model=pick.choice("ab"),
            effort=pick.choice(["low", None]),
        )
        for session in range(25)
        for _ in range(pick.randint(1, 12))
    ]


def test_the_fit_is_the_textbook_posterior_at_ems_fixed_point(crossed, monkeypatch):
    monkeypatch.setattr("paceline.forecast.effects.ROUNDS", 200)
    monkeypatch.setattr("paceline.forecast.effects.SETTLED", 0)
    keys, logs = [key_of(r) for r in crossed], np.log([r.after.active_s for r in crossed])
    names = [r.before.session for r in crossed]
    effects = fit(Sample(keys, names, logs, np.zeros(len(logs), bool))).effects
    variances = effects.variances

    rows = [{*levels_of(k), ("session", s), ("session cell", s, cell_of(k))} for k, s in zip(keys, names, strict=True)]
    levels = effects.levels + list(set().union(*rows) - set(effects.levels))
    design = np.array([[level in row for level in levels] for row in rows], float)
    prior = np.array([variances.get(level[0], 100.0) for level in levels])
    covariance = np.linalg.inv(design.T @ design / variances["run"] + np.diag(1 / prior))
    mean = covariance @ design.T @ (logs - logs.mean()) / variances["run"]
    solved = len(effects.levels)
    assert effects.mean[1:] == pytest.approx(mean[1:solved], abs=1e-7)
    assert effects.covariance == pytest.approx(covariance[:solved, :solved], abs=1e-7)

    squares = {"run": np.square(logs - logs.mean() - design @ mean) + np.diag(design @ covariance @ design.T)}
    for term in ("kind", "session", "session cell"):
        squares[term] = (mean**2 + np.diag(covariance))[[level[0] == term for level in levels]]
    for term, values in squares.items():
        guess = VAGUE[term] * (min(1, variances["run"]) if "session" in term else 1)
        assert variances[term] == pytest.approx(
            (values.sum() + GUESS_WEIGHT * guess) / (len(values) + GUESS_WEIGHT), rel=1e-4
        )


def test_a_new_session_gets_the_quantiles_of_all_sessions():
    runs = sessions(400, 8, 300, spread=0.8, between=0.6)
    model = learn(runs, "subagent")
    expected = np.quantile([r.after.active_s for r in runs], [0.5, 0.8, 0.9])
    assert curve_of(model).seconds_left(0, [0.5, 0.8, 0.9]) == pytest.approx(expected, rel=0.04)
    assert model.effects.variances["run"] == pytest.approx(0.8**2, rel=0.08)


def test_a_session_teaches_its_own_pace_however_its_runs_arrive():
    past, slow = sessions(60, 8, 100, between=0.8), sessions(1, 12, 1500, name="slow")
    model = learn(past + slow, "subagent", sessions=["slow0"])
    named = curve_of(model, session="slow0")
    assert named.range().p50 == pytest.approx(1500, rel=0.3)
    assert width(named) < 0.7 * width(curve_of(model))

    outlook = Outlook(model, [Work()])
    for ended in slow:
        outlook.observe(Work(), ended.after.active_s)
    assert outlook.curve(Work()).log_s == pytest.approx(named.log_s)


def test_a_prior_gives_way_to_the_persons_own_runs():
    others = [r for n in range(8) for r in sessions(10, 5, 60 + 15 * n, seed=n, name=f"{n}-", contributor=str(n))]
    prior = as_prior(learn(others, "subagent"))
    medians = [curve_of(learn(sessions(n, 4, 1000), "subagent", prior)).range().p50 for n in (0, 1, 60)]
    assert medians[0] == pytest.approx(110, rel=0.2)
    assert medians[0] < medians[1] < 0.9 * medians[2]
    assert medians[2] == pytest.approx(1000, rel=0.12)
    assert not any("person" in level[0] for level in prior.effects.levels)


@pytest.mark.parametrize("unseen", [{"model": "new"}, {"kind": "migration"}, {"effort": "max"}, {"harness": "cline"}])
def test_what_was_never_seen_widens_the_range(unseen):
    seen = {"model": "a", "kind": "feature", "effort": "low", "harness": "codex"}
    model = learn(sessions(40, 5, 100, **seen), "subagent")
    assert width(curve_of(model, **seen | unseen)) > 1.2 * width(curve_of(model, **seen))


def test_an_absent_key_is_a_mixture_and_null_effort_is_a_value():
    runs = sessions(70, 4, 60, spread=0.3) + sessions(30, 4, 3000, spread=0.3, name="t", effort="max")
    model = learn(runs, "subagent")
    either = curve_of(model)
    assert either.chance_within(400) == pytest.approx(0.7, abs=0.05)
    assert either.range().p90 == pytest.approx(3400, rel=0.35)
    assert curve_of(model, effort="").range().p90 < 400


def test_a_project_says_whose_habits_fill_in():
    runs = sessions(20, 4, 60, model="small", project="a") + sessions(20, 4, 900, name="t", model="big", project="b")
    model = learn(runs, "subagent")
    assert curve_of(model, project="b").range().p50 == pytest.approx(900, rel=0.2)


def test_interrupted_runs_are_lower_bounds():
    pick, runs = random.Random(0), []
    for whole in sessions(300, 5, 100, spread=1.0):
        patience = pick.lognormvariate(math.log(150), 0.5)
        stopped = whole.after.active_s > patience
        runs.append(run(patience, outcome="interrupted", session=whole.before.session) if stopped else whole)
    finished = [r for r in runs if r.after.outcome == "completed"]
    assert curve_of(learn(finished, "subagent")).range().p50 < 70
    forecast = curve_of(learn(runs, "subagent")).range()
    assert forecast.p50 == pytest.approx(100, rel=0.15)
    assert forecast.p90 == pytest.approx(100 * math.exp(1.2816), rel=0.2)


@pytest.mark.parametrize("outcome", ["interrupted", "failed", "unknown", "running"])
def test_runs_that_stop_at_once_say_nothing(outcome):
    runs = sessions(30, 5, 600)
    stopped = [run(2, outcome=outcome, session=f"s{n}") for n in range(30)]
    alone, beside = (curve_of(learn(given, "subagent")).range() for given in (runs, runs + stopped))
    assert (beside.p50, beside.p90) == pytest.approx((alone.p50, alone.p90), rel=0.02)


@pytest.mark.parametrize("runs", [[run(100)], [run(100) for _ in range(5)], sessions(1, 5, 100), sessions(1, 200, 100)])
def test_little_data_gives_a_centred_and_honestly_wide_range(runs):
    curve = curve_of(learn(runs, "subagent"))
    assert curve.range().p50 == pytest.approx(100, rel=0.3)
    assert 1.8 < width(curve) < 15


def test_units_are_learned_apart():
    runs = sessions(10, 5, 20, unit="turn") + sessions(10, 5, 900)
    assert curve_of(learn(runs, "turn"), unit="turn").range().p50 == pytest.approx(20, rel=0.2)
    assert learn(runs[:50], "subagent") is None


def test_the_rarest_keys_are_left_out_past_the_limit(monkeypatch):
    monkeypatch.setattr(model_module, "MAX_KEYS", 1)
    model = learn([*sessions(2, 5, 100), run(5, model="rare")], "subagent")
    assert ([habit.runs for habit in model.habits], model.left_out) == ([10], 1)


def test_gaps_are_capped_and_leave_out_overlaps_and_the_persons_time():
    spans = [(0, 100), (50, 150), (220, 100), (5000, 100), (5400, 100)]
    runs = [run(seconds, offset_s=start, session="s") for start, seconds in spans]
    assert pauses_of(runs) == [pytest.approx((20 + 900 + 300) / 3)]
    assert pauses_of([*runs, run(9, unit="turn", offset_s=4000, session="s")]) == [(20 + 300) / 2]


def test_local_runs_whose_turns_were_not_loaded_teach_no_gap():
    runs = [replace(run(100, offset_s=start, session="s"), start_ns=start * 10**9) for start in (0, 900, 1800)]
    assert pauses_of(runs) == []
    assert pauses_of([run(9, unit="turn", offset_s=0, session="s"), *runs]) == [800]


def test_a_run_that_follows_at_once_is_a_gap_of_nothing():
    assert pauses_of([run(100, offset_s=start, session="s") for start in (0, 100, 260)]) == [30]

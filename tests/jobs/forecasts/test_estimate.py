import json
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from builders.forecasts import chain, sessions, side_by_side, write_rows
from builders.transcripts import Claude, write
from hypothesis import given, settings
from hypothesis import strategies as st

from paceline.jobs.forecasts.estimate import EXAMPLE, estimate
from paceline.words.agent_types import KINDS


def triple(result):
    return result.p50, result.p80, result.p90


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """Runs of 100 s with 50 s between them, and 100 tokens a second."""
    return write_rows(tmp_path_factory.mktemp("data") / "steady.jsonl", sessions(30, 40, 100, spread=0.01, gap_s=50))


@st.composite
def plans(draw):
    progress = st.sampled_from([{}, {}, {}, {"elapsed": 400}, {"done": True, "actual": 90}])
    tasks = [
        {
            "id": n,
            "kind": draw(st.sampled_from(KINDS)),
            "unit": draw(st.sampled_from(["subagent", "subagent", "turn"])),
            "depends_on": draw(st.lists(st.integers(0, n - 1), max_size=2)) if n else [],
            **draw(progress),
        }
        for n in range(draw(st.integers(1, 7)))
    ]
    return {"agent_cap": draw(st.integers(1, 4)), "tasks": tasks}


@given(plans())
def test_quantiles_rise_and_no_plan_is_shorter_than_its_longest_task(plan):
    result = estimate(plan, draws=200)
    for part in (result, result.one_more_agent, *result.tasks):
        assert 0 <= part.p50 <= part.p80 <= part.p90
    for task in result.tasks:
        assert np.all(np.array(triple(result)) >= triple(task))
        assert 0 <= task.criticality <= 1
        assert task.start.p50 <= task.finish.p50 <= result.p50 * (1 + 1e-9)


@settings(max_examples=25)
@given(plans(), st.booleans(), st.randoms())
def test_the_order_of_listing_does_not_matter(plan, as_chain, pick):
    tasks = [task | {"depends_on": [n - 1] if n else []} if as_chain else task for n, task in enumerate(plan["tasks"])]
    listed, shuffled = (
        estimate(plan | {"tasks": order}, draws=200) for order in (tasks, pick.sample(tasks, len(tasks)))
    )
    assert (triple(listed), listed.critical_path) == (triple(shuffled), shuffled.critical_path)


@pytest.mark.parametrize(
    ("tasks", "cap", "seconds"),
    [
        (chain(1), 1, 100),
        (chain(4), 3, 550),
        (side_by_side(4), 1, 550),
        (side_by_side(4), 2, 250),
        (side_by_side(4), 9, 100),
    ],
)
def test_the_schedule_honours_dependencies_the_cap_and_the_gaps(steady, tasks, cap, seconds):
    result = estimate({"agent_cap": cap, "tasks": tasks}, data=steady)
    assert result.p50 == pytest.approx(seconds, rel=0.06)
    assert result.tokens.p50 == pytest.approx(10_000 * len(tasks), rel=0.03)
    assert (result.rows_used, result.prior_rows, result.cost_usd) == (1200, 0, None)


def test_a_deadline_and_one_more_agent(steady):
    result = estimate({"agent_cap": 1, "tasks": side_by_side(4)}, data=steady, deadline="6m")
    assert result.one_more_agent.p50 == pytest.approx(250, rel=0.06)
    assert (result.deadline.chance, result.deadline.chance_with_one_more_agent) == (0, 1)
    assert result.effective_parallelism == pytest.approx(400 / 550, rel=0.03)


@pytest.mark.parametrize("plan", [EXAMPLE, [{"id": 1, "kind": "docs", "elapsed": 300}]])
def test_the_chance_of_finishing_by_the_p80_is_four_fifths(plan):
    assert estimate(plan, deadline=estimate(plan).p80).deadline.chance == pytest.approx(0.8, abs=0.002)


def test_a_deadline_may_be_a_time_of_day_or_a_date():
    moment = datetime.now().astimezone() + timedelta(hours=3)
    for typed in (moment.strftime("%H:%M"), moment.isoformat()):
        assert estimate(kind="docs", deadline=typed).deadline.seconds == pytest.approx(3 * 3600, abs=3700)


def test_the_critical_path_is_the_long_chain(steady):
    result = estimate({"agent_cap": 2, "tasks": [{"id": "side", "kind": "other"}, *chain(3)]}, data=steady)
    assert result.critical_path == ["0", "1", "2"]
    assert [task.criticality for task in result.tasks] == [0, 1, 1, 1]
    assert [task.start.p50 for task in result.tasks] == pytest.approx([0, 0, 150, 300], rel=0.03)


def test_a_long_plan_keeps_its_sessions_spread(tmp_path):
    data = write_rows(tmp_path / "runs.jsonl", sessions(300, 6, 100, spread=0.7, between=0.7))
    pick = np.random.default_rng(0)
    truth = np.exp(np.log(100) + 0.7 * pick.normal(size=(4000, 1)) + 0.7 * pick.normal(size=(4000, 200))).sum(axis=1)
    assert triple(estimate(chain(200), data=data)) == pytest.approx(np.quantile(truth, [0.5, 0.8, 0.9]), rel=0.15)


def test_only_the_rest_is_forecast(steady):
    tasks = chain(4)
    tasks[0]["done"], tasks[1]["elapsed"] = True, 70
    result = estimate(tasks, data=steady)
    assert [task.p50 for task in result.tasks] == pytest.approx([0, 30, 100, 100], rel=0.06)
    assert result.p50 == pytest.approx(30 + 100 + 100 + 50 + 50, rel=0.04)
    assert result.tokens.p50 == pytest.approx(23_000, rel=0.05)


def test_slow_finished_tasks_slow_the_rest():
    def rest(actual):
        return estimate([*side_by_side(3, actual=actual), {"id": "last", "kind": "other"}]).p50

    assert rest("1h") > 4 * rest("20s")


def test_a_task_that_is_running_long_slows_the_rest():
    def rest(elapsed):
        return estimate([{"id": 0, "kind": "other", "elapsed": elapsed}, {"id": 1, "kind": "other"}]).tasks[1].p50

    assert rest("2h") > 2 * rest("1s")


@pytest.mark.parametrize(("model", "seconds"), [("claude-haiku-4-5", 50), ("claude-opus-5-5", 1000)])
def test_quick_and_slow_runs_are_followed_by_the_gaps_that_were_seen(tmp_path, model, seconds):
    quick = sessions(30, 5, 50, spread=0.01, gap_s=30, model="claude-haiku-4-5")
    data = write_rows(tmp_path / "runs.jsonl", quick + sessions(30, 5, 1000, spread=0.01, gap_s=30, name="t"))
    assert estimate(chain(5, model=model), data=data).p50 == pytest.approx(5 * seconds + 4 * 30, rel=0.02)


@pytest.mark.parametrize("kind", ["refactor", "migration"])
def test_code_work_that_was_never_seen_is_not_taken_for_a_quick_search(kind):
    unseen, feature = estimate(kind=kind), estimate(kind="feature")
    assert 0.7 * feature.p50 < unseen.p50
    assert unseen.p90 / unseen.p50 > feature.p90 / feature.p50


@pytest.mark.parametrize("typed", ["opus", "claude-opus", "opus-5-5", "Opus 5.5"])
def test_a_model_may_be_named_as_people_name_it(typed):
    short, full = (
        estimate(kind="feature", model=typed, harness="Claude"),
        estimate(kind="feature", model="claude-opus-5-5", harness="claude-code"),
    )
    assert (triple(short), short.warnings) == (triple(full), [])


def test_the_example_reads_plainly(cli):
    text = cli("estimate", "--example").out
    assert "review, low risk, opus-5-5" in text
    assert "Warnings" not in text
    assert " x " not in text


def test_a_plan_that_is_all_done_has_nothing_left(cli, tmp_path, steady):
    (tmp_path / "plan.json").write_text(json.dumps(chain(2, done=True)))
    assert cli("estimate", tmp_path / "plan.json", "--data", steady).out == "Every task is done.\n"
    assert cli("estimate", tmp_path / "plan.json", "--json", "--deadline", "1m").json["deadline"]["chance"] == 1


def test_a_named_session_teaches_and_an_unknown_one_is_said_to_be_new(tmp_path):
    data = write_rows(tmp_path / "runs.jsonl", sessions(40, 6, 100, between=0.8) + sessions(1, 12, 2000, name="slow"))
    assert estimate(kind="other", session="slow0", data=data).p50 == pytest.approx(2000, rel=0.3)
    unknown = estimate(kind="other", session="nope", data=data)
    assert triple(unknown) == pytest.approx(triple(estimate(kind="other", data=data)))
    assert "counts as new: nope" in unknown.warnings[0]


def test_a_risk_that_was_never_recorded_does_not_lose_the_kind(tmp_path):
    runs = sessions(20, 5, 40, kind="review", risk="low") + sessions(20, 5, 2000, kind="feature", name="f")
    data = write_rows(tmp_path / "runs.jsonl", runs)
    assert estimate(kind="review", data=data).p50 == pytest.approx(40, rel=0.2)
    assert "feature, high risk" in estimate(kind="feature", risk="high", data=data).warnings[0]


def test_size_counts_only_when_asked(tmp_path):
    data = tmp_path / "runs.csv"
    pick = random.Random(0)
    rows = [f"docs,{size},{pick.lognormvariate(level, 0.2):.0f}" for size, level in [("S", 3), ("XL", 7)] * 40]
    data.write_text("\n".join(["kind,size,duration_s", *rows]))
    assert estimate(kind="docs", size="XL", use_size=True, data=data).p50 == pytest.approx(1100, rel=0.2)
    assert triple(estimate(kind="docs", size="XL", data=data)) == triple(estimate(kind="docs", data=data))


def write_turns(home, session, seconds, count=40):
    agent, lines = Claude(session), []
    for turn in range(count):
        start = turn * (seconds + 30)
        lines += [agent.prompt(start), agent.reply(start + seconds, output=1000)]
    write(agent.path(home), lines)


def test_it_learns_from_the_users_history_by_itself_and_notices_more(home, steady):
    assert estimate(unit="turn").human.status == "not measured"
    for session in "abc":
        write_turns(home, session, 600)
    first = estimate(unit="turn")
    assert (first.rows_used, first.human.per_turn_p50, first.human.included_in_total) == (120, 30, False)
    assert first.p50 == pytest.approx(600, rel=0.3)
    assert first.tokens.p50 == pytest.approx(3 + 20 + 1000, rel=0.02)
    assert first.cost_usd.p50 == pytest.approx((3 * 3 + 20 * 3.75 + 100 * 0.3 + 1000 * 15) / 1e6, rel=0.02)
    assert estimate(unit="turn") == first
    write_turns(home, "d", 600)
    assert estimate(unit="turn").rows_used == 160
    assert estimate(kind="other", data=steady).rows_used == 1200


def test_no_cost_is_guessed_for_a_model_that_the_user_has_not_run(home):
    write_turns(home, "a", 60)
    assert estimate(unit="turn", model="claude-sonnet-4-5").cost_usd
    other = estimate(unit="turn", model="claude-opus-4-6")
    assert (other.cost_usd, other.warnings) == (
        None,
        ["no cost is given, since you have no priced run of claude-opus-4-6"],
    )


def test_turns_have_no_gaps_between_them(home):
    write_turns(home, "a", 60)
    assert estimate(chain(5, unit="turn")).effective_parallelism == pytest.approx(1)


def test_a_damaged_cached_model_is_fitted_again(home):
    write_turns(home, "a", 60)
    before = estimate(unit="turn")
    with closing(sqlite3.connect(home / "paceline/store.sqlite")) as db, db:
        assert db.execute("UPDATE cache SET value = substr(value, 1, 400) WHERE name LIKE 'learned%'").rowcount
    assert estimate(unit="turn") == before


def test_only_the_newest_stored_runs_count(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("paceline.jobs.forecasts.recent_runs.RECENT_RUNS", 200)
    runs = sessions(40, 5, 1000, week="2026-W44", name="new") + sessions(40, 5, 10, week="2026-W10")
    assert cli("ingest", write_rows(tmp_path / "runs.jsonl", runs)).code == 0
    result = estimate(kind="other")
    assert (result.rows_used, result.p50) == (200, pytest.approx(1000, rel=0.2))


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_and_a_history_folder_serve_as_data(cli, home, tmp_path, suffix):
    write_turns(home, "a", 60)
    assert cli("export", "--out", tmp_path / f"all.{suffix}").code == 0
    exported, direct = (estimate(unit="turn", data=path) for path in (tmp_path / f"all.{suffix}", home))
    assert (triple(exported), exported.rows_used) == (pytest.approx(triple(direct)), 40)


def test_the_example_is_shipped_and_answers_with_the_documented_keys(cli, home):
    assert EXAMPLE.read_bytes() == (Path(__file__).parents[3] / "examples/plan.json").read_bytes()
    answer = cli("estimate", "--example", "--json").json
    keys = "p50 p80 p90 tasks critical_path agent_cap effective_parallelism rows_used warnings human"
    assert set(keys.split()) <= set(answer)
    assert {"id", "p50", "p80", "p90", "cell", "n", "criticality"} <= set(answer["tasks"][0])
    assert answer["human"] == {"status": "not measured", "included_in_total": False}
    assert not list(home.iterdir())


def test_standard_input_and_another_process_give_the_same_answer(cli, process):
    assert (
        process("estimate", "-", "--json", input=EXAMPLE.read_text()).json
        == cli("estimate", "--example", "--json").json
    )


def test_another_seed_differs_only_a_little():
    first, second = (triple(estimate(EXAMPLE, seed=seed)) for seed in (1, 2))
    assert first != second
    assert first == pytest.approx(second, rel=0.06)


def test_text_is_narrow_and_users_words_stay_text(cli, tmp_path):
    tasks = [{"id": f"{n}\x1b[2J\n{'x' * 200}", "kind": "migration", "model": f"m{n}\x07" * 30} for n in range(60)]
    (tmp_path / "plan.json").write_text(json.dumps({"agent_cap": 3, "tasks": tasks}))
    lines = cli("estimate", tmp_path / "plan.json", "--deadline", "3h").out.splitlines()
    assert lines[0].startswith("Time") and "P50" in lines[0]  # noqa: PT018
    assert all(line.isprintable() and len(line) <= 100 for line in lines)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a plan"),
        (["missing.json"], "missing.json: No such file"),
        (["--kind", "chore"], "paceline: unknown kind 'chore'"),
        (["--kind", "docs", "--effort", "hgih"], "unknown effort 'hgih'"),
        (["--example", "--kind", "docs"], "--kind describes one task"),
        (["--example", "--draws", "0"], "--draws must be"),
        (["--example", "--seed", "-1"], "--seed must be"),
        (["--example", "--agent-cap", "0"], "--agent-cap must be"),
        (["--example", "--deadline", "2001-01-01"], "has passed"),
        (["--example", "--deadline", "25:99"], "--deadline: write"),
        (["--example", "--data", "missing"], "missing: No such file"),
    ],
)
def test_bad_arguments_get_one_line(cli, words, cause):
    assert cause in cli("estimate", *words).refusal


def test_data_without_the_plans_unit_says_which_it_has(cli, steady):
    assert '"unit": "subagent" only' in cli("estimate", "--unit", "turn", "--data", steady).refusal


def test_a_plain_estimate_imports_nothing_slow():
    code = "import sys; from paceline.cli.main import main; main(['estimate', '--example']); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "paceline.forecast.simulation" in modules
    assert not modules & {"scipy", "genai_prices", "vl_convert", "numpy.ma"}

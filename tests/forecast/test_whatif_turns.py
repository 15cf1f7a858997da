import pytest
from builders.whatif import history, run

from paceline.forecast.whatif import recorded
from paceline.forecast.whatif_turns import work_of
from paceline.problems import Refused, Skipped

DAY = 86400


def at_pace(factor, *runs):
    """Each turn's time if every request took `factor` times as long."""
    work = work_of(history(*runs), Skipped())
    return work.changed(work.by_strand(work.request_s) * (factor - 1)).tolist()


def agent(name, start, end, calls, **more):
    return run(name, start, end, calls, unit="subagent", **more)


def test_model_time_changes_and_tool_time_stays():
    assert at_pace(0.5, run("t", 0, 100, [(0, 20), (60, 40)])) == [70]


def test_a_turn_waits_for_each_sub_agent_in_a_row():
    runs = run("t", 0, 100, [(0, 10), (90, 10)]), agent("a", 10, 50, [(10, 40)]), agent("b", 50, 90, [(50, 20)])
    assert at_pace(0.5, *runs) == [10 + 20 + 30]


@pytest.mark.parametrize(("factor", "wait"), [(0.5, 55), (1, 80), (2, 160)])
def test_a_turn_waits_for_whichever_parallel_sub_agent_then_ends_last(factor, wait):
    talker, builder = agent("a", 10, 90, [(10, 80)]), agent("b", 10, 70, [(10, 10)])
    assert at_pace(factor, run("t", 0, 100, [(0, 10), (90, 10)]), talker, builder) == [20 * factor + wait]


@pytest.mark.parametrize("factor", [0.5, 1, 3])
def test_a_sub_agent_waits_for_its_own_sub_agents(factor):
    outer, inner = agent("a", 10, 90, [(10, 10), (80, 10)]), agent("b", 20, 80, [(20, 10), (70, 10)])
    runs = run("t", 0, 100, [(0, 10), (90, 10)]), outer, inner, agent("c", 30, 70, [(30, 40)])
    assert at_pace(factor, *runs) == [100 * factor]


def test_a_sub_agent_that_ends_while_another_runs_a_tool_is_not_its_child():
    runs = agent("a", 10, 90, [(10, 10), (80, 10)]), agent("b", 20, 50, [(20, 30)])
    assert at_pace(2, run("t", 0, 100, [(0, 10), (90, 10)]), *runs) == [140]


def test_requests_made_beside_a_sub_agent_are_not_saved_twice():
    assert at_pace(0.5, run("t", 0, 100, [(0, 10), (11, 79), (90, 10)]), agent("a", 10, 90, [(10, 80)])) == [50.5]


@pytest.mark.parametrize("other", [agent("a", 10, 500, [(10, 80)]), agent("a", 10, 90, [(10, 80)], session="else")])
def test_a_sub_agent_that_outlives_the_turn_or_is_anothers_does_not_hold_it(other):
    assert at_pace(3, run("t", 0, 100, [(0, 10)]), other) == [120]


def test_a_wait_past_the_idle_cap_counts_in_full():
    parent = run("t", 0, 3020, [(0, 10), (3010, 10)], active_s=920)
    child = agent("a", 10, 3010, [(10 + 500 * n, 400) for n in range(6)])
    assert (at_pace(1, parent, child), at_pace(0.5, parent, child)) == ([3020], [1810])


def test_a_sub_agents_hours_are_not_added_to_its_turns():
    work = recorded(work_of(history(run("t", 0, 100, [(0, 10)]), agent("a", 10, 90, [(10, 50)])), Skipped()))
    assert (work.turns, work.requests, work.weekly_s, work.weekly_model_s) == (1, 2, 100, 60)


@pytest.mark.parametrize(("days", "weeks"), [([0, 1], 1), ([0, 7, 14, 17.5], 2.5), ([0, 6, 70, 73.5], 1.5)])
def test_weeks_with_no_work_do_not_thin_the_weekly_figure(days, weeks):
    runs = [run(str(day), day * DAY, day * DAY + 60, [(day * DAY, 5)]) for day in days]
    assert recorded(work_of(history(*runs), Skipped())).weekly_s == pytest.approx(60 * len(days) / weeks)


def test_what_cannot_be_re_timed_is_counted():
    skipped = Skipped()
    untimed, running = run("u", 200, 300, [(200, None)]), run("r", 400, 500, [(400, 5)], outcome="running")
    work = work_of(history(run("t", 0, 100, [(0, 10), (20, None)]), untimed, running), skipped)
    assert (work.turn_s.tolist(), work.untimed, list(skipped.counts.values())) == ([100], 1, [2])
    with pytest.raises(Refused, match="nothing to re-time"):
        work_of(history(untimed), skipped)

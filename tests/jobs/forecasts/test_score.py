import json
import sqlite3
from contextlib import closing

import pytest
from builders.live import ago, ended_turn, running_turn
from builders.transcripts import Claude, write

from paceline.facts.scores import Forecast
from paceline.jobs.forecasts.estimate import estimate
from paceline.jobs.forecasts.record_forecast import record_forecast
from paceline.jobs.forecasts.score import score
from paceline.records import NS_PER_S
from paceline.store.database import open_store, store_path
from paceline.store.ledger import save_forecast

MAIN = Claude()
START = 50_000


def recorded(id="aa", unit="subagent", tasks=1, **fields):
    """Made long before the sessions here."""
    entry = Forecast(id=id, created_ns=NS_PER_S, p50=100.0, p80=200.0, p90=400.0, tasks=tasks, units=[unit], **fields)
    with open_store() as db:
        save_forecast(db, entry)


def test_a_recorded_forecast_is_kept_as_it_was_shown(cli):
    shown = cli("estimate", "--example", "--record", "--quoted", "2-3 weeks", "--json").json
    (kept,) = cli("score", "--json").json["forecasts"]
    assert [kept[key] for key in ("id", "p50", "p80", "p90")] == [shown[key] for key in ("id", "p50", "p80", "p90")]
    assert (kept["quoted"], kept["quoted_s"], kept["actual_s"]) == ("2-3 weeks", [14 * 86400, 21 * 86400], None)
    assert "the P50 was nearer" in cli("score", shown["id"][:6], "--actual", "2h").out
    assert "Recorded as" in cli("estimate", "--kind", "docs", "--record").out


def test_a_quote_that_is_no_length_is_kept_but_not_compared(cli):
    assert "not compared" in cli("estimate", "--kind", "docs", "--quoted", "by Friday\x1b[2J").out
    result = score("last", actual=60)
    assert (result.forecast.quoted, result.quotes_compared) == ("by Friday\x1b[2J", 0)
    assert "\x1b" not in cli("score").out + cli("score", "last").out


def test_an_entry_knows_its_unit_and_what_was_left():
    plan = {"tasks": [{"id": 1, "unit": "turn"}, {"id": 2, "kind": "docs", "done": True}]}
    entry = record_forecast(estimate(plan))
    assert (entry.units, entry.tasks) == (["turn"], 1)


def test_coverage_and_the_nearer_count(cli):
    cases = {"a": (100, None), "b": (150, (3600, 7200)), "c": (300, (200, 800)), "d": (500, None)}
    recorded("unscored", quoted_s=(5, 5))
    for id, (actual, quote) in cases.items():
        recorded(id, quoted_s=quote)
        score(id, actual=actual)
    result = cli("score", "--json").json
    assert result["coverage"] == {"p50": 0.25, "p80": 0.5, "p90": 0.75}
    assert [result[key] for key in ("recorded", "scored", "quotes_compared", "quote_nearer")] == [5, 4, 2, 1]
    assert "nearer than the P50 in 1 of 2" in cli("score").out
    again = score("d", actual="1m")
    assert (again.scored, again.coverage["p50"], "500 s" in again.notes[0]) == (4, 0.5, True)


def test_an_empty_ledger_says_so_and_makes_no_store(cli):
    assert "No forecast is recorded" in cli("score").out
    assert not store_path().exists()


@pytest.fixture
def session(home):
    """Two turns of 400 s and 100 s, ten minutes apart. Sub-agents: 10-110 and 60-160, 200-300, then 1010-1060."""
    start = ago(START)
    write(MAIN.path(home), [*ended_turn(MAIN, start, 400), *ended_turn(MAIN, start + 1000, 100)])
    for number, (offset, seconds) in enumerate([(10, 100), (60, 100), (200, 100), (1010, 50)]):
        helper = Claude(agent=f"a{number}")
        write(helper.path(home), ended_turn(helper, start + offset, seconds))


@pytest.mark.parametrize(("unit", "seconds"), [("turn", 400 + 100), ("subagent", 290 + 50)])
@pytest.mark.usefixtures("session")
def test_a_session_is_measured_as_the_forecast_was_defined(cli, unit, seconds):
    recorded(unit=unit, tasks=4)
    run = cli("runs", "--json").json["runs"][0]["id"]
    for ref in ("s1", "last", run[:8]):
        forecast = score("aa", session=ref).forecast
        assert (forecast.actual_s, forecast.session) == (pytest.approx(seconds, abs=0.01), "s1")


def test_turns_stand_in_where_nothing_was_delegated(home):
    write(MAIN.path(home), ended_turn(MAIN, ago(START), 70))
    recorded()
    result = score("aa", session="s1")
    assert (result.forecast.actual_s, "the session has none" in result.notes[1]) == (pytest.approx(70, abs=0.01), True)


@pytest.mark.usefixtures("session")
def test_a_session_older_than_the_forecast_is_refused(cli):
    cli("estimate", "--example", "--record")
    assert "before the forecast was made" in cli("score", "last", "--session", "s1").refusal
    assert score().scored == 0


def test_a_session_that_has_not_run_to_its_end_is_refused(cli, home):
    recorded(unit="turn")
    path = write(MAIN.path(home), running_turn(MAIN, 100))
    assert "still running" in cli("score", "aa", "--session", "s1").refusal
    write(path, [MAIN.prompt(ago(5), "[Request interrupted by user]")], "a")
    assert "lower bound" in cli("score", "aa", "--session", "s1").refusal


def test_an_entry_of_the_first_release_opens_and_damaged_ones_are_counted(cli):
    good = {"id": "x", "created_ns": 5, "p50": 1, "p80": 2, "p90": 3, "tasks": 1, "units": ["turn"], "actual_s": 2}
    changes = [{"p50": 9}, {"p90": "3"}, {"actual_s": 0}, {"created_ns": 10**30}, {"units": []}, {"id": "other"}]
    bodies = ["{", "[]", b"\xff", 7, *(json.dumps(good | {"id": f"bad{4 + i}"} | c) for i, c in enumerate(changes))]
    recorded()
    with closing(sqlite3.connect(store_path())) as db, db:
        rows = [("x", json.dumps(good)), *((f"bad{number}", body) for number, body in enumerate(bodies))]
        db.executemany("INSERT INTO forecasts VALUES (?, 5, ?)", rows)
    result = cli("score", "--json").json
    assert (result["recorded"], result["scored"], result["skipped"]) == (2, 1, {"damaged ledger entry": 10})
    assert "10 x damaged ledger entry" in cli("score").out
    assert "is damaged" in cli("score", "bad0", "--actual", "5").refusal


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["zz", "--actual", "2h"], "no forecast matches"),
        (["", "--actual", "2h"], "no forecast matches"),
        (["a", "--actual", "2h"], "2 forecasts match"),
        (["--actual", "2h"], "name the forecast"),
        (["aa", "--actual", "0"], "more than zero"),
        (["aa", "--actual", "ages"], "not a length of time"),
        (["aa", "--session", "nowhere"], "no session matches"),
        (["aa", "--session", "last", "--actual", "1"], "not allowed with"),
    ],
)
def test_bad_references_and_times_are_refused(cli, words, cause):
    recorded("aa")
    recorded("ab")
    assert cause in cli("score", *words).refusal

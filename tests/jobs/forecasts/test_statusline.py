import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from builders.live import ago, ended_turn, event, limits, past_sessions, running_turn
from builders.transcripts import MARKER, Claude, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from paceline.cli import statusline as command
from paceline.cli import wrapped
from paceline.jobs.forecasts import status_curves
from paceline.jobs.forecasts.eta import eta
from paceline.jobs.forecasts.statusline import statusline
from paceline.jobs.histories import under_way
from paceline.jobs.histories.history import load_tables
from paceline.jobs.histories.ingest_hook import ingest_hook
from paceline.problems import Skipped

MAIN = Claude()
REST = "$1.23 | context 42%"
posix = pytest.mark.skipif(sys.platform == "win32", reason="the commands are for sh")


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The learnings that this process would have started."""
    works = []
    monkeypatch.setattr(status_curves, "_start_learning", works.append)
    return works


def line(payload):
    return command._own_part(payload.encode())


def test_one_line_has_time_left_cost_context_and_limits(home):
    week = {"seven_day": {"used_percentage": 41.2, "resets_at": time.time() + 86400}}
    path = write(MAIN.path(home), running_turn(MAIN, 100))
    left, rest = line(event(path, rate_limits=limits(23.4) | week)).split(" | ", 1)
    assert (left[0], " left (P80 " in left, rest) == ("~", True, f"{REST} | 5h limit 23% | 7d limit 41%")
    assert "5h limit 100%, likely first (full in 14 s)" in line(event(path, rate_limits=limits(99.9)))
    assert line(event(rate_limits=limits(100, 1800))).endswith("5h limit 100%, resets in 30 min")


ENDS = {
    "end of turn": lambda at: [MAIN.reply(at)],
    "words with no stop reason": lambda at: [MAIN.reply(at, stop=None)],
    "turn duration": lambda at: [MAIN.line("system", at, subtype="turn_duration")],
    "interruption": lambda at: [MAIN.prompt(at, "[Request interrupted by user for tool use]")],
    "API error": lambda at: [MAIN.reply(at, stop=None, isApiErrorMessage=True)],
    "local command": lambda at: [
        MAIN.prompt(at, "<command-name>/model"),
        MAIN.prompt(at + 1, "<local-command-stdout>"),
    ],
    "shell command": lambda at: [MAIN.prompt(at, "<bash-input>ls"), MAIN.prompt(at + 1, "<bash-stdout>")],
}


@pytest.mark.parametrize("end", ENDS)
def test_a_turn_that_has_ended_has_no_time_left(home, end):
    path = write(MAIN.path(home), running_turn(MAIN, 100))
    assert statusline(event(path)).remaining
    write(path, ENDS[end](ago(10)), "a")
    assert (line(event(path)), eta().remaining) == (REST, None)
    write(path, [MAIN.prompt(ago(3))], "a")
    assert statusline(event(path)).elapsed_s < 60


@pytest.mark.parametrize(("hook", "still_running"), [("Stop", ["subagent"]), ("SessionEnd", [])])
def test_a_hook_ends_a_turn_whose_transcript_does_not(home, hook, still_running):
    path, helper = write(MAIN.path(home), running_turn(MAIN, 100)), Claude(agent="a1")
    write(helper.path(home), running_turn(helper, 50))
    ingest_hook(event(path, hook_event_name=hook).encode())
    assert line(event(path)) == REST
    assert [run.work.unit for run in eta().runs] == still_running
    write(path, [MAIN.reply(ago(-1), tool="Bash")], "a")
    assert statusline(event(path)).remaining


def test_a_turn_that_fell_silent_is_over(home):
    assert line(event(write(MAIN.path(home), running_turn(MAIN, 1000)))) == REST


@pytest.mark.parametrize("stored", [False, True])
def test_a_turn_longer_than_the_tail_is_timed_from_its_prompt(home, monkeypatch, stored):
    monkeypatch.setattr(under_way, "TAIL_BYTES", (700, 2000, sys.maxsize))
    start = ago(500)
    path = write(MAIN.path(home), [*ended_turn(MAIN, start - 99, 9), MAIN.prompt(start)])
    if stored:
        assert under_way.run_under_way(path)
    for step in range(1, 12):
        write(path, [MAIN.reply(start + step, tool="Bash")], "a")
        assert statusline(event(path)).elapsed_s == pytest.approx(500, abs=40)
    assert statusline(event(write(path, [MAIN.reply(ago(1))], "a"))).remaining is None


def test_it_learns_the_person_and_then_the_session(home, asked, monkeypatch):
    monkeypatch.setattr(status_curves, "PAUSE_S", 0)
    past_sessions(home, 60)
    quick, slow = Claude("quick"), Claude("slow")
    medians = {}
    for claude, seconds in ((quick, 30), (slow, 600)):
        turns = [line for turn in range(15) for line in ended_turn(claude, ago(20_000) + 1000 * turn, seconds + turn)]
        payload = event(write(claude.path(home), [*turns, *running_turn(claude, 3)]), claude.session)
        statusline(payload)
        status_curves.learn_curves(asked.pop())
        medians[claude] = statusline(payload).remaining.p50
        assert medians[claude] == pytest.approx(eta(session=claude.session).remaining.p50, abs=10)
        assert not asked
    assert medians[quick] < 60 < 300 < medians[slow]
    statusline(event(write(slow.path(home), [slow.reply(ago(0))], "a"), "slow"))
    assert [work.session for work in asked] == ["slow"]


@posix
def test_installing_is_all_that_learning_takes(cli, home):
    past_sessions(home, 700)
    assert cli("install", "--yes").code == 0
    installed = json.loads((home / ".claude/settings.json").read_text())["statusLine"]["command"]
    payload = event(write(MAIN.path(home), running_turn(MAIN, 5)))

    def median():
        done = subprocess.run(f"{installed} --json", shell=True, input=payload, capture_output=True, text=True)
        return json.loads(done.stdout)["remaining"]["p50"]

    assert median() < 300
    deadline = time.monotonic() + 100
    while median() < 400:
        assert time.monotonic() < deadline
        time.sleep(0.3)
    assert all(MARKER.encode() not in file.read_bytes() for file in (home / "paceline").glob("*.sqlite"))


def test_it_needs_no_numpy(home):
    code = (
        "import sys; from paceline.jobs.forecasts import status_curves; status_curves._start_learning = id;"
        "from paceline.cli.main import main; main(['statusline']); assert 'numpy' not in sys.modules"
    )
    payload = event(write(MAIN.path(home), running_turn(MAIN, 100)), rate_limits=limits(5))
    assert " left " in subprocess.check_output([sys.executable, "-c", code], input=payload, text=True)


def test_readings_are_kept_once_and_an_idle_sessions_old_one_is_no_news(cli, home):
    write(MAIN.path(home), ended_turn(MAIN, ago(50), 10))
    now = time.time()
    for session, percent in [("idle", 20), ("busy", 20), ("busy", 45), ("idle", 20), ("late", 30), ("busy", 45)]:
        shown = line(event(session=session, rate_limits=limits(percent, now=now)))
        time.sleep(0.002)  # readings are kept to the millisecond
    assert shown.endswith("5h limit 45%")
    assert [reading.used_fraction for reading in load_tables(None, Skipped()).limits] == [0.2, 0.45]
    assert "45% used" in cli("report").out
    assert "45% used" in cli("eta").out


def test_another_accounts_reading_is_not_shown():
    mine = event(rate_limits=limits(10))
    statusline(mine)
    statusline(event(session="other", rate_limits=limits(70, 9000)))
    assert line(mine).endswith("5h limit 10%")


def test_a_window_that_has_reset_is_not_shown():
    assert line(event(rate_limits=limits(95, -5))) == REST


JUNK = st.sampled_from([None, True, -1, 1e308, 10**30, float("nan"), "", "x\0\ud800\n", "x" * 5000, [], [1], {}])
PATHS = (
    "session_id transcript_path model model.id cost cost.total_cost_usd context_window context_window.used_percentage"
    " rate_limits rate_limits.five_hour rate_limits.five_hour.used_percentage rate_limits.five_hour.resets_at"
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.sampled_from(PATHS.split()), JUNK)
def test_a_value_of_any_type_costs_only_itself(home, path, junk):
    tree = inner = json.loads(event(write(MAIN.path(home), running_turn(MAIN, 100)), rate_limits=limits(5)))
    *parents, last = path.split(".")
    for key in parents:
        inner = inner[key]
    inner[last] = junk
    shown = line(json.dumps(tree))
    parts = {"transcript_path": " left", "cost": "$1.23", "context_window": "context 42%", "rate_limits": "5h limit"}
    assert shown.isprintable()
    assert [part for key, part in parts.items() if part not in shown and not path.startswith(key)] == []


@pytest.mark.parametrize("payload", [b"", b"[]", b"{", b"\xff\xfe\x00", b"null", b"[" * 100_000])
def test_input_that_is_no_object_gives_nothing_and_says_why(payload, capsys):
    assert command._own_part(payload) == ""
    assert "not a JSON object" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["damaged", "newer", "no folder", "locked"])
def test_a_store_that_cannot_be_used_costs_no_part_of_the_line(home, asked, fault):
    store = home / "paceline/store.sqlite"
    payload = event(write(MAIN.path(home), running_turn(MAIN, 100)), rate_limits=limits(5))
    with closing(sqlite3.connect(":memory:")) as db:
        if fault == "no folder":
            store.parent.touch()
        else:
            statusline(event(rate_limits=limits(4)))
        if fault == "damaged":
            store.write_bytes(b"not a database" * 100)
        elif fault != "no folder":
            db.execute("ATTACH ? AS store", (str(store),))
            db.execute("PRAGMA store.user_version = 99" if fault == "newer" else "BEGIN IMMEDIATE")
        shown = line(payload)
    assert (" left " in shown, shown.endswith(f"{REST} | 5h limit 5%"), asked) == (True, True, [])


@posix
@pytest.mark.parametrize(
    ("theirs", "shown"),
    [
        ("grep -o Sonnet", "Sonnet | "),
        ("printf 'é\\n\\033[31mb\\n'", "é\n\x1b[31mb\x1b[0m | "),
        ("echo half; exit 1", "half | "),
        ("exit 3", "(wrapped command exited 3) | "),
        ("true", ""),
    ],
)
def test_a_wrapped_command_gets_the_same_input_and_is_joined(process, theirs, shown):
    assert process("statusline", "--wrap", theirs, input=event())[:2] == (0, f"{shown}{REST}\n")


@posix
def test_the_wrapped_line_stays_when_ours_has_nothing(process):
    assert process("statusline", "--wrap", "cat", input="not JSON")[:2] == (0, "not JSON\n")


@posix
def test_a_fault_of_ours_leaves_the_wrapped_line(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("paceline.jobs.forecasts.statusline.statusline", lambda _: 1 / 0)
    with open(os.devnull) as nothing:
        monkeypatch.setattr(sys, "stdin", nothing)
        assert cli("statusline", "--wrap", "echo hi")[:2] == (0, "hi | paceline: unexpected ZeroDivisionError\n")


@posix
def test_a_wrapped_command_that_hangs_is_stopped_with_its_children(monkeypatch, tmp_path):
    monkeypatch.setattr(wrapped, "TIMEOUT_S", 0.2)
    os.mkfifo(pipe := tmp_path / "pipe")
    with wrapped.started(f"sleep 600 > '{pipe}'; echo late") as finish:
        held = pipe.open("rb")
        assert finish(b"x" * 1_000_000) == b"(wrapped command timed out)"
    with held:
        assert held.read() == b""  # it returns once no process has the other end

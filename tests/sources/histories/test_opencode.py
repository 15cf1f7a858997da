import os
from contextlib import closing

import pytest
from builders.loading import loaded, read, stored
from builders.transcripts import FOLDER, Claude, OpenCode, ms, write

from paceline.sources.histories import opencode as opencode_source

TEXT, tokens = OpenCode.TEXT, OpenCode.tokens


@pytest.fixture
def opencode(home):
    """Left open, as while the agent runs: all rows are still in the log."""
    with closing(OpenCode(home)) as database:
        database.session("s")
        yield database


def test_rows_still_in_the_log_are_read_and_so_are_later_ones(opencode, home):
    opencode.turn("s", 0)
    assert [request.latency_s for request in loaded(home).requests] == [2, 4]
    opencode.turn("s", 100)
    assert loaded(home).spans == [("turn", 9), ("turn", 9)]


@pytest.mark.parametrize(("total", "output"), [(1030, 30), (1026, 26), (None, 30)])
def test_reasoning_is_added_unless_the_total_shows_that_it_was_already(opencode, home, total, output):
    opencode.message("s", 0, [TEXT], 1, tokens=tokens(30, total=total))
    assert loaded(home).outputs == [output]


def test_a_summary_is_paid_for_but_is_no_event_and_its_request_no_prompt(opencode, home):
    opencode.turn("s", 0)
    asked = opencode.message("s", 50, [{"type": "compaction"}], role="user")
    opencode.message("s", 50, [TEXT], 70, parentID=asked, summary=True, tokens=tokens(99), finish="stop")
    history = loaded(home)
    assert (history.outputs, history.spans) == ([20, 10, 99], [("turn", 9)])
    asked = opencode.message("s", 71, [TEXT | {"synthetic": True}], role="user")
    opencode.message("s", 71, [TEXT], 80, parentID=asked, tokens=tokens(5))
    assert loaded(home).spans == [("turn", 80)]


def test_a_reply_belongs_to_the_prompt_that_it_names(opencode, home):
    first, queued = (opencode.message("s", second, [TEXT], role="user") for second in (0, 2))
    opencode.message("s", 3, [TEXT], 10, parentID=first, error={"name": "MessageAbortedError"})
    opencode.message("s", 10, [TEXT], 15, parentID=queued, error={"name": "APIError"})
    history = loaded(home)
    assert (history.spans, history.outcomes) == ([("turn", 10), ("turn", 13)], ["interrupted", "failed"])


def test_a_message_stored_before_its_steps_ended_is_not_counted_beside_them(opencode, home):
    opencode.message("s", 0, [TEXT], tokens=tokens(20))
    stored()
    steps = [{"type": "step-finish", "tokens": tokens(output)} for output in (20, 30)]
    opencode.message("s", 0, [TEXT, *steps], 5, tokens=tokens(30))
    assert sorted(loaded(home).outputs) == [20, 30]


def test_a_session_stored_before_an_upgrade_is_not_counted_again_after_it(opencode, home):
    opencode.turn("s", 0)
    stored()
    opencode.session("s", table="session_v2")
    opencode.row_v2("s", 0, "user", text="x")
    opencode.row_v2("s", 0, "assistant", until=5, content=[TEXT], tokens=tokens(20))
    opencode.row_v2("s", 5, "assistant", until=9, content=[TEXT], tokens=tokens(10))
    assert (stored().outputs, stored().spans) == ([20, 10], [("turn", 9)])


def test_a_fork_in_version_2_counts_only_what_came_after_it(opencode, home):
    for session, began, turns in (("a", 0, [0]), ("b", 50, [0, 60])):
        opencode.session(session, began, table="session_v2")
        for second in turns:
            opencode.row_v2(session, second, "user", text="x")
            opencode.row_v2(session, second + 1, "assistant", until=second + 4, content=[TEXT], tokens=tokens(10))
            opencode.row_v2(session, second + 5, "idle", outcome="interrupted")
    history = loaded(home)
    assert [request.conversation for request in history.requests] == ["a", "b"]
    assert (history.spans, history.outcomes) == ([("turn", 4)] * 2, ["interrupted"] * 2)


def test_the_early_files_count_once_beside_the_database(opencode, home):
    storage = opencode.path.parent / "storage"
    write(storage / "session/p/s.json", [{"id": "s", "directory": FOLDER, "time": {"created": ms(0)}}])
    for second in (0, 100):
        stored()  # the session's own file does not change again
        prompt, reply = f"s-user-{second}", f"s-assistant-{second + 5}"
        write(storage / f"message/s/{prompt}.json", [{"role": "user", "time": {"created": ms(second)}}])
        times = {"created": ms(second + 5), "completed": ms(second + 9)}
        write(storage / f"message/s/{reply}.json", [{"role": "assistant", "time": times, "tokens": tokens(10)}])
        for id in (prompt, reply):
            write(storage / f"part/{id}/p.json", [TEXT])
    opencode.turn("s", 0)
    history = loaded(home)
    assert (history.outputs, history.spans) == ([20, 10, 10], [("turn", 9), ("turn", 9)])


def test_a_corrupt_row_costs_only_itself(opencode, home):
    opencode.turn("s", 0)
    opencode.db.execute("INSERT INTO message VALUES ('bad', 's', 1, 1, '{\"role\":')")
    stored()
    opencode.session("t")
    opencode.turn("t", 100)
    history = loaded(home)
    assert (history.outputs, history.skipped) == ([20, 10, 20, 10], {"row is not valid JSON": 1})


def test_a_locked_database_costs_only_itself_and_is_read_later(opencode, home, monkeypatch):
    monkeypatch.setattr(opencode_source, "WAIT_S", 0.01)
    write(Claude().path(home), Claude().turn(0))
    opencode.turn("s", 100)
    opencode.db.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
    history = stored()
    assert (history.outputs, history.skipped) == ([20, 10], {"OpenCode: database is locked": 1})
    opencode.db.execute("COMMIT")
    assert (stored().outputs, stored().skipped) == ([20, 10, 20, 10], {})


def test_reading_leaves_the_database_as_it_was(opencode, home):
    opencode.turn("s", 0)
    opencode.close()
    before = opencode.path.read_bytes(), os.stat(opencode.path).st_mtime_ns
    assert read(opencode.path).outputs == [20, 10]
    assert (opencode.path.read_bytes(), os.stat(opencode.path).st_mtime_ns) == before
    assert list(opencode.path.parent.iterdir()) == [opencode.path]


def test_unknown_tables_are_named_as_the_cause(opencode, home, cli):
    opencode.db.execute("ALTER TABLE message RENAME COLUMN session_id TO thread")
    assert "OpenCode database in an unknown format" in cli("report", home).refusal


def test_a_session_too_long_to_fetch_at_once_is_read_the_same(opencode, home, monkeypatch):
    opencode.turn("s", 0)
    prompt = opencode.message("s", 20, [TEXT | {"text": "x" * 5000}], role="user")
    opencode.message("s", 20, [TEXT], 25, parentID=prompt, tokens=tokens(7))
    monkeypatch.setattr("paceline.sources.sqlite_json.MAX_JOINED_BYTES", 1000)
    history = loaded(home)
    assert (history.outputs, history.spans) == ([20, 10, 7], [("turn", 9), ("turn", 5)])

"""The store stays exact whatever happens to the files."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from builders.loading import loaded, stored
from builders.transcripts import MARKER, Claude, Codex, every_agent, write

from paceline.jobs.histories import catch_up, history
from paceline.sources.histories import reading
from paceline.sources.histories.merge import Sightings
from paceline.store.chunks import load_chunks
from paceline.store.database import cache, cached, open_store, revision, store_path

main = Claude()


def chunk_count():
    with open_store() as db:
        return db.execute("SELECT count(*) FROM chunks").fetchone()[0]


def test_only_the_new_end_of_a_growing_file_is_decoded(home):
    path = write(main.path(home), [line for second in range(0, 200, 10) for line in main.turn(second)])
    stored()
    write(path, main.turn(200), "a")
    assert len(stored().runs) == 21
    with open_store() as db:
        sightings = Sightings("runs", load_chunks(db, ["runs"])[0]["runs"]).length
    assert sightings == 20 + 2  # the last turn again, now with its wait, and the new one


def test_an_edit_in_the_middle_of_a_file_that_also_grows_is_noticed(home):
    path = write(main.path(home), [line for second in range(0, 200, 10) for line in main.turn(second)])
    stored()
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b'"output_tokens":20', path.stat().st_size // 2))
        file.write(b'"output_tokens":90')
    write(path, main.turn(200), "a")
    assert sum(loaded(home).outputs) == 21 * 30 + 70


def test_a_line_that_is_appended_to_one_without_a_newline_counts(home):
    path = write(main.path(home), main.turn(0))
    path.write_bytes(path.read_bytes().rstrip())
    stored()
    write(path, main.turn(20), "a")
    assert loaded(home).spans == [("turn", 9)] * 2


def test_a_moved_files_faults_are_counted_once(home):
    path = write(main.path(home), [*main.turn(0), {"type": "novel"}])
    stored()
    path.rename(path.with_name("moved.jsonl"))
    assert loaded(home).skipped == {"record of an unknown type": 1}


@pytest.mark.parametrize("turns", [1, 2, 3], ids=["shorter", "as long", "longer"])
def test_a_rewritten_file_is_read_again_and_what_it_held_before_stays(home, turns):
    write(main.path(home), [*main.turn(100), *main.turn(110)])
    stored()
    time.sleep(0.02)  # file times move in ticks
    write(main.path(home), [line for number in range(turns) for line in main.turn(200 + 10 * number)])
    assert (sum(stored().outputs), stored().spans) == (30 * (2 + turns), [("turn", 9)] * (2 + turns))


def test_a_truncated_copy_takes_nothing_away(home):
    write(main.path(home), main.turn(0))
    before = stored()
    write(main.path(home), main.turn(0)[:2])
    write(Claude("copy").path(home), main.turn(0)[:3])
    assert (stored().requests, stored().runs) == (before.requests, before.runs)


def test_a_torn_line_is_reported_until_it_is_whole(home):
    text = write(main.path(home), main.turn(0)).read_bytes()
    main.path(home).write_bytes(text[:-30])
    assert (stored().outputs, stored().skipped) == ([20], {"torn last line": 1})
    main.path(home).write_bytes(text)
    assert (stored().outputs, stored().skipped) == ([20, 10], {})


def test_a_release_with_other_readers_reads_a_file_again_without_counting_twice(home, monkeypatch):
    write(main.path(home), main.turn(0))
    stored()
    monkeypatch.setattr(reading, "READERS_VERSION", 99)
    write(main.path(home), main.turn(20), "a")
    assert loaded(home).outputs == [20, 10, 20, 10]


def test_merging_many_chunks_changes_no_record(home, monkeypatch):
    codex = Codex()
    write(codex.path(home), [codex.meta(), *codex.turn(0), codex.record(9, 10)])
    for line in [main.prompt(0), *main.delegation(1, 2000, "a1", "qa"), *main.turn(3000)]:
        write(main.path(home), [line], "a")
        before = stored(idle_cap_s=1500)
    monkeypatch.setattr(history, "MAX_CHUNKS", 1)
    assert chunk_count() > 3
    stored()
    assert chunk_count() == 3
    write(home / ".codex/archived_sessions/old.jsonl", [codex.meta(), *Codex().turn(0)])
    after = stored(idle_cap_s=1500)
    assert (after.requests, after.runs) == (before.requests, before.runs)


def test_the_idle_cap_applies_after_the_transcript_is_gone_and_ingest_keeps_it(home, cli):
    write(main.path(home), [main.prompt(0), main.reply(10, tool="Bash"), main.result(2010), main.reply(2015)])
    assert stored().spans == [("turn", 915)]
    shutil.rmtree(home / ".claude")
    assert (stored(idle_cap_s=3600).spans, stored().spans) == ([("turn", 2015)], [("turn", 915)])
    assert cli("ingest", "--idle-cap", "1m", "--json").json["idle_cap_s"] == 60
    assert (stored().spans, stored(idle_cap_s=900).spans) == ([("turn", 75)], [("turn", 915)])
    assert "more than zero" in cli("ingest", "--idle-cap", "0").refusal


def test_source_names_one_agent(home, cli):
    every_agent(home)
    assert cli("ingest", "--source", "Claude", "--json").json["requests"] == 4
    assert cli("ingest", home, "--source", "cline", "--json").json["new_requests"] == 4
    assert "holds codex, not opencode" in cli("ingest", home / ".codex", "--source", "opencode").refusal
    assert "use one of claude-code" in cli("ingest", "--source", "cursor").refusal
    assert "Added 6 requests and 3 runs" in cli("ingest").out


def test_no_words_reach_the_store_an_export_or_a_shared_row(home, tmp_path, cli, monkeypatch):
    every_agent(home)
    write(main.path(home), [main.prompt(50), main.reply(51, tool="AskUserQuestion")], "a")
    monkeypatch.chdir(tmp_path)
    commands = [("ingest",), ("runs", "--json"), ("report", "--json"), ("share",), ("share", "--write")]
    commands += [("export", "--out", f"all.{form}") for form in ("csv", "jsonl")]
    outcomes = [cli(*words) for words in commands]
    assert [outcome.code for outcome in outcomes] == [0] * len(commands)
    written = [
        path.read_bytes() for folder in (home / "paceline", tmp_path) for path in folder.rglob("*") if path.is_file()
    ]
    assert len(list(tmp_path.iterdir())) == 3
    assert not any(MARKER.encode() in content for content in written)
    assert not any(MARKER in outcome.out + outcome.err for outcome in outcomes)
    assert b"claude-sonnet-4-5" in store_path().read_bytes()  # text that is stored can be found this way


def test_an_export_of_the_same_work_adds_nothing_and_a_new_store_takes_all_of_it(home, tmp_path, cli):
    every_agent(home)
    before = stored()
    cli("export", "--out", tmp_path / "all.jsonl")
    assert cli("ingest", tmp_path / "all.jsonl", "--json").json["requests"] == 14
    assert (stored().requests, stored().runs) == (before.requests, before.runs)
    shutil.rmtree(home)
    cli("ingest", tmp_path / "all.jsonl")
    assert (stored().requests, stored().runs) == (before.requests, before.runs)


def test_the_revision_moves_with_the_records_and_not_with_the_cache(home, cli):
    def current():
        stored()
        with open_store() as db:
            cache(db, "note", b"kept")
            assert cached(db, "note") == b"kept"
            return revision(db)

    empty = current()
    write(main.path(home), main.turn(0))
    filled = current()
    assert empty != filled == current()
    cli("label", "last", "--kind", "docs")
    assert current() != filled


def test_a_home_where_no_store_can_be_made_still_gets_its_report(home, cli, monkeypatch):
    write(main.path(home), main.turn(0))
    monkeypatch.setenv("PACELINE_HOME", str(main.path(home) / "below-a-file"))
    assert cli("report", "--json").json["totals"]["output_tokens"] == 30
    assert "PACELINE_HOME" in cli("ingest").refusal


def test_a_store_that_cannot_be_written_still_gives_its_records_and_the_new_ones(home, monkeypatch):
    write(main.path(home), main.turn(0))
    stored()
    write(main.path(home), main.turn(100))
    monkeypatch.setattr(catch_up, "PATIENCE_S", 0.01)
    with closing(sqlite3.connect(store_path(), isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert stored().outputs == [20, 10, 20, 10]


def test_damaged_records_are_refused_in_one_line(home, cli):
    write(main.path(home), main.turn(0))
    stored()
    with open_store() as db:
        db.execute("UPDATE chunks SET body = substr(body, 1, 40)")
    assert "damaged records" in cli("report").refusal


def test_one_changed_byte_in_the_records_is_refused_and_not_reported_as_a_count(home, cli):
    write(main.path(home), [main.prompt(0), main.reply(1, 0x7E57AB)])
    stored()
    content = store_path().read_bytes()
    store_path().write_bytes(content.replace(b"\xab\x57\x7e\x00", b"\xab\x57\x7f\x00"))
    assert "damaged records" in cli("report").refusal


@pytest.mark.parametrize("command", ["ingest", "report", "runs"])
def test_a_newer_or_a_damaged_store_is_refused_untouched(home, cli, command):
    write(main.path(home), main.turn(0))
    with open_store() as db:
        db.execute("PRAGMA user_version = 2")
    for content, cause in ((store_path().read_bytes(), "newer paceline"), (b"not a store" * 500, "move it away")):
        store_path().write_bytes(content)
        assert cause in cli(command).refusal
        assert store_path().read_bytes() == content


def test_records_without_their_checksum_are_damaged(home, cli):
    every_agent(home)
    assert cli("ingest").code == 0
    with open_store() as db:
        db.execute("UPDATE chunks SET body = substr(body, 10)")
    assert str(store_path()) in cli("report").refusal

import json
import shutil
import subprocess
import sys
import time

import pytest
from builders.loading import stored
from builders.transcripts import EPOCH, MARKER, Claude, Codex, every_agent, write

from paceline.jobs.histories.under_way import run_under_way, runs_under_way
from paceline.problems import Skipped
from paceline.store.database import store_path

main = Claude()
SILENT = (0, "", "")


def kept_without(home):
    """What the store holds once nothing is left to catch up on."""
    for folder in home.glob(".*"):
        shutil.rmtree(folder)
    return stored()


def test_a_stop_event_stores_that_session_and_its_subagents(home, process):
    every_agent(home)
    event = {"hook_event_name": "Stop", "transcript_path": str(main.path(home)), "last_assistant_message": MARKER}
    assert process("ingest", "--hook", input=json.dumps(event)) == SILENT
    assert kept_without(home).spans == [("turn", 9), ("subagent", 9)]


def test_codex_gives_its_event_as_the_last_argument(home, process):
    every_agent(home)
    event = {"type": "agent-turn-complete", "thread-id": Codex(100).thread, "input-messages": [MARKER]}
    assert process("ingest", "--hook", json.dumps(event)) == SILENT
    assert [run.before.harness for run in kept_without(home).runs] == ["codex"]


def test_an_event_that_names_no_transcript_stores_all_that_is_new(home, process):
    every_agent(home)
    assert process("ingest", "--hook", input='{"transcript_path": null}') == SILENT
    assert len(kept_without(home).requests) == 14


@pytest.mark.parametrize(
    ("words", "event", "cause"),
    [
        ((), MARKER, "not a JSON object"),
        ((), '{"transcript_path": "gone.jsonl"}', "no such transcript"),
        ((), '{"transcript_path": "a\\u0000b"}', "transcript"),
        (("--no-such-flag",), "{}", "--no-such-flag"),
    ],
)
def test_an_error_is_kept_for_the_next_ingest_to_show_once(process, cli, words, event, cause):
    assert process("ingest", "--hook", *words, input=event) == SILENT
    shown = cli("ingest").out
    assert cause in shown
    assert MARKER not in shown
    assert cli("ingest", "--json").json["hook_errors"] == []


def test_a_damaged_store_or_no_place_for_one_is_silent_too(home, process, monkeypatch):
    write(store_path(), [MARKER * 100])
    assert process("ingest", "--hook", input="{}") == SILENT
    monkeypatch.setenv("PACELINE_HOME", str(store_path() / "below-a-file"))
    assert process("ingest", "--hook", input="{}") == SILENT


def test_the_hook_and_the_runs_under_way_need_no_numpy(home):
    every_agent(home)
    script = (
        "import sys; from paceline.cli.main import main; from paceline.jobs.histories import under_way;"
        f"main(['ingest', '--hook', '{{}}']); under_way.run_under_way({str(main.path(home))!r});"
        "sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(kept_without(home).requests) == 14


def test_a_turn_is_under_way_from_its_prompt_until_its_end(home):
    now = round(time.time()) - EPOCH - 60
    assert run_under_way(main.path(home)) is None
    seen = []
    for line in main.turn(now):
        run = run_under_way(write(main.path(home), [line], "a"))
        seen.append(run and run.after.active_s)
        assert [run.after.active_s for run in stored().runs if run.after.outcome == "running"] in ([], seen[-1:])
    assert seen == [0, 2, 5, None]
    local = [main.prompt(now + 20, "<command-name>/cost"), main.prompt(now + 21, "<local-command-stdout>")]
    assert run_under_way(write(main.path(home), local, "a")) is None


def test_a_subagent_is_under_way_until_its_parent_has_the_result_and_old_work_is_not(home):
    now, helper, old = round(time.time()) - EPOCH - 60, Claude(agent="a1"), Claude("old")
    call, result = main.delegation(now + 1, now + 9, "a1", "qa")
    write(old.path(home), old.turn(now - 2000)[:2])
    write(main.path(home), [main.prompt(now), call])
    write(helper.path(home), [helper.prompt(now + 2), helper.reply(now + 3, stop=None)])
    assert [run.before.unit for run in runs_under_way(Skipped())] == ["turn", "subagent"]
    assert stored().outcomes == ["unknown", "running", "running"]
    write(main.path(home), [result], "a")
    assert [run.before.unit for run in runs_under_way(Skipped())] == ["turn"]

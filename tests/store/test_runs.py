"""`runs`, `label`, `turns`, the kind map and imported rows."""

import shutil

import pytest
from builders.loading import stored
from builders.transcripts import Claude, every_agent, write

main = Claude()


def delegated(home, agent, second, agent_type):
    helper = Claude(agent=agent)
    write(helper.path(home), helper.turn(second))
    write(helper.path(home).with_suffix(".meta.json"), [{"agentType": agent_type}])


def kinds(**options):
    return [(run.before.kind, run.before.risk) for run in stored(**options).runs]


def test_runs_shows_a_project_by_its_whole_last_name(home, cli):
    write(main.path(home), [line | {"cwd": "/src/</script><b>"} for line in main.turn(0)])
    assert "  </script><b>  " in cli("runs").out


def test_runs_lists_the_latest_and_filters(home, cli):
    every_agent(home)
    listed = cli("runs", "--limit", 2, "--json").json
    assert (listed["total"], [run["harness"] for run in listed["runs"]]) == (7, ["cline", "opencode"])
    assert [run["kind"] for run in cli("runs", "--unit", "sub-agent", "--json").json["runs"]] == ["review"]
    assert cli("runs", home, "--harness", "Gemini CLI", "--json").json["total"] == 1
    assert cli("runs", "--session", "ses_", "--json").json["total"] == 1
    text = cli("runs").out
    assert "reviewer" in text
    assert max(map(len, text.partition("Skipped")[0].splitlines())) <= 100


def test_overlapping_subagents_and_the_session_clock(home):
    write(main.path(home), [*main.turn(0), *main.turn(5000)])
    for agent, second in (("a", 1), ("b", 5), ("c", 14)):
        delegated(home, agent, second, "qa")
    runs = stored().runs
    assert [run.after.parallel_agents for run in runs] == [1, 2, 2, 1, 1]
    assert [run.offset_s for run in runs] == [0, 1, 5, 14, 23 + 900]


def test_a_label_outlasts_growth_a_new_ingest_the_kind_map_and_the_transcript(home, cli):
    delegated(home, "a", 0, "db-migration")
    id = cli("label", "last", "--kind", "Docs", "--json").json["id"]
    assert kinds() == [("docs", "high")]
    assert cli("label", id[:6].upper(), "--risk", "low").code == 0
    write(Claude(agent="a").path(home), Claude(agent="a").turn(20), "a")
    cli("ingest", "--kind-map", "db-migration=tests")
    shutil.rmtree(home / ".claude")
    assert (kinds(), stored().spans) == ([("docs", "low")], [("subagent", 29)])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["last"], "nothing to change"),
        (["last", "--kind", "chore"], "use one of feature"),
        (["ffff", "--risk", "low"], "no runs have an id"),
        (["newest", "--risk", "low"], "is not `last`"),
    ],
)
def test_a_label_that_names_nothing_is_refused(home, cli, words, cause):
    write(main.path(home), main.turn(0))
    assert cause in cli("label", *words).refusal


def test_the_kind_map_is_kept_by_ingest_alone_and_applies_to_earlier_runs(home, cli):
    delegated(home, "a", 0, "team:Scribe")
    assert (kinds(kind_map={"scribe": "docs"}), kinds()) == ([("docs", "normal")], [("other", "normal")])
    cli("ingest", "--kind-map", "Scribe=docs")
    assert cli("ingest", "--kind-map", "x=tests", "--json").json["kind_map"] == {"scribe": "docs", "x": "tests"}
    assert kinds() == [("docs", "normal")]
    assert "not a known kind" in cli("ingest", "--kind-map", "a=b").refusal


def test_turns_gives_the_uncapped_waits(home, cli):
    assert "no turns" in cli("turns").refusal
    write(main.path(home), [line for second in (0, 19, 58, 7267) for line in main.turn(second)])
    waits = cli("turns", "--json").json
    assert (waits["turns"], waits["active_s"], waits["waits"], waits["total_s"]) == (4, 36, 3, 10 + 30 + 7200)
    assert (waits["p50"], waits["p90"]) == (30, pytest.approx(30 + 0.8 * 7170))
    assert "30.0 s after a turn ends" in cli("turns", home).out


def row(offset, **fields):
    facts = {"harness": "claude-code", "model": "claude-sonnet-4-5", "week": "2026-W40", "tool_calls": 1}
    own = {"task_kind": "other", "risk": "normal", "duration_s": 9, "outcome": "completed", "offset_s": offset}
    return {**facts, **own, "contributor": "a" * 16, "batch": "b" * 12, **fields}


@pytest.mark.parametrize(
    ("fields", "runs"),
    [
        ({"duration_s": 11}, 1),
        ({"duration_s": 7}, 1),
        ({"duration_s": 12}, 2),
        ({"tool_calls": 2}, 2),
        ({"week": "2026-W41"}, 2),
        ({"model": "claude-opus-4-5"}, 2),
        ({"harness": "codex"}, 2),
    ],
)
def test_an_imported_row_is_a_local_run_if_their_facts_agree(home, tmp_path, cli, fields, runs):
    delegated(home, "a", 0, "general-purpose")
    rows = write(tmp_path / "runs.jsonl", [row(0, **fields)])
    assert cli("report", home, rows, "--json").json["runs"]["subagent"]["count"] == runs
    assert cli("ingest", rows).code == 0
    assert len(stored().runs) == runs


def test_one_local_run_absorbs_one_row_and_takes_its_label(home, tmp_path, cli):
    delegated(home, "a", 0, "general-purpose")
    cli("ingest", write(tmp_path / "runs.jsonl", [row(offset, task_kind="bugfix") for offset in (0, 50)]))
    assert [(run.start_ns is None, run.before.kind) for run in stored().runs] == [(True, "bugfix"), (False, "bugfix")]


def test_of_two_copies_of_a_row_the_one_ingested_later_wins(tmp_path, cli):
    for kind in ("docs", "tests"):
        cli("ingest", write(tmp_path / f"{kind}.jsonl", [row(0, task_kind=kind, tokens=77)]))
    (run,) = stored(idle_cap_s=1).runs
    assert (run.before.kind, run.after.tokens, run.after.active_s, run.week) == ("tests", 77, 9, "2026-W40")


@pytest.mark.parametrize("words", [["--harness", "codex,gemini"], ["--harness", "codex", "--harness", "Gemini CLI"]])
def test_several_agents_can_be_chosen(home, cli, words):
    every_agent(home)
    assert [run["harness"] for run in cli("runs", *words, "--json").json["runs"]] == ["codex", "gemini-cli"]
    assert cli("turns", *words, "--json").json["turns"] == 2

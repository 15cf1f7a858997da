import pytest
from builders.loading import loaded, stored
from builders.transcripts import MARKER, Codex, ms, write

from paceline.records import UsageLimit


def test_input_leaves_out_the_cache_and_latency_leaves_out_the_tool(home):
    codex = Codex()
    write(codex.path(home), [codex.meta(), *codex.turn(0)])
    history = loaded(home)
    assert [(r.input_tokens, r.cache_read_tokens, r.output_tokens, r.latency_s) for r in history.requests] == [
        (400, 600, 20, 2),
        (400, 600, 10, 4),
    ]
    assert (history.requests[0].provider, history.runs[0].before.effort) == ("openai", "high")
    assert (history.spans, history.outcomes) == ([("turn", 9)], ["completed"])


@pytest.mark.parametrize("record_first", [True, False])
def test_a_record_cancels_its_count_even_if_that_was_stored_already(home, record_first):
    codex = Codex()
    write(codex.path(home), [codex.meta(), *codex.opening(0)])
    for second in (3, 6):
        both = [codex.record(second, 20), codex.count(second, 20)]
        for line in [codex.say(second), *(both if record_first else both[::-1])]:
            write(codex.path(home), [line], "a")
            stored()
    history = loaded(home)
    assert (history.outputs, history.requests[0].latency_s) == ([20, 20], 3)


def test_a_later_message_steers_the_turn_unless_the_file_has_no_tasks(home):
    new, old = Codex(), Codex(100)
    steered = [*new.opening(0), new.say(1), new.event(2, "user_message", message=MARKER), new.say(3)]
    write(new.path(home), [new.meta(), *steered])
    plain = [line for at in (100, 110) for line in (old.event(at, "user_message", message=MARKER), old.say(at + 5))]
    write(old.path(home), [old.meta(), *plain])
    assert loaded(home).spans == [("turn", 3), ("turn", 5), ("turn", 5)]


def test_an_ordinal_can_mark_where_a_subagents_own_part_begins(home):
    codex = Codex()
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "parent", "agent_role": "reviewer"}}}
    lines = [codex.meta(source=source, subagent_history_start_ordinal=10), *codex.turn(0), *codex.turn(20)]
    write(codex.path(home), [line | {"ordinal": number} for number, line in enumerate(lines)])
    history = loaded(home)
    assert (history.outputs, history.spans) == ([20, 10], [("subagent", 9)])
    assert (history.runs[0].before.session, history.runs[0].before.kind) == ("parent", "review")


def test_a_fork_without_turn_ids_is_reported_rather_than_counted_twice(home):
    parent, fork = Codex(), Codex(100)
    write(parent.path(home), [parent.meta(), *parent.turn(0)])
    write(fork.path(home), [fork.meta(forked_from_id=parent.thread), *fork.turn(100)[1:]])
    history = loaded(home)
    assert history.outputs == [20, 10]
    assert history.skipped == {"Codex fork whose own part cannot be told from its parent's": 1}


def test_stopping_a_later_compaction_does_not_interrupt_the_turn_before_it(home):
    codex = Codex()
    compaction = [codex.event(50, "task_started"), codex.event(51, "turn_aborted")]
    stopped = [*codex.turn(100)[:-1], codex.event(110, "turn_aborted")]
    write(codex.path(home), [codex.meta(), *codex.turn(0), *compaction, *stopped])
    assert loaded(home).outcomes == ["completed", "interrupted"]


def test_upkeep_is_no_run(home):
    codex = Codex()
    write(codex.path(home), [codex.meta(source={"subagent": "memory_consolidation"}), *codex.turn(0)])
    history = loaded(home)
    assert (history.outputs, history.runs) == ([20, 10], [])


def test_an_error_or_an_edit_that_several_lines_tell_of_counts_once(home):
    codex = Codex()
    lines = [
        codex.item(1, "function_call", name="exec_command", call_id="a"),
        codex.event(2, "exec_command_end", call_id="a", exit_code=1),
        codex.item(2, "function_call_output", call_id="a", output="Process exited with code 1"),
        codex.item(3, "function_call", name="shell", call_id="b"),
        codex.item(4, "function_call_output", call_id="b", output="Exit code: 2"),
        *(codex.item(5, "custom_tool_call", name="apply_patch", call_id=id) for id in "cde"),
        codex.event(6, "item_completed", item={"type": "FileChange", "id": "c", "status": "completed"}),
        codex.event(7, "task_complete", error={"message": MARKER}),
    ]
    write(codex.path(home), [codex.meta(), *codex.opening(0), *lines])
    after = loaded(home).runs[0].after
    assert (after.tool_calls, after.tool_errors, after.size, after.outcome) == (5, 2, "S", "failed")


def test_each_change_of_a_usage_limit_and_its_latest_reading_are_kept(home):
    codex = Codex()

    def reading(second, percent, limit="codex"):
        window = {"used_percent": percent, "window_minutes": 300, "resets_at": ms(9000) // 1000}
        return codex.count(second, 10, rate_limits={"limit_id": limit, "primary": window})

    readings = [reading(1, 5), reading(2, 5), reading(3, 7.5), reading(4, 7.5), reading(5, 90, "one_model")]
    write(codex.path(home), [codex.meta(), *readings])
    stored()
    codex.path(home).unlink()
    assert stored().limits == [
        UsageLimit("codex", ms(second) * 10**6, 18_000, used, ms(9000) * 10**6)
        for second, used in ((1, 0.05), (3, 0.075), (4, 0.075))
    ]


def test_a_lost_first_line_leaves_the_thread_its_own_and_a_fork_a_fork(home):
    parent, fork = Codex(), Codex(100)
    lines = [parent.meta(), *parent.turn(0)]
    fork.sum = parent.sum
    write(home / ".codex/archived_sessions" / parent.path(home).name, lines)
    copied = [line | {"timestamp": fork.meta()["timestamp"]} for line in lines]
    for path, rest in ((parent.path(home), lines[1:]), (fork.path(home), [*copied, *fork.turn(101)])):
        path.write_bytes(b'{"timestamp":"20\n' + write(path, rest).read_bytes())
    history = loaded(home)
    assert (history.outputs, history.spans) == ([20, 10] * 2, [("turn", 9)] * 2)
    assert [run.before.session for run in history.runs] == [parent.thread, fork.thread]

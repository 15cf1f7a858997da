import pytest
from builders.loading import loaded, stored
from builders.transcripts import FOLDER, MARKER, Claude, ms, write

from paceline.sources.histories.claude_code import Reader
from paceline.sources.histories.reader import Source
from paceline.sources.histories.rows import Rows

main = Claude()


@pytest.fixture
def given(home):
    def load(lines, **options):
        write(main.path(home), lines)
        return loaded(home, **options)

    return load


def test_a_request_has_all_that_a_price_or_a_speed_depends_on(given):
    usage = {
        "cache_creation": {"ephemeral_1h_input_tokens": 15},
        "output_tokens_details": {"thinking_tokens": 7},
        "server_tool_use": {"web_search_requests": 2},
        "service_tier": "priority",
        "speed": "fast",
    }
    lines = [main.reply(2, 1, id="a", stop=None, effort="high"), main.reply(4.5, 40, id="a", usage=usage)]
    history = given([main.prompt(0), *lines])
    (request,), (run,) = history.requests, history.runs
    assert (request.input_tokens, request.cache_read_tokens, request.output_tokens) == (3, 100, 40)
    assert (request.cache_write_tokens, request.cache_write_1h_tokens, request.reasoning_tokens) == (20, 15, 7)
    assert (request.web_searches, request.service_tier, request.speed) == (2, "priority", "fast")
    assert (request.start_ns, request.end_ns, request.latency_s) == (ms(0) * 10**6, ms(4.5) * 10**6, 4.5)
    assert (request.run, request.conversation, request.project) == (run.id, "s1", FOLDER)
    assert (run.before.effort, run.before.prompt_chars, run.week) == ("high", len(MARKER), "2026-W40")
    assert (run.after.tokens, run.after.output_tokens) == (63, 40)


def test_latency_leaves_out_tool_time_and_is_unknown_for_a_count_that_may_be_partial(given):
    history = given([*main.turn(0), main.prompt(20), main.reply(29, 1, stop=None)])
    assert [request.latency_s for request in history.requests] == [2, 4, None]


def test_a_smaller_count_on_a_later_line_does_not_win(given):
    assert given([main.prompt(0), main.reply(1, 50, id="a", stop=None), main.reply(2, 3, id="a")]).outputs == [50]


def test_inline_sidechains_are_one_run_for_each_chain(home):
    def chained(name, lines):
        uuids = [None, *(f"{name}{number}" for number in range(len(lines)))]
        links = zip(lines, uuids, uuids[1:], strict=False)
        return [line | {"isSidechain": True, "parentUuid": parent, "uuid": uuid} for line, parent, uuid in links]

    first, second = chained("a", main.turn(2)), chained("b", [main.prompt(3), main.reply(6, 7)])
    lines = [main.prompt(0), first[0], second[0], first[1], second[1], *first[2:], main.reply(30, 1)]
    for line in lines:
        write(main.path(home), [line], "a")
        stored()
    history = loaded(home)
    assert history.spans == [("turn", 30), ("subagent", 9), ("subagent", 3)]
    assert history.outputs == [20, 7, 10, 1]


@pytest.mark.parametrize(
    "fields",
    [
        {"origin": {"kind": "task-notification"}},
        {"turnOrigin": "scheduled"},
        {"isMeta": True},
        {"isCompactSummary": True},
        {"text": "<task-notification>done"},
        {"text": [{"type": "text", "text": "<bash-stdout>x"}]},
    ],
)
def test_work_that_resumes_without_a_person_extends_the_turn(given, fields):
    assert given([*main.turn(0), main.prompt(50, **fields), main.reply(60)]).spans == [("turn", 60)]


@pytest.mark.parametrize("fields", [{"origin": {"kind": "human"}}, {"turnOrigin": "human"}, {"text": "<bash-input>ls"}])
def test_a_persons_prompt_opens_a_turn(given, fields):
    history = given([*main.turn(0), main.prompt(50, **fields), main.reply(60)])
    assert history.spans == [("turn", 9), ("turn", 10)]
    assert [run.after.wait_s for run in history.runs] == [41, None]


def test_a_subagents_prompt_counts_whatever_its_origin(home):
    helper = Claude(agent="a1")
    write(helper.path(home), [helper.prompt(0, origin={"kind": "coordinator"}), helper.reply(4), *helper.turn(10)])
    assert loaded(home).spans == [("subagent", 19)]


def test_one_agent_id_in_two_sessions_is_two_runs_each_with_its_parents_word(home):
    for second, session, agent_type in ((0, "s1", "debugger"), (100, "s2", "team:qa")):
        parent, helper = Claude(session), Claude(session, "a1")
        write(parent.path(home), [parent.prompt(second), *parent.delegation(second + 1, second + 9, "a1", agent_type)])
        write(helper.path(home), [helper.prompt(second + 2), helper.reply(second + 8, stop=None)])
    runs = [run for run in loaded(home).runs if run.before.unit == "subagent"]
    assert [(run.before.session, run.before.kind, run.after.outcome) for run in runs] == [
        ("s1", "bugfix", "completed"),
        ("s2", "tests", "completed"),
    ]


def test_a_subagent_that_starts_in_a_subfolder_belongs_to_its_sessions_project(home):
    helper = Claude(agent="a1")
    write(helper.path(home), [line | {"cwd": f"{FOLDER}/src"} for line in helper.turn(0)])
    assert {request.project for request in loaded(home).requests} == {FOLDER}


@pytest.mark.parametrize(("agent", "text"), [("a1", "Warmup"), ("acompact-1", MARKER)])
def test_upkeep_is_paid_for_but_is_no_run(home, agent, text):
    helper = Claude(agent=agent)
    write(helper.path(home), [helper.prompt(0, text), helper.reply(1)])
    history = loaded(home)
    assert (history.outputs, history.runs, history.requests[0].run) == ([10], [], None)


def test_outcomes(given):
    error = main.reply(25, 0, isApiErrorMessage=True)
    error["message"]["model"] = "<synthetic>"
    history = given(
        [
            *main.turn(0),
            *[*main.turn(10)[:3], main.prompt(16, "[Request interrupted by user]")],
            *[main.prompt(20), main.reply(21, tool="Bash"), error, main.line("system", 26, subtype="turn_duration")],
            *[main.prompt(30), main.reply(31, stop="refusal")],
            *[main.prompt(40), main.reply(41, stop=None), main.line("system", 42, subtype="turn_duration")],
            *[main.prompt(50), main.reply(51, tool="Bash")],
        ]
    )
    assert history.outcomes == ["completed", "interrupted", "failed", "failed", "completed", "unknown"]


def test_a_turn_whose_last_line_is_text_does_not_seem_under_way_until_more_comes(home):
    reader, lines = Reader(), [main.prompt(0), main.reply(1, id="a", stop=None), main.reply(2, id="a", tool="Bash")]
    going = []
    for line in lines:
        reader.read(Source(str(write(main.path(home), [line]))), Rows())
        going.append(reader.main.unfinished() is not None)
    assert going == [True, False, True]


def test_calls_errors_edits_and_questions(given):
    edits = [line for n in range(4) for line in (main.reply(1 + n, tool="Edit"), main.result(1.5 + n, "Edit", n == 0))]
    question = [main.reply(10, tool="AskUserQuestion"), main.result(2010, "AskUserQuestion")]
    lines = [main.prompt(0), *edits, *question, main.reply(2015)]
    after = given(lines).runs[0].after
    assert (after.tool_calls, after.tool_errors, after.size, after.asked_s, after.active_s) == (5, 1, "M", 900, 915)
    after = given(lines, idle_cap_s=60).runs[0].after
    assert (after.asked_s, after.active_s) == (60, 75)


def test_events_out_of_order_are_sorted_before_the_gaps_are_added(given):
    lines = [main.prompt(5), main.reply(1200, tool="Bash"), main.result(0), main.reply(20)]
    (run,) = given(lines).runs
    assert (run.after.active_s, run.start_ns, run.end_ns) == (5 + 15 + 900, ms(0) * 10**6, ms(1200) * 10**6)


@pytest.mark.parametrize("copy", ["s0", "s2"])
def test_copied_work_stays_with_the_session_that_did_it(home, copy):
    write(main.path(home), main.turn(0))
    resumed = Claude(copy)
    write(resumed.path(home), [*(line | {"sessionId": copy} for line in main.turn(0)), *resumed.turn(100)])
    history = loaded(home)
    assert [request.conversation for request in history.requests] == ["s1", "s1", copy, copy]
    assert [(run.before.session, run.after.wait_s) for run in history.runs] == [("s1", 91), (copy, None)]


def test_damage_costs_only_itself_and_is_reported(home):
    lines = [*main.turn(0), {"type": "hologram"}, main.prompt(20), main.reply(21, 5, usage={"input_tokens": -1})]
    lines.append(main.reply(22, 6, usage={"input_tokens": 10**30}, timestamp="9999-01-01T00:00:00Z"))
    with write(main.path(home), lines).open("a") as file:
        file.write('{"type": "user", oops}\n{"type": "assistant", "mess')
    history = loaded(home)
    assert sorted(history.outputs) == [5, 6, 10, 20]
    assert history.spans == [("turn", 9), ("turn", 1)]
    assert history.skipped == {
        "record of an unknown type": 1,
        "invalid value in message.usage.input_tokens": 2,
        "line is not valid JSON": 1,
        "torn last line": 1,
    }


def test_a_main_conversation_that_is_named_like_a_subagents_keeps_its_turns(home):
    path = write(main.path(home).with_name("agent-trial.jsonl"), main.turn(0))
    stored()
    write(path, main.turn(100), "a")
    assert loaded(home).spans == [("turn", 9)] * 2

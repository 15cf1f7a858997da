from builders.loading import loaded, read, stored
from builders.transcripts import MARKER, Gemini, write

gemini = Gemini()


def test_restated_history_gives_usage_by_id_and_no_events(home):
    restated = [gemini.reply(9), gemini.message(500), gemini.reply(600, 7)]
    write(
        gemini.path(home), [gemini.header(), *gemini.turn(0), {"$set": {"messages": restated}}, {"$rewindTo": "g1-0"}]
    )
    history = loaded(home)
    assert (history.outputs, history.spans, history.skipped) == ([20, 10, 7], [("turn", 9)], {})
    assert [request.latency_s for request in history.requests] == [2, 4, None]


def test_the_last_copy_with_tokens_wins_also_over_one_that_was_stored(home):
    write(gemini.path(home), [gemini.header(), *gemini.turn(0), *gemini.turn(20), *gemini.turn(40)])
    for copy in (gemini.reply(9, 6), gemini.reply(9, tokens=None, toolCalls=[gemini.call(12, status="error")])):
        stored()
        write(gemini.path(home), [copy], "a")
    history = loaded(home)
    assert history.outputs == [20, 6, 20, 10, 20, 10]
    assert (history.spans[0], history.runs[0].after.tool_errors) == (("turn", 12), 1)


def test_tool_tokens_are_input_and_thoughts_are_output(home):
    tokens = {"input": 1000, "cached": 600, "tool": 50, "output": 30, "thoughts": 12}
    write(gemini.path(home), [gemini.header(), gemini.message(0), gemini.reply(1, tokens=tokens)])
    write(home / ".gemini/tmp/shop/logs.json", [[{"sessionId": "g1", "message": MARKER}]])
    (home / ".gemini/tmp/shop/.project_root").write_text("/srv/shop\n")
    history = loaded(home)
    (request,) = history.requests
    assert (request.input_tokens, request.output_tokens, request.reasoning_tokens) == (450, 42, 12)
    assert (request.project, history.skipped) == ("/srv/shop", {})


def test_injected_messages_open_no_turn_and_notices_end_one(home):
    injected = [gemini.message(20, content="Please continue."), gemini.message(21, content=[{"functionResponse": {}}])]
    stopped = [*gemini.turn(100), gemini.message(110, "info", "Request cancelled.")]
    failed = [*gemini.turn(200), gemini.message(210, "error")]
    write(gemini.path(home), [gemini.header(), *gemini.turn(0), *injected, gemini.reply(30), *stopped, *failed])
    history = loaded(home)
    assert history.spans == [("turn", 30), ("turn", 9), ("turn", 9)]
    assert history.outcomes == ["completed", "interrupted", "failed"]


def test_a_subagent_has_the_type_that_its_parent_called(home):
    helper = Gemini("h1", parent="g1")
    call = gemini.call(20, "invoke_agent", agentId="h1", args={"agent_name": "codebase_investigator"})
    write(gemini.path(home), [gemini.header(), gemini.message(0), gemini.reply(1, toolCalls=[call])])
    write(helper.path(home), [helper.header(), *helper.turn(2)])
    before = loaded(home).runs[1].before
    assert (before.unit, before.session, before.agent_type) == ("subagent", "g1", "codebase_investigator")


def test_a_lost_header_leaves_a_subagent_one_and_the_file_known(home):
    helper = Gemini("h1", parent="g1")
    path = write(helper.path(home), [*helper.turn(0), *helper.turn(20)])
    path.write_bytes(b'{"sess\n' + path.read_bytes())
    assert loaded(home).spans == read(path).spans == [("subagent", 29)]
    assert [(run.before.session, run.before.project) for run in read(path).runs] == [("g1", "shop")]

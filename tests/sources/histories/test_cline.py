import json

import pytest
from builders.loading import loaded, read, stored
from builders.transcripts import FOLDER, MARKER, Cline, cline_request, cline_task

cline = Cline()


@pytest.mark.parametrize("agent", ["subagent", "teammate"])
def test_another_agents_file_is_one_run_of_the_same_session(home, agent):
    helper = Cline(name="c1__helper", agent=agent)
    cline.write(home, cline.turn(0))
    helper.write(home, [*helper.turn(1), *helper.turn(20)])
    history = loaded(home)
    assert history.spans == [("turn", 9), ("subagent", 28)]
    assert {(run.before.session, run.before.project) for run in history.runs} == {("c1", FOLDER)}


@pytest.mark.parametrize("metadata", [{"userRunSpan": 0}, {"displayRole": "system"}, {"displayRole": "status"}])
def test_an_injected_message_opens_no_turn(home, metadata):
    typed = cline.message(100, metadata={"userRunSpan": 1})
    cline.write(home, [*cline.turn(0), cline.message(20, metadata=metadata), cline.reply(25), typed, cline.reply(101)])
    assert loaded(home).spans == [("turn", 25), ("turn", 1)]


def test_the_cache_is_taken_out_of_input_unless_the_provider_left_it_out(home):
    cline.write(home, [cline.message(0), cline.reply(1, input=1000), cline.reply(2, input=50)])
    assert [request.input_tokens for request in loaded(home).requests] == [400, 50]


def test_one_count_for_a_whole_turn_has_no_latency(home):
    messages = cline.turn(0, tool="ask_question")
    del messages[1]["metrics"]
    cline.write(home, messages)
    history = loaded(home)
    assert ([request.latency_s for request in history.requests], history.runs[0].after.asked_s) == ([None], 3)


def test_a_file_caught_while_it_is_rewritten_is_reported_and_read_later(home):
    cline.write(home, cline.turn(0))
    stored()
    path = cline.write(home, [*cline.turn(0), *cline.turn(20)])
    text = path.read_bytes()
    path.write_bytes(text[:-40])
    assert (stored().outputs, stored().skipped) == ([20, 10], {"not valid JSON": 1})
    path.write_bytes(text)
    assert loaded(home).outputs == [20, 10, 20, 10]


def test_a_newer_format_is_reported_and_not_guessed_at(home):
    cline.write(home, cline.turn(0))
    Cline("c2").write(home, Cline("c2").turn(0), version=2)
    history = loaded(home)
    assert (history.outputs, history.skipped) == ([20, 10], {"Cline session in a newer format": 1})


def test_a_tasks_approvals_edits_and_sums(home):
    entries = [
        (0, "say", "task", MARKER),
        cline_request(1, 20),
        (3, "ask", "tool", json.dumps({"tool": "newFileCreated", "content": MARKER})),
        cline_request(33, 10),
        (34, "say", "diff_error", MARKER),
        (35, "say", "deleted_api_reqs", json.dumps({"tokensIn": 5, "tokensOut": 7})),
        (36, "ask", "api_req_failed", MARKER),
    ]
    cline_task(home, entries)
    history = loaded(home)
    after = history.runs[0].after
    assert history.outputs == [20, 10, 7]
    assert (after.active_s, after.asked_s, after.size, after.tool_errors, after.outcome) == (33, 30, "S", 1, "failed")


def test_restoring_a_checkpoint_does_not_count_the_stored_requests_again(home):
    kept = [(0, "say", "task", MARKER), cline_request(1, 10), (2, "say", "text", MARKER)]
    cline_task(home, [*kept, cline_request(3, 20), cline_request(5, 40)])
    assert stored().outputs == [10, 20, 40]
    cline_task(home, [*kept, (9, "say", "deleted_api_reqs", json.dumps({"tokensIn": 800, "tokensOut": 60}))])
    assert stored().outputs == read(home).outputs == [10, 60]
    cline_task(home, [*kept, (19, "say", "deleted_api_reqs", json.dumps({"tokensIn": 900, "tokensOut": 65}))])
    assert stored().outputs == read(home).outputs == [10, 65]


def test_usage_in_an_entry_of_its_own_belongs_to_the_request_before_it(home):
    began = [(second, "say", "api_req_started", json.dumps({"request": MARKER})) for second in (1, 5)]
    ended = [(second, "say", "api_req_finished", json.dumps({"tokensIn": 9, "tokensOut": second})) for second in (3, 8)]
    cline_task(home, [(0, "say", "task", MARKER), began[0], ended[0], (4, "say", "text", MARKER), began[1], ended[1]])
    requests = loaded(home).requests
    assert [(r.start_ns - requests[0].start_ns, r.output_tokens) for r in requests] == [(0, 3), (4 * 10**9, 8)]


@pytest.mark.parametrize("order", [list, reversed])
def test_counts_quoted_in_a_request_are_not_its_usage(home, order):
    counts = {"tokensIn": 1, "tokensOut": 2, "cacheWrites": 3, "cacheReads": 4}
    quoted = json.dumps({"x": 0} | dict.fromkeys(counts, 99), separators=(",", ":"))
    members = [("request", quoted), *counts.items(), ("nested", json.loads(quoted))]
    text = json.dumps(dict(order(members)), separators=(",", ":"))
    cline_task(home, [(0, "say", "task", MARKER), (1, "say", "api_req_started", text)])
    [request] = loaded(home).requests
    assert (request.input_tokens, request.output_tokens, request.cache_write_tokens, request.cache_read_tokens) == (
        1,
        2,
        3,
        4,
    )


def test_a_copy_of_a_tasks_folder_adds_nothing(home):
    for folder in ("1790848800000", "1790848800000 - Copy"):
        cline_task(home, [(0, "say", "task", MARKER), cline_request(1, 10), (2, "say", "text", MARKER)], folder)
    assert (loaded(home).outputs, loaded(home).spans) == ([10], [("turn", 2)])

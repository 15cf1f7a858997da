"""Usage on the wire, API by API and server by server."""

import json

import pytest
import xxhash
from builders.traffic import chunk, completion, sse, usage
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from paceline.facts.calls import Call
from paceline.proxy.reading import Reading
from paceline.proxy.replies import Reply
from paceline.proxy.requests import api_of, nemo_key_of, read_request


def read(*pieces, api="chat", n=1, hide=False, streamed=True):
    reading = Reading(Call(api=api), n)
    reply = Reply(reading, b"", streamed, hide)
    passed = b"".join(map(reply.feed, pieces)) + reply.end()
    reading.call.error = reading.call.error or reply.fault()
    reading.complete(whole=not reading.call.error)
    return to_builtins(reading.call) | {"passed": passed, "spoke": bool(reading.first_token_ns)}


def plain(body, api="chat"):
    return read(json.dumps(body).encode(), api=api, streamed=False)


def tokens(call):
    """Input, cache read, cache write, output, reasoning."""
    return tuple(call.get(f"{kind}_tokens") for kind in ("input", "cache_read", "cache_write", "output", "reasoning"))


CACHED = {"cached_tokens": 60, "cache_write_tokens": 10}
THOUGHT = {"reasoning_tokens": 15}
ANTHROPIC = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 20}


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (usage(100, 20, prompt_tokens_details=CACHED, completion_tokens_details=THOUGHT), (30, 60, 10, 20, 15)),
        (
            {
                "input_tokens": 100,
                "output_tokens": 20,
                "input_tokens_details": CACHED,
                "output_tokens_details": THOUGHT,
            },
            (30, 60, 10, 20, 15),
        ),
        (ANTHROPIC | {"output_tokens_details": {"thinking_tokens": 15}}, (30, 60, 10, 20, 15)),
        (usage(100, 20, cache_read_input_tokens=60), (40, 60, None, 20, None)),
        (usage(100, 20, reasoning_tokens=15, completion_tokens_details=THOUGHT), (100, None, None, 20, 15)),
        (usage(100, 20, total_tokens=135, completion_tokens_details=THOUGHT), (100, None, None, 35, 15)),
        (usage(0, 0), (0, None, None, 0, None)),
        (usage(3.0, 5.0, prompt_tokens_details=None), (3, None, None, 5, None)),
        ({"prompt_tokens": 3, "completion_tokens": float("nan")}, (3, None, None, None, None)),
        ({"prompt_tokens": -1, "completion_tokens": 5}, (None, None, None, 5, None)),
        ({"prompt_tokens": 3}, (3, None, None, None, None)),
        (None, (None,) * 5),
    ],
)
def test_usage_is_converted_to_one_convention(sent, expected):
    call = plain(completion(usage=sent))
    assert (tokens(call), call.get("error")) == (expected, None)


def test_a_total_that_does_not_add_up_is_kept_as_stated():
    assert plain(completion(usage=usage(3, 5, total_tokens=20)))["stated_total_tokens"] == 20


def test_an_embedding_has_no_output():
    assert tokens(plain({"data": [], "usage": {"prompt_tokens": 5, "total_tokens": 5}}, "embeddings")) == (
        5,
        None,
        None,
        0,
        None,
    )


def test_every_choice_has_its_finish_reason_and_tool_calls():
    choices = [
        {"index": 0, "finish_reason": "stop", "message": {"content": None, "tool_calls": [{"id": "a"}, {"id": "b"}]}},
        {"index": 1, "finish_reason": "length", "message": {"function_call": {"name": "f"}, "tool_calls": None}},
    ]
    call = plain(completion(choices=choices))
    assert (call["finish_reason"], call["tool_calls"], call["function_calls"], call["choices"]) == (
        "length,stop",
        2,
        1,
        2,
    )


def test_a_streamed_tool_call_counts_once_however_many_pieces_it_has():
    pieces = [
        {"index": 0, "id": "a"},
        {"index": 0},
        {"index": 1, "id": "b"},
        {"index": 1, "id": "b"},
        {"index": 1, "id": "c"},
    ]
    call = read(sse(*({"choices": [{"index": 0, "delta": {"tool_calls": [piece]}}]} for piece in pieces), "[DONE]"))
    assert (call["tool_calls"], call["spoke"]) == (3, True)


def test_anthropics_later_usage_replaces_the_earlier_field_by_field():
    start = ANTHROPIC | {
        "output_tokens": 1,
        "cache_creation": {"ephemeral_1h_input_tokens": 4},
        "service_tier": "batch",
    }
    later = {"output_tokens": 20, "cache_read_input_tokens": 60, "input_tokens": None}
    call = read(
        sse(
            {"type": "message_start", "message": {"model": "claude", "content": [], "usage": start}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use"}},
            {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{}"}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": later},
            {"type": "message_stop"},
        ),
        api="messages",
    )
    assert tokens(call) == (30, 60, 10, 20, None)
    assert {
        "cache_write_1h_tokens": 4,
        "tool_calls": 1,
        "finish_reason": "tool_use",
        "service_tier": "batch",
    }.items() <= call.items()


@pytest.mark.parametrize(("status", "reason"), [("completed", "completed"), ("incomplete", "max_output_tokens")])
def test_responses_are_read_from_the_closing_event(status, reason):
    response = {"status": status, "error": None, "output": [{"type": "function_call"}, {"type": "web_search_call"}]}
    response |= {
        "usage": {"input_tokens": 3, "output_tokens": 5},
        "incomplete_details": {"reason": reason} if status != reason else None,
    }
    opening = {"type": "response.created", "response": {"status": "in_progress", "usage": None}}
    for call in (
        plain(response, "responses"),
        read(sse(opening, {"type": f"response.{status}", "response": response}), api="responses"),
    ):
        assert (tokens(call), call["finish_reason"], call["tool_calls"], call["web_searches"]) == (
            (3, None, None, 5, None),
            reason,
            1,
            1,
        )


def test_geminis_tool_use_is_prompt_and_its_thoughts_are_output():
    counts = {
        "promptTokenCount": 14,
        "toolUsePromptTokenCount": 40,
        "candidatesTokenCount": 11,
        "thoughtsTokenCount": 187,
    }
    first = {"candidates": [{"content": {"parts": [{"text": "a"}]}}], "usageMetadata": {"promptTokenCount": 14}}
    last = {
        "candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}]}, "finishReason": "STOP"}],
        "usageMetadata": counts | {"cachedContentTokenCount": 4, "totalTokenCount": 252},
    }
    for call in (
        plain(last, "gemini"),
        plain([first, last], "gemini"),
        read(sse(first, last).replace(b"\n", b"\r\n"), api="gemini"),
    ):
        assert (tokens(call), call["finish_reason"], call["tool_calls"]) == ((50, 4, None, 198, 187), "STOP", 1)
    assert tokens(plain(first, "gemini")) == (14, None, None, None, None)


def test_ollamas_lines_leave_zeros_out():
    call = read(
        b'{"message":{"content":"a"},"done":false}\n{"done":true,"done_reason":"stop","eval_count":4}\n', api="ollama"
    )
    assert (tokens(call), call["finish_reason"], call["spoke"]) == ((0, None, None, 4, None), "stop", True)


@pytest.mark.parametrize(
    ("api", "stream"),
    [
        ("chat", sse(chunk("a"), {"error": {"message": "no"}}, "[DONE]")),
        ("messages", b'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n'),
        ("messages", b"event: error\ndata: overloaded\n\n"),
        ("responses", sse({"type": "error", "message": "no"})),
        ("responses", sse({"type": "response.failed", "response": {"usage": None}})),
        ("ollama", b'{"error":"no"}\n'),
    ],
)
def test_an_error_inside_a_stream_is_a_failure_and_is_passed_on(api, stream):
    call = read(stream, api=api, hide=True)
    assert (call["error"], call["passed"]) == ("error in a 200 reply", stream)


def test_a_stream_that_ends_with_its_usage_needs_no_closing_event():
    assert "error" not in read(sse(chunk("a"), {"choices": [], "usage": usage(3, 5)}))


def test_keep_alives_and_empty_openings_are_no_first_token():
    role = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}
    assert not read(b": ping\n\n", sse({"type": "ping"}, role, chunk(finish="stop"), "[DONE]"))["spoke"]
    assert read(sse({"choices": [{"delta": {"reasoning_content": "hm"}}]}))["spoke"]


def text(words, finish, index, counts):
    return {"choices": [{"index": index, "text": words, "finish_reason": finish}], "usage": counts}


ROLE = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}], "usage": usage(7, 0)}
SERVERS = {
    "running usage on every chunk": (
        1,
        [ROLE, chunk("a", usage=usage(7, 1)), chunk("b", "stop", usage=usage(7, 2))],
        None,
        (7, 2),
    ),
    "vLLM, two choices": (
        2,
        [
            chunk("a", "stop", 0, usage=usage(7, 1)),
            chunk("b", None, 1, usage=usage(7, 1)),
            chunk("c", "stop", 1, usage=usage(7, 2)),
        ],
        {"choices": [], "usage": usage(7, 3)},
        (7, 3),
    ),
    "a gateway's empty choice": (
        1,
        [chunk("a", "stop")],
        {"choices": [{"index": 0, "delta": {}}], "usage": usage(7, 2)},
        (7, 2),
    ),
    "TGI, two prompts": (
        1,
        [text("a", "", 0, None), text("b", "length", 0, usage(7, 2)), text("c", "length", 1, usage(4, 1))],
        None,
        (11, 3),
    ),
    "Ollama's zeros": (
        1,
        [text("a", None, 0, usage(0, 0)), text("", "stop", 0, usage(0, 0))],
        {"choices": [], "usage": usage(7, 2)},
        (7, 2),
    ),
}


@pytest.mark.parametrize(("n", "shown", "hidden", "expected"), SERVERS.values(), ids=SERVERS)
def test_each_servers_stream_gives_its_true_total_and_loses_only_the_usage_chunk(n, shown, hidden, expected):
    call = read(sse(*shown, *filter(None, [hidden]), "[DONE]"), n=n, hide=True)
    assert (call["input_tokens"], call["output_tokens"]) == expected
    assert call["passed"] == sse(*shown, "[DONE]")


@given(st.data(), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans(), st.booleans(), st.booleans())
def test_the_result_does_not_depend_on_how_a_stream_is_spelt_or_split(data, ending, spaced, folded, hide):
    events = [b": hello\n\n", sse(chunk("é\u2028😀")), b"id: 2\n" + sse(chunk(finish="stop"))]
    events += [b"event: usage\n" + sse({"choices": [], "usage": usage(3, 5)}), sse("[DONE]")]
    if folded:
        events = [event.replace(b'{"choices": ', b'{"choices":\ndata: ') for event in events]
    events = [(event if spaced else event.replace(b"data: ", b"data:")).replace(b"\n", ending) for event in events]
    whole = b"".join(events)
    cuts = (
        sorted(data.draw(st.sets(st.integers(0, len(whole)), max_size=40)))
        if data.draw(st.booleans())
        else list(range(len(whole)))
    )
    call = read(*(whole[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)), hide=hide)
    assert (call["output_tokens"], call["finish_reason"], call.get("error")) == (5, "stop", None)
    assert call["passed"] == (b"".join(events[:3] + events[4:]) if hide else whole)


ODD_EVENTS = {
    "tool call": ({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "a"}]}}]}, "tool_calls", 1),
    "function call": ({"choices": [{"delta": {"function_call": {"name": "f"}}}]}, "function_calls", 1),
    "usage": (chunk("a", usage=usage(3, 5)), "output_tokens", 5),
    "timings": (chunk("a", timings={"prompt_n": 3, "predicted_n": 5}), "output_tokens", 5),
    "second choice": (chunk("a", index=1), "choices", 2),
    "finish": (chunk("a", finish="length"), "finish_reason", "length"),
    "error": (chunk("a", error={"code": 500}), "error", "error in a 200 reply"),
    "error of a choice": ({"choices": [{"error": {"code": 502}}]}, "error", "error in a 200 reply"),
}


@pytest.mark.parametrize("name", ODD_EVENTS)
@pytest.mark.parametrize("at_once", [False, True])
def test_nothing_is_missed_amid_plain_text(name, at_once):
    event, field, expected = ODD_EVENTS[name]
    pieces = [*[sse(chunk("word"))] * 50, sse(event), *[sse(chunk("word"))] * 50, sse("[DONE]")]
    call = read(*([b"".join(pieces)] if at_once else pieces), hide=True)
    assert (call[field], call["passed"]) == (expected, b"".join(pieces))


def test_a_requests_key_is_the_same_in_every_release():
    """Otherwise a job that is requeued after an upgrade has no retries."""
    body = b'{"temperature": 0.60, "model": "m", "messages": [{"role": "user", "content": "\\u00e9"}]}'
    canonical = '{"messages":[{"content":"é","role":"user"}],"model":"m","temperature":0.6}'.encode()
    expected = xxhash.xxh3_64_hexdigest(canonical, seed=xxhash.xxh3_64_intdigest(b"/v1/completions"))
    assert read_request(b"/v1/completions", body)[1] == expected


LLAMA = {
    "chat.json": (37, 8),
    "chat_stream.sse": (37, 8),
    "chat_stream_usage.sse": (37, 8),
    "chat_n2.json": (37, 8),
    "chat_n2_stream_usage.sse": (37, 16),
    "completions.json": (5, 16),
    "completions_stream.sse": (5, 16),
    "completions_stream_usage.sse": (5, 16),
    "completions_two_prompts.json": (5, 4),
    "messages.json": (37, 8),
    "messages_stream.sse": (37, 8),
    "responses.json": (37, 8),
    "responses_stream.sse": (37, 8),
    "embeddings.json": (5, 0),
}


@pytest.mark.parametrize("name", LLAMA)
def test_real_llama_cpp_replies(shared_data, name):
    folder, streamed = shared_data / "nemo/llamacpp", name.endswith(".sse")
    entry = json.loads((folder / "index.json").read_text())[name]
    api = api_of(b"POST", entry["path"].encode())
    call = read((folder / name).read_bytes(), api=api, n=entry["request"].get("n", 1), streamed=streamed)
    assert (call["input_tokens"] + call.get("cache_read_tokens", 0), call["output_tokens"]) == LLAMA[name]
    assert (call["model"], call["spoke"], call.get("error")) == ("smollm2", streamed, None)
    assert call.get("partial_usage", False) == (name in ("chat_n2.json", "completions_two_prompts.json"))


def test_nemos_cache_key():
    body = '{"model":"m","messages":[{"role":"user","content":"é"}],"temperature":0.0}'.encode()
    assert nemo_key_of(body) == "c5d74b01aa3b72a4"

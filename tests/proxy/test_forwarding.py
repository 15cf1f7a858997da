import asyncio
import gzip
import json
import ssl
import sys
from contextlib import ExitStack, closing
from unittest.mock import Mock

import brotli
import pytest
import trustme
from builders.traffic import (
    CHAT,
    SSE,
    Upstream,
    ask,
    chunk,
    completion,
    connect,
    dial,
    opened,
    posted,
    question,
    raw,
    sse,
    until,
    usage,
)

from paceline.proxy.target import Target

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT = sse(chunk("é\u2028"), chunk(finish="stop"))
USAGE = sse({"choices": [], "usage": usage(3, 5)})
DONE = sse("[DONE]")
PACKERS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}


def test_request_and_reply_pass_byte_for_byte(upstream, proxy):
    reply = b"HTTP/1.1 418 Teapot\r\nX-Name: caf\xe9\r\nSet-Cookie: a\r\nset-cookie: b\r\n"
    reply += b"retry-after-ms: 5\r\nContent-Length: 16\r\n"
    upstream.handle = lambda request: request.writer.write(reply + b'\r\n{"content":null}')
    line, headers = b"PUT /v1/models/a%2Fb?x='1'&y HTTP/1.1\r\n", b"X-a: caf\xc3\xa9\r\nx-A: 2\r\nContent-Length: 2\r\n"
    got = raw(proxy.url, line + b"Host: proxy\r\nConnection: close, x-hop\r\nX-Hop: 1\r\n" + headers + b"\r\n\xff\0")
    assert upstream.requests[0][:2] == (line + b"Host: 127.0.0.1:%d\r\n" % upstream.port + headers + b"\r\n", b"\xff\0")
    assert got == reply + b'Connection: close\r\n\r\n{"content":null}'


@pytest.mark.parametrize(
    ("base", "asked", "sent"),
    [
        ("", CHAT, CHAT),
        ("/", CHAT, CHAT),
        ("/v1", CHAT, CHAT),
        ("/v1/", "/chat/completions", CHAT),
        (CHAT, CHAT, CHAT),
        ("/openai/v1", CHAT, "/openai" + CHAT),
        ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("/v1beta/openai", CHAT, "/v1beta/openai/chat/completions"),
        ("/v1", "/v10/x", "/v1/v10/x"),
        ("", "//other/../x", "//other/../x"),
        ("/team", "/../admin", None),
        ("/team", "/team/%2E%2e%2Fadmin", None),
    ],
)
def test_an_origin_and_a_base_url_serve_the_same_client(base, asked, sent):
    assert Target("http://host" + base).path_for(asked.encode()) == (sent and sent.encode())


def test_nothing_goes_anywhere_but_the_upstream(upstream, forwarding, monkeypatch):
    with closing(Upstream()) as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        upstream.handle = lambda request: request.reply(b"", 307, {"Location": other.url})
        with forwarding(upstream.url) as proxy:
            assert ask(proxy.url, headers={"Host": f"127.0.0.1:{other.port}"}).headers["Location"] == other.url
            assert ask(proxy.url, path=f"//127.0.0.1:{other.port}/x").status == 307
            assert ask(proxy.url, path=other.url + CHAT).status == 400
            assert b" 405 " in raw(proxy.url, b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % other.port)
        assert (len(upstream.requests), other.connections) == (2, 0)


def test_the_journal_holds_no_text_and_no_key(upstream, forwarding, state):
    upstream.handle = lambda request: request.reply(completion() | {"id": "SECRET"})
    with forwarding(upstream.url.replace("//", "//user:SECRET@") + "/v1?code=SECRET") as proxy:
        keys = dict.fromkeys(["x-api-key", "api-key", "x-goog-api-key", "X-Paceline-Sample"], "SECRET")
        ask(proxy.url, question("SECRET"), CHAT + "?key=SECRET", keys)
    assert upstream.requests[0].target == CHAT + "?key=SECRET&code=SECRET"
    assert b"Authorization: Basic dXNlcjpTRUNSRVQ=\r\n" in upstream.requests[0].head
    assert upstream.requests[0].head.count(b": SECRET") == 4
    assert len(proxy.calls()) == 1
    assert not any(b"SECRET" in path.read_bytes() for path in state.rglob("*.jsonl"))


def test_a_key_ignores_spacing_and_order_but_not_the_path_or_any_value(proxy):
    for body, path in [(b'{"a":1,"b":"\\u00e9"}', CHAT), ('{ "b": "é", "a": 1 }'.encode(), CHAT + "?key=1")]:
        ask(proxy.url, body, path)
    ask(proxy.url, '{"a":1,"b":"é"}'.encode(), "/v1/completions")
    for body in (b'{"a":2}', b'{"a":NaN,"b":"\\ud800"}', b'{"b":"\\ud800", "a":NaN}', b"not json"):
        ask(proxy.url, body)
    keys = [call["key"] for call in proxy.calls()]
    assert [keys.index(key) for key in keys] == [0, 0, 2, 3, 4, 4, 6]


def test_each_chunk_and_keep_alive_is_passed_on_before_the_next_exists(upstream, proxy):
    upstream.handle = lambda request: request.stream()
    with opened(proxy.url, question(stream=True)) as response:
        for piece in (b": waiting\n", b"\n", sse(chunk("a")), sse(chunk("b", "stop")), DONE):
            assert proxy.calls() == []
            upstream.later(upstream.requests[0].send, piece)
            assert response.read(len(piece)) == piece
        (call,) = proxy.calls()  # though the body has not ended
    assert "error" not in call
    assert 0 < call["ttft_ns"] < call["end_ns"] - call["start_ns"]


@pytest.mark.parametrize(
    ("options", "sent", "shown"),
    [
        ({}, {"include_usage": True}, False),
        ({"stream_options": None}, {"include_usage": True}, False),
        ({"stream_options": {"include_usage": False, "x": 1}}, {"include_usage": True, "x": 1}, False),
        ({"stream_options": {"include_usage": True}}, {"include_usage": True}, True),
    ],
)
def test_a_stream_is_asked_for_usage_which_is_hidden_unless_the_client_asked(upstream, proxy, options, sent, shown):
    upstream.handle = lambda request: request.stream(TEXT, USAGE, DONE, b"")
    assert ask(proxy.url, question(stream=True, **options)).body == TEXT + USAGE * shown + DONE
    assert upstream.requests[0].json == question(stream=True, stream_options=sent)
    assert (proxy.calls()[0]["input_tokens"], proxy.calls()[0]["output_tokens"]) == (3, 5)


@pytest.mark.parametrize(
    ("path", "stream", "asking"),
    [(CHAT, False, True), ("/v1/responses", True, True), ("/v1/messages", True, True), (CHAT, True, False)],
)
def test_no_other_request_is_changed(upstream, forwarding, path, stream, asking):
    body = json.dumps(question(stream=stream), indent=3).encode()
    with forwarding(upstream.url, ask_usage=asking) as proxy:
        ask(proxy.url, body, path)
    assert upstream.requests[0].body == body


def test_an_upstream_that_rejects_the_option_gets_the_clients_own_body_from_then_on(upstream, proxy):
    def strict(request):
        if "stream_options" in request.json:
            return request.reply(gzip.compress(b'{"error":"no stream_options"}'), 422, {"Content-Encoding": "gzip"})
        return request.stream(TEXT, DONE, b"")

    upstream.handle = strict
    assert [ask(proxy.url, question(stream=True)).body for _ in range(2)] == [TEXT + DONE] * 2
    assert ["stream_options" in request.json for request in upstream.requests] == [True, False, False]
    assert [(call["status"], "output_tokens" in call) for call in proxy.calls()] == [(200, False)] * 2


def test_an_error_that_only_echoes_the_option_does_not_stop_the_asking(upstream, proxy):
    upstream.handle = lambda request: request.reply({"error": "bad role", "input": request.json}, 400)
    assert json.loads(ask(proxy.url, question(stream=True)).body)["input"] == question(stream=True)
    upstream.handle = lambda request: request.reply({"error": "too long"}, 400)
    assert ask(proxy.url, question(stream=True)).body == b'{"error": "too long"}'
    assert ["stream_options" in request.json for request in upstream.requests] == [True, False, True]


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_reply_is_read_and_passed_on_compressed(upstream, proxy, encoding):
    packed = PACKERS[encoding](json.dumps(completion(7, 9)).encode())
    upstream.handle = lambda request: request.reply(packed, headers={"Content-Encoding": encoding})
    response = ask(proxy.url)
    assert (response.body, response.headers["Content-Encoding"]) == (packed, encoding)
    assert proxy.calls()[0]["output_tokens"] == 9


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_stream_that_loses_its_usage_chunk_gets_true_headers(upstream, proxy, encoding):
    packed = PACKERS[encoding](TEXT + USAGE + DONE)
    upstream.handle = lambda request: request.reply(packed, headers={**SSE, "Content-Encoding": encoding})
    response = ask(proxy.url, question(stream=True))
    assert (response.body, response.headers["Content-Encoding"], response.length) == (TEXT + DONE, None, None)
    assert proxy.calls()[0]["output_tokens"] == 5


def test_calls_that_run_no_model_are_forwarded_and_count_no_tokens(upstream, proxy):
    ask(proxy.url, path="/v1/responses/r1", method="GET")
    for path in ("/v1/responses/r1/cancel", "/v1/messages/count_tokens", "/my/own/generate"):
        ask(proxy.url, path=path)
    upstream.handle = lambda request: request.reply({"tokens": [1, 2]})
    ask(proxy.url, path="/tokenize")
    ask(proxy.url, path="/my/own/generate")
    seen = [(call.get("api"), call.get("output_tokens")) for call in proxy.calls()]
    assert seen == [(None, None)] * 3 + [("custom", 5), (None, None), ("custom", None)]


def test_connections_are_kept_on_both_sides(upstream, proxy):
    with closing(connect(proxy.url)) as connection:
        for _ in range(5):
            connection.request("POST", CHAT, iter([b'{"a"', b":1}"]))  # in chunks
            assert json.load(connection.getresponse()) == completion()
    assert (upstream.connections, upstream.requests[0].body) == (1, b'{"a":1}')


def test_pipelined_and_bodiless_replies_keep_their_order(upstream, proxy):
    def handle(request):
        if request.target == "/head":
            return request.begin({"Content-Length": 99})
        request.writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        return request.begin({}, 204) if request.target == "/none" else request.reply(b"last")

    upstream.handle = handle
    got = raw(proxy.url, b"HEAD /head HTTP/1.1\r\n\r\nDELETE /none HTTP/1.1\r\n\r\nGET /last HTTP/1.0\r\n\r\n")
    assert got.startswith(b"HTTP/1.1 200 Fine\r\nContent-Length: 99\r\n\r\nHTTP/1.1 204 Fine\r\n\r\nHTTP/1.1 200")
    assert got.endswith(b"\r\n\r\nlast")


def test_a_client_that_waits_for_leave_to_send_or_offers_http2_is_served(upstream, proxy):
    head = b"POST /v1/completions HTTP/1.1\r\nConnection: Upgrade, close\r\nContent-Length: 2\r\n"
    assert b" 200 Fine" in raw(proxy.url, head + b"Upgrade: h2c\r\n\r\n{}")
    with dial(proxy.url) as line:
        line.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert line.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        line.sendall(b"{}")
        assert b" 200 Fine" in line.recv(999)
    assert [request.body for request in upstream.requests] == [b"{}"] * 2


def test_large_bodies_pass_whole_to_a_slow_reader(upstream, proxy):
    big = completion(padding="y" * (24 << 20))
    upstream.handle = lambda request: request.reply(big)
    with opened(proxy.url, question("x" * (8 << 20))) as response:
        until(lambda: any(client.congested for client in list(proxy.clients)))
        assert proxy.calls() == []
        assert json.load(response) == big
    assert upstream.requests[0].json == question("x" * (8 << 20))
    assert proxy.calls()[0]["output_tokens"] == 5


def test_requests_that_are_not_http_or_too_large_are_refused(proxy, monkeypatch):
    monkeypatch.setattr("paceline.proxy.client.MAX_BODY_BYTES", 100)
    monkeypatch.setattr("paceline.proxy.client.MAX_HEAD_BYTES", 100)
    assert b" 400 " in raw(proxy.url, b"\x16\x03\x01 hello")
    assert b" 413 " in raw(proxy.url, posted(question("x" * 200))[:-1])
    assert b" 431 " in raw(proxy.url, b"GET / HTTP/1.1\r\nA: " + b"x" * 200)


def test_a_request_that_says_it_is_too_large_is_refused_before_its_body(proxy):
    assert b" 413 " in raw(proxy.url, b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 2000000000\r\n\r\n")


@pytest.mark.parametrize("step", ["client.Incoming", "exchange.read_request"])
def test_a_request_too_large_for_memory_is_told_so_and_costs_only_itself(proxy, monkeypatch, step):
    with monkeypatch.context() as patched:
        patched.setattr(f"paceline.proxy.{step}", Mock(side_effect=MemoryError))
        response = ask(proxy.url)
    assert (response.status, b"too little memory" in response.body) == (503, True)
    assert ask(proxy.url).status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not take their trust from SSL_CERT_FILE")
@pytest.mark.parametrize(
    ("trusted", "name", "status"), [(True, "127.0.0.1", 200), (False, "127.0.0.1", 502), (True, "other.test", 502)]
)
def test_certificates_are_checked(forwarding, tmp_path, monkeypatch, trusted, name, status):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with closing(Upstream(tls)) as upstream, forwarding(upstream.url) as proxy:
        responses = [ask(proxy.url) for _ in range(2)]
    assert [response.status for response in responses] == [status] * 2
    assert (b"TLS failure" in responses[0].body, len(upstream.requests)) == ((False, 2) if status == 200 else (True, 0))


def test_a_thousand_streams_are_open_at_once(upstream, proxy):
    everyone = asyncio.Event()

    async def handle(request):
        request.stream(TEXT)
        if len(upstream.requests) == 1000:
            everyone.set()
        await everyone.wait()
        request.send(USAGE, DONE, b"")

    upstream.handle = handle
    with ExitStack() as stack:
        for _ in range(1000):
            stack.enter_context(dial(proxy.url)).sendall(posted(question(stream=True)))
        until(lambda: proxy.segment.calls == 1000 and not proxy.open_calls)
    assert sum(call["output_tokens"] for call in proxy.calls() if "error" not in call) == 5000


def test_prometheus_counts_this_process(upstream, proxy):
    ask(proxy.url)
    upstream.handle = lambda request: request.reply({}, 429)
    ask(proxy.url)
    lines = ask(proxy.url, path="/paceline/metrics", method="GET").body.decode().splitlines()
    assert {
        'paceline_calls_total{status="200",outcome="success"} 1',
        'paceline_calls_total{status="429",outcome="failure"} 1',
        'paceline_tokens_total{kind="completion"} 5',
        'paceline_latency_seconds_bucket{le="+Inf"} 1',
        "paceline_open_calls 0",
    } <= set(lines)
    assert len(upstream.requests) == 2


def test_chunked_json_is_read_as_events_or_as_one_reply_by_its_first_bytes(upstream, proxy):
    whole = json.dumps(completion(3, 5), indent=2).encode()
    for sent, shown in ((TEXT + USAGE + DONE, TEXT + DONE), (whole, whole)):
        upstream.handle = lambda r, sent=sent: r.stream(sent, b"", headers={"Content-Type": "application/json"})
        assert ask(proxy.url, question(stream=True)).body == shown
    assert [(call["output_tokens"], "ttft_ns" in call) for call in proxy.calls()] == [(5, True), (5, False)]

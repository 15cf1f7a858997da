import http.client
import json
import socket
import threading

import pytest
from builders.traffic import SSE, ask, chunk, completion, dial, opened, posted, question, raw, sse, until, usage

STREAM = question(stream=True)


def outcomes(proxy):
    return [(call["status"], call.get("error")) for call in until(proxy.calls)]


def test_an_upstream_that_is_down_gives_502_and_is_recorded(forwarding):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with forwarding(f"http://127.0.0.1:{unused.getsockname()[1]}") as proxy:
            response = ask(proxy.url)
    assert response.status == 502
    assert "upstream unreachable" in json.loads(response.body)["error"]["message"]
    assert outcomes(proxy) == [(502, "upstream unreachable")]


def test_a_request_that_was_read_and_not_answered_is_not_sent_again(upstream, proxy):
    ask(proxy.url)
    upstream.handle = lambda request: request.writer.close()
    assert [ask(proxy.url).status for _ in range(2)] == [502, 502]
    assert len(upstream.requests) == 3
    assert outcomes(proxy)[1:] == [(502, "upstream closed without answering")] * 2


def test_a_kept_connection_that_the_server_closes_unread_costs_no_call(upstream, proxy, monkeypatch):
    """As llama.cpp does after each stream."""
    monkeypatch.setattr("paceline.proxy.upstream.STALE_WITHIN_S", 30)

    def answer_and_close(request):
        request.reply(completion())
        request.writer.transport.pause_reading()

    upstream.handle = answer_and_close
    ask(proxy.url)
    until(lambda: not proxy.open_calls)
    with dial(proxy.url) as line:
        line.sendall(posted(question()))
        until(lambda: proxy.open_calls)
        upstream.later(upstream.requests[0].writer.close)
        assert b" 200 " in line.recv(999)
        until(lambda: not proxy.open_calls)
    assert outcomes(proxy) == [(200, None)] * 2


def test_a_silent_upstream_times_out_only_if_asked(upstream, forwarding):
    upstream.handle = lambda request: None
    with forwarding(upstream.url, timeout_s=0.05) as proxy:
        assert ask(proxy.url).status == 504
    assert outcomes(proxy) == [(504, "upstream timed out")]


def test_an_upstream_that_does_not_speak_http_gives_502(upstream, proxy):
    upstream.handle = lambda request: request.writer.write(b"SSH-2.0\r\n")
    assert ask(proxy.url).status == 502
    assert outcomes(proxy) == [(502, "invalid HTTP from upstream")]


@pytest.mark.parametrize("framing", [{"Transfer-Encoding": "chunked"}, {"Content-Length": 999}, {}])
def test_a_stream_that_is_cut_reaches_the_client_broken(upstream, proxy, framing):
    def cut(request):
        request.begin(SSE | framing)
        (request.send if "Transfer-Encoding" in framing else request.writer.write)(sse(chunk("a", usage=usage(3, 1))))
        request.writer.close()

    upstream.handle = cut
    with pytest.raises(http.client.IncompleteRead) as broken:
        ask(proxy.url, STREAM)
    assert b'"a"' in broken.value.partial
    assert outcomes(proxy) == [(200, "upstream cut the reply short")]
    assert (proxy.calls()[0]["output_tokens"], proxy.calls()[0]["partial_usage"]) == (1, True)


def test_a_client_that_reads_until_the_close_is_reset(upstream, proxy):
    upstream.handle = lambda request: (request.stream(sse(chunk("a"))), request.writer.close())
    with pytest.raises(ConnectionResetError):
        raw(proxy.url, posted(STREAM).replace(b"HTTP/1.1", b"HTTP/1.0"))


@pytest.mark.parametrize(
    "body", [sse(chunk("a", "stop", usage=usage(3, 5)), "[DONE]"), json.dumps(completion()).encode()]
)
def test_a_whole_reply_that_ends_with_the_connection_is_a_success(upstream, proxy, body):
    upstream.handle = lambda request: (request.begin({}), request.writer.write(body), request.writer.close())
    assert ask(proxy.url, question(stream=body.startswith(b"data"))).body == body
    assert (outcomes(proxy), proxy.calls()[0]["output_tokens"]) == ([(200, None)], 5)


@pytest.mark.parametrize(("begun", "status"), [(False, 499), (True, 200)])
def test_a_client_that_hangs_up_cancels_the_upstream_call(upstream, proxy, begun, status):
    cancelled = threading.Event()

    async def handle(request):
        if begun:
            request.stream(sse(chunk("a")))
        try:
            await request.reader.read()
        finally:
            cancelled.set()

    upstream.handle = handle
    with dial(proxy.url) as line:
        line.sendall(posted(STREAM))
        until(lambda: upstream.requests and (not begun or line.recv(999)))
    assert cancelled.wait(30)
    assert outcomes(proxy) == [(status, "client hung up")]
    assert "output_tokens" not in proxy.calls()[0]


def test_a_client_that_leaves_with_its_finished_answer_still_has_its_usage_counted(upstream, proxy, monkeypatch):
    monkeypatch.setattr("paceline.proxy.exchange.LINGER_S", 30)
    upstream.handle = lambda request: request.stream(sse(chunk("a", "stop")))
    with opened(proxy.url, STREAM) as response:
        response.readline()
    until(lambda: not proxy.clients)
    upstream.later(upstream.requests[0].send, sse({"choices": [], "usage": usage(3, 5)}, "[DONE]"), b"")
    assert outcomes(proxy) == [(200, None)]
    assert (proxy.calls()[0]["output_tokens"], "undelivered" in proxy.calls()[0]) == (5, False)


@pytest.mark.parametrize(
    ("body", "headers", "error"),
    [
        (b"<html>\xff", {}, "unreadable reply"),
        (b"", {}, "unreadable reply"),
        (b"[" * 100_000, {}, "unreadable reply"),
        (b"not gzip", {"Content-Encoding": "gzip"}, "unreadable reply"),
        (b"?", {"Content-Encoding": "new"}, "unreadable reply"),
        (b'{"error": {"message": "no"}}', {}, "error in a 200 reply"),
        (sse(chunk("a")), SSE, "stream ended early"),
        (sse({"error": {"message": "no"}}, "[DONE]"), SSE, "error in a 200 reply"),
    ],
    ids=range(8),
)
def test_a_bad_200_is_delivered_and_is_a_failure(upstream, proxy, body, headers, error):
    upstream.handle = lambda request: request.reply(body, headers=headers)
    response = ask(proxy.url)
    assert (response.status, response.body) == (200, body)
    assert outcomes(proxy) == [(200, error)]


def test_calls_under_way_when_the_proxy_stops_are_answered_and_recorded(upstream, forwarding, monkeypatch):
    monkeypatch.setattr("paceline.proxy.forwarder.DRAIN_S", 0.05)
    upstream.handle = lambda request: None
    with forwarding(upstream.url) as proxy:
        line = dial(proxy.url)
        line.sendall(posted(question()))
        until(lambda: upstream.requests)
    with line:
        assert b" 503 " in line.recv(999)
    assert outcomes(proxy) == [(503, "proxy stopped")]


def test_a_journal_that_is_removed_is_begun_again_and_marked(proxy, state, cli):
    ask(proxy.url)
    proxy.segment.path.unlink()
    proxy.segment.sync()
    ask(proxy.url)
    facts = cli("report", state, "--json").json["traffic"][0]["paceline"]
    assert (facts["incomplete"], facts["lost_count"]) == (True, 1)
    assert "INCOMPLETE" in proxy.remarks[0]

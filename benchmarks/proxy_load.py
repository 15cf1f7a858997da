"""A mock model server and a load generator that cost as little as they can, in one event loop."""

import asyncio
import json
import time
from itertools import count

import httptools

CHUNKS = 200
_CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "An answer. " * 90}}
_USAGE = {"prompt_tokens": 250, "completion_tokens": CHUNKS, "total_tokens": 250 + CHUNKS}
_COMMON = {"id": "chatcmpl-0123456789abcdef", "created": 1790000000, "model": "mock"}


def _event(data: object) -> bytes:
    text = b"data: %b\n\n" % (data if isinstance(data, bytes) else json.dumps(data).encode())
    return b"%x\r\n%b\r\n" % (len(text), text)


_BODY = json.dumps({**_COMMON, "object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE}).encode()
_PLAIN = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(_BODY), _BODY)
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_TOKEN = _event({**_COMMON, "choices": [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}]})
_FINISH = _event({**_COMMON, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
_END = _FINISH + _event({**_COMMON, "choices": [], "usage": _USAGE}) + _event(b"[DONE]") + b"0\r\n\r\n"
_serial = count()


class Server(asyncio.Protocol):
    """A stream's chunks are written one by one, a turn of the loop apart, or all at once for the model `fast`."""

    def connection_made(self, transport):
        self.transport, self.parser, self.streaming = transport, httptools.HttpRequestParser(self), False

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        if b'"stream": true' in body[:200]:
            self.streaming, self.fast = True, b'"fast"' in body[:200]

    def on_message_complete(self):
        self.transport.write(_HEAD if self.streaming else _PLAIN)
        if self.streaming and self.fast:
            self.transport.write(_TOKEN * CHUNKS + _END)
        elif self.streaming:
            self.stream(CHUNKS)
        self.streaming = False

    def stream(self, left):
        if not self.transport.is_closing():
            self.transport.write(_TOKEN if left else _END)
            if left:
                asyncio.get_running_loop().call_soon(self.stream, left - 1)


class Load:
    """Keeps `connections` requests under way, each with a prompt of its own."""

    def __init__(
        self, port: int, connections: int, prompt_bytes: int = 1000, stream: bool = False, model: str = "mock"
    ) -> None:
        self.port, self.connections = port, connections
        message = {"role": "user", "content": "############" + "Some words. " * (prompt_bytes // 12)}
        body = json.dumps({"model": model, "stream": stream, "messages": [message], "temperature": 0.6}).encode()
        head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer key\r\n"
        head += b"Accept: application/json\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.request = (head + body).split(b"############")
        self.latencies: list[float] = []
        self.failures = 0

    async def run(self, seconds: float) -> float:
        """Replies a second, counted until the last one that was begun in time has ended."""
        began = time.perf_counter()
        self.deadline = began + seconds
        await asyncio.wait_for(asyncio.gather(*(self._connection() for _ in range(self.connections))), seconds + 60)
        if self.failures:
            raise RuntimeError(f"{self.failures} requests to port {self.port} failed")
        return len(self.latencies) / (time.perf_counter() - began)

    async def _connection(self) -> None:
        while time.perf_counter() < self.deadline:
            _, client = await asyncio.get_running_loop().create_connection(
                lambda: _Client(self), "127.0.0.1", self.port
            )
            await client.closed


class _Client(asyncio.Protocol):
    def __init__(self, load: Load) -> None:
        self.load, self.parser = load, httptools.HttpResponseParser(self)
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def send(self):
        self.sent = time.perf_counter()
        self.transport.write((b"%012d" % next(_serial)).join(self.load.request))

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_complete(self):
        now = time.perf_counter()
        self.load.latencies.append(now - self.sent)
        self.load.failures += self.parser.get_status_code() != 200
        self.sent = None
        if self.parser.should_keep_alive() and now < self.load.deadline:
            self.send()
        else:
            self.transport.close()

    def connection_lost(self, error):
        self.load.failures += self.sent is not None
        self.closed.set_result(None)

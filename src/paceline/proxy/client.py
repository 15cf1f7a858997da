"""One connection from a client: its requests in, and its replies out, in order."""

from __future__ import annotations

import asyncio
import socket
import struct
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple, cast

import httptools
from msgspec import json

from paceline.proxy.upstream import Headers

if TYPE_CHECKING:
    from paceline.proxy.exchange import Exchange
    from paceline.proxy.forwarder import Forwarder

MAX_HEAD_BYTES = 1 << 20
MAX_BODY_BYTES = 1 << 30
NO_MEMORY = "too little memory for a request of this size"


class Incoming(NamedTuple):
    method: bytes
    target: bytes
    headers: Headers
    body: bytes
    keep_alive: bool
    takes_chunks: bool


class Client(asyncio.Protocol):
    def __init__(self, forwarder: Forwarder) -> None:
        self.exchange: Exchange | None = None
        self.congested = False
        self._forwarder = forwarder
        self._parser = httptools.HttpRequestParser(self)
        self._waiting: deque[Incoming] = deque()
        self._target = b""
        self._headers: Headers = []
        self._pieces: list[bytes] = []
        self._in_body = self._serving = False
        self._size = self._stated_size = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._forwarder.clients.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._forwarder.clients.discard(self)
        if self.exchange:
            self.exchange.hang_up()

    def pause_writing(self) -> None:
        self.congested = True
        if self.exchange:
            self.exchange.pace()

    def resume_writing(self) -> None:
        self.congested = False
        if self.exchange:
            self.exchange.pace()

    def data_received(self, data: bytes) -> None:
        self._size += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, MemoryError):
                self._turn_away(503, NO_MEMORY)
            else:
                self._turn_away(400, "the request is not valid HTTP/1.1")
        else:
            if self._in_body and max(self._size, self._stated_size) > MAX_BODY_BYTES:
                self._turn_away(413, f"the request is over {MAX_BODY_BYTES >> 30} GiB")
            elif not self._in_body and self._size > MAX_HEAD_BYTES:
                self._turn_away(431, f"the request's headers are over {MAX_HEAD_BYTES >> 20} MiB")
            elif self._waiting:
                self._serve()

    def on_url(self, target: bytes) -> None:
        self._target += target

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:  # else it is a trailer
            self._headers.append((name, value))
            if len(name) == 6 and name.lower() == b"expect" and not self.exchange:
                self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            elif len(name) == 14 and name.lower() == b"content-length" and value.strip().isdigit():
                self._stated_size = int(value.strip().lstrip(b"0")[:20] or 0)

    def on_headers_complete(self) -> None:
        self._in_body = True

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        parser, body = self._parser, b"".join(self._pieces)
        modern = parser.get_http_version() == "1.1"
        self._waiting.append(
            Incoming(parser.get_method(), self._target, self._headers, body, parser.should_keep_alive(), modern)
        )
        self._target, self._headers, self._pieces, self._in_body = b"", [], [], False
        self._size = self._stated_size = 0

    def answer(self, request: Incoming | None, status: int, body: bytes, kind: str = "application/json") -> None:
        """A reply of the proxy's own."""
        keep = request is not None and request.keep_alive
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n"
            f"Connection: {'keep-alive' if keep else 'close'}\r\n\r\n"
        )
        self.write(head.encode() + (b"" if request and request.method == b"HEAD" else body))
        self.done(keep)

    def refuse(self, request: Incoming | None, status: int, cause: str) -> None:
        """An error in the shape that the OpenAI, Anthropic and Gemini SDKs all show."""
        error = {"message": f"paceline proxy: {cause}", "type": "proxy_error", "code": status}
        self.answer(request, status, json.encode({"type": "error", "error": error}))

    def write(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.transport.write(data)

    def done(self, keep_alive: bool) -> None:
        """The reply has been written."""
        self.exchange = None
        if not keep_alive or self._forwarder.stopping:
            self.transport.close()
        elif self._waiting:
            self._serve()

    def reset(self) -> None:
        """The only way to tell a client that reads until the close that its reply is broken."""
        with suppress(OSError):
            self.transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        self.transport.abort()

    def _serve(self) -> None:
        if not self._serving:
            self._serving = True
            while self._waiting and not self.exchange and not self.transport.is_closing():
                try:
                    self._forwarder.serve(self, self._waiting.popleft())
                except MemoryError:
                    self._turn_away(503, NO_MEMORY)
            self._serving = False

    def _turn_away(self, status: int, cause: str) -> None:
        self._pieces = []
        if self.exchange:
            self.transport.abort()
        else:
            self.refuse(None, status, cause)

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser stops before the body of a request that offers h2c or WebSocket: read it again as plain."""
        request = self._waiting.pop()
        if request.method == b"CONNECT":
            self._turn_away(405, "this is a reverse proxy; give its address as the base URL")
            return
        self._parser = httptools.HttpRequestParser(self)
        kept = [b"%b: %b\r\n" % header for header in request.headers if header[0].lower() != b"upgrade"]
        self.data_received(b"".join([b"%b %b HTTP/1.1\r\n" % request[:2], *kept, b"\r\n", rest]))

"""Connections to the upstream: one call at a time each, as many as are needed, kept for the next call."""

from __future__ import annotations

import asyncio
import socket
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import httptools

from paceline.proxy.target import Target

if TYPE_CHECKING:
    from paceline.proxy.exchange import Exchange

CONNECT_TIMEOUT_S = 30
IDLE_S = 4.0
"""Under the five seconds after which uvicorn and llama.cpp close a connection."""
STALE_WITHIN_S = 1.0
RESET_WAIT_S = 0.25

Headers = list[tuple[bytes, bytes]]


class Pool:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._idle: deque[Upstream] = deque()
        self._tls = None
        if target.secure:
            import ssl

            import truststore

            self._tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def idle(self) -> Upstream | None:
        oldest = time.monotonic() - IDLE_S
        while self._idle and self._idle[0].idle_since < oldest:
            self._idle.popleft().transport.close()
        while self._idle:
            if not (upstream := self._idle.pop()).transport.is_closing():
                return upstream
        return None

    async def connect(self) -> Upstream:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            loop = asyncio.get_running_loop()
            return (await loop.create_connection(Upstream, self.target.host, self.target.port, ssl=self._tls))[1]

    def keep(self, upstream: Upstream) -> None:
        upstream.idle_since = time.monotonic()
        self._idle.append(upstream)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()


class Upstream(asyncio.Protocol):
    """Parses a reply, and hands its exchange all that one read brought at once."""

    def __init__(self) -> None:
        self.exchange: Exchange | None = None
        self.idle_since = 0.0
        self.reusable = False
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        self._pieces: list[bytes] = []
        self._headers: Headers = []
        self._reason = b""
        self._status = 0
        self._sent_at = 0.0
        self._heard = self._head_due = self._complete = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # Probes keep a firewall from dropping a reply that is silent for an hour, and find a dead node.
        with suppress(OSError, AttributeError):
            line = transport.get_extra_info("socket")
            line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            line.setsockopt(socket.IPPROTO_TCP, getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE, 60)  # type: ignore[attr-defined,unused-ignore]

    def send(self, exchange: Exchange, request: bytes) -> None:
        self.exchange = exchange
        self._headers, self._reason, self._status = [], b"", 0
        self._heard = self._complete = self.reusable = False
        self._sent_at = time.monotonic()
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        if (exchange := self.exchange) is None:
            self.transport.abort()
            return
        self._heard, garbled = True, False
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            garbled, self.reusable = True, False
        if self._head_due:
            self._head_due = False
            exchange.take_head(self._status, self._reason, self._headers)
        piece, self._pieces = b"".join(self._pieces), []
        if self._status and self.exchange is exchange:
            exchange.take_body(piece, self._complete)
        if garbled and self.exchange is exchange:
            exchange.fail("invalid HTTP from upstream")

    def on_status(self, reason: bytes) -> None:
        if self._status:
            raise ValueError("a reply that nobody asked for")
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:  # else it is a trailer
            self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._status, self._head_due = status, True
        else:
            self._headers, self._reason = [], b""

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        if self._status:
            self._complete = True
            self.reusable = self._parser.should_keep_alive() and not self.transport.get_write_buffer_size()

    def eof_received(self) -> bool:
        """A server that closed a kept connection before our request came will answer that with a reset."""
        if not self._may_be_stale() or self.transport.get_extra_info("sslcontext"):
            return False
        self._await_reset(time.monotonic() + RESET_WAIT_S)
        return True

    def connection_lost(self, error: Exception | None) -> None:
        if (exchange := self.exchange) is None:
            return
        if isinstance(error, ConnectionError) and self._may_be_stale():
            exchange.send_again()
        else:
            exchange.take_close(clean=error is None)

    def _may_be_stale(self) -> bool:
        unanswered = self.exchange is not None and not self._heard
        return unanswered and self.idle_since > 0 and time.monotonic() - self._sent_at < STALE_WITHIN_S

    def _await_reset(self, until: float) -> None:
        """Only a request that the server cannot have read is sent again."""
        if self.exchange is None or self.transport.is_closing():
            return
        if self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.exchange.send_again()
        elif time.monotonic() < until:
            asyncio.get_running_loop().call_later(0.01, self._await_reset, until)
        else:
            self.transport.abort()

"""One call, from the client's request to the journal's line and the reply's last byte, in that order."""

from __future__ import annotations

import asyncio
import os
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from paceline.facts.calls import Call
from paceline.proxy.client import Client, Incoming
from paceline.proxy.heads import reply_head, request_head
from paceline.proxy.reading import Reading
from paceline.proxy.replies import UNREADABLE, Garbled, Reply, unpacker
from paceline.proxy.requests import Asked, api_of, asking_for_usage, digest, nemo_key_of, read_request
from paceline.proxy.upstream import Headers, Upstream

if TYPE_CHECKING:
    from paceline.proxy.forwarder import Forwarder

HUNG_UP = "client hung up"
HUNG_UP_STATUS = 499
LINGER_S = 0.25
"""How long usage may lag behind the last finish reason, once the client has left with its answer."""
_REJECTIONS = (400, 422)
_STREAM_TYPES = (b"text/event-stream", b"application/x-ndjson")


class Exchange:
    def __init__(self, forwarder: Forwarder, client: Client, request: Incoming, path: bytes, query: bytes) -> None:
        self._forwarder, self._client, self._request = forwarder, client, request
        self._path, self._query = path, query
        self._head = request_head(request.headers)
        self._call = call = Call(api=api_of(request.method, path))
        asked, call.key = (Asked(), call.key) if call.api == "other" else read_request(path, request.body)
        call.model, self._wants_stream = asked.model, bool(asked.stream)
        self._reading = Reading(call, max(asked.n or 1, 1))
        self._asking: bytes | None = None
        """The body with `include_usage` added, while that is what is sent."""
        if asked.stream and forwarder.ask_usage and call.api in ("chat", "completions"):
            self._asking = asking_for_usage(request.body, asked)
        self._upstream: Upstream | None = None
        self._reply: Reply | None = None
        self._rejection: tuple[Headers, list[bytes]] | None = None
        """A reply that is held until it is known whether it complains of `include_usage`."""
        self._connecting: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._unsent = b""
        self._second_try = self._answering = self._chunked = self._until_close = self._ends_at_close = False
        self._bodiless = self._recorded = self._over = self._lingering = False
        call.start_ns = forwarder.segment.now_ns()
        self._began_ns = self._heard_ns = time.perf_counter_ns()

    def begin(self) -> None:
        self._send(self._forwarder.pool.idle())
        if self._forwarder.timeout_s:
            self._watch_silence(self._forwarder.timeout_s)
        self._identify()  # while the upstream works

    def send_again(self) -> None:
        """The request went to a kept connection that the server had already closed."""
        self._let_go()
        self._send(None)

    def take_head(self, status: int, reason: bytes, headers: Headers) -> None:
        self._call.status = status
        head = reply_head(headers)
        values = head.values
        self._bodiless = self._request.method == b"HEAD" or status in (204, 304)
        sized = b"content-length" in values or self._bodiless
        self._ends_at_close = not sized and b"chunked" not in values.get(b"transfer-encoding", b"").lower()
        if status in _REJECTIONS:
            self._rejection = (headers, []) if self._asking else None
        elif self._second_try and status == 200:
            self._forwarder.stop_asking()
        if status == 200 and self._call.api != "other":
            kind = values.get(b"content-type", b"").lower()
            streamed = kind.startswith(_STREAM_TYPES) or (self._wants_stream and b"json" not in kind)
            # Some servers call their events JSON. If the head would stay as it is, the first bytes can decide.
            unsure = self._wants_stream and not (streamed or sized or _encoding(values))
            self._reply = Reply(self._reading, _encoding(values), None if unsure else streamed, bool(self._asking))
            if self._reply.rewritten:
                head, sized = reply_head(headers, rewritten=True), False
        self._chunked = not sized and self._request.takes_chunks
        self._until_close = not sized and not self._chunked
        if self._chunked:
            head.lines.append(b"Transfer-Encoding: chunked\r\n")
        if self._until_close or not self._request.keep_alive:
            head.lines.append(b"Connection: close\r\n")
        elif not self._request.takes_chunks:
            head.lines.append(b"Connection: keep-alive\r\n")
        self._unsent = b"HTTP/1.1 %d %b\r\n%b\r\n" % (status, reason, b"".join(head.lines))

    def take_body(self, piece: bytes, last: bool) -> None:
        self._heard_ns = time.perf_counter_ns()
        last = last or self._bodiless
        if self._rejection:
            self._rejection[1].append(piece)
            if not last:
                return
            headers, piece, self._rejection = self._rejection[0], b"".join(self._rejection[1]), None
            if _names_the_option(headers, piece):
                self._let_go()
                self._asking, self._second_try, self._call.status = None, True, -1
                self._send(None)
                return
        if reply := self._reply:
            try:
                piece = reply.feed(piece)
            except Garbled:
                self.fail(UNREADABLE)
                return
            if last:
                piece += reply.end()
        if last or self._reading.closed:
            self._record(reply.fault() if reply else None)
        self._write(piece, last)
        if last:
            self._finish()
            self._client.done(self._request.keep_alive and not self._until_close)

    def take_close(self, clean: bool) -> None:
        """Without a length or chunks, only a stream's own events can tell its end from a cut."""
        reply, reading = self._reply, self._reading
        if self._call.status < 0:
            self.fail("upstream closed without answering")
        elif not (clean and self._ends_at_close):
            self.fail("upstream cut the reply short")
        elif reply and reply.stream:
            self._write(reply.end(), last=False)
            if reading.events and not reading.whole:
                self.fail("upstream cut the reply short")
            else:
                self.take_body(b"", last=True)
        else:
            self.take_body(b"", last=True)

    def fail(self, category: str, status: int = 502, detail: str = "") -> None:
        """Give the client an error, or if its reply has begun, a reply that is plainly broken."""
        if self._over:
            return
        if not self._answering:
            self._call.status = status
        self._record(category)
        self._finish()
        if not self._answering:
            cause = f"{category} ({self._forwarder.pool.target.origin}{detail and ': '}{detail})"
            self._client.refuse(self._request, status, cause)
        elif self._until_close:
            self._client.exchange = None
            self._client.reset()
        else:
            self._client.done(keep_alive=False)

    def hang_up(self) -> None:
        """Closing the connection is how an upstream learns to stop."""
        if (self._reading.answered or self._reading.closed) and not self._lingering:
            self._lingering = True
            self._after(LINGER_S, self.hang_up)
            return
        if not self._answering:
            self._call.status = HUNG_UP_STATUS
        self._record(HUNG_UP)
        self._finish()

    def pace(self) -> None:
        """Read no faster than the client does."""
        if self._upstream and not (transport := self._upstream.transport).is_closing():
            (transport.pause_reading if self._client.congested else transport.resume_reading)()

    def _send(self, upstream: Upstream | None) -> None:
        if upstream is None:
            self._connecting = asyncio.get_running_loop().create_task(self._connect())
            return
        request, target, values = self._request, self._forwarder.pool.target, self._head.values
        body = self._asking or request.body
        parts = [request.method, b" ", self._path, self._query, b" HTTP/1.1\r\n", self._forwarder.host_line]
        parts += self._head.lines
        if target.authorization and b"authorization" not in values:
            parts.append(b"Authorization: %b\r\n" % target.authorization)
        if body or b"content-length" in values or b"transfer-encoding" in values:
            parts.append(b"Content-Length: %d\r\n" % len(body))
        self._upstream = upstream
        upstream.send(self, b"".join([*parts, b"\r\n", body]))
        if self._client.congested:
            self.pace()

    async def _connect(self) -> None:
        try:
            upstream = await self._forwarder.pool.connect()
        except TimeoutError:
            self.fail("upstream timed out", 504, "no connection")
        except ssl.SSLError as error:
            self.fail("TLS failure", detail=getattr(error, "verify_message", None) or error.reason or "")
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            self.fail("upstream unreachable", detail=cause or "")
        else:
            self._connecting = None
            if upstream.transport.is_closing():
                self.take_close(clean=False)
            else:
                self._send(upstream)

    def _identify(self) -> None:
        call, values, body = self._call, self._head.values, self._request.body
        if call.api == "other":
            return
        if self._forwarder.nemo_keys:
            call.nemo_key = nemo_key_of(body)
        if name := values.get(b"x-paceline-sample") or values.get(b"idempotency-key"):
            call.sample = digest(name.strip())
        if (attempt := values.get(b"x-stainless-retry-count", b"").strip()).isdigit() and len(attempt) < 10:
            call.attempt = int(attempt)

    def _write(self, piece: bytes, last: bool) -> None:
        if self._chunked:
            piece = (b"%x\r\n%b\r\n" % (len(piece), piece) if piece else b"") + (b"0\r\n\r\n" if last else b"")
        if not self._answering:
            self._answering, piece = True, self._unsent + piece
        self._client.write(piece)

    def _record(self, fault: str | None) -> None:
        if self._recorded:
            return
        self._recorded = True
        call, reading = self._call, self._reading
        call.end_ns = call.start_ns + time.perf_counter_ns() - self._began_ns
        if reading.first_token_ns:
            call.ttft_ns = reading.first_token_ns - self._began_ns
        call.error = call.error or fault or (None if call.status == 200 else f"HTTP {call.status}")
        call.undelivered = not (call.error or self._lingering) and self._client.transport.is_closing()
        reading.complete(whole=call.error is None)
        if call.api == "custom":
            if max(call.input_tokens, call.output_tokens, call.stated_total_tokens) >= 0:
                self._forwarder.model_paths.add(self._path)
            elif self._path not in self._forwarder.model_paths:
                call.api = "other"
        self._forwarder.record(call)

    def _finish(self) -> None:
        self._over = True
        self._forwarder.open_calls.discard(self)
        if self._timer:
            self._timer.cancel()
        if self._connecting:
            self._connecting.cancel()
        self._let_go()

    def _let_go(self) -> None:
        if upstream := self._upstream:
            self._upstream = upstream.exchange = None
            if upstream.reusable and not self._bodiless and not upstream.transport.is_closing():
                if self._client.congested:
                    upstream.transport.resume_reading()
                self._forwarder.pool.keep(upstream)
            else:
                upstream.transport.abort()

    def _watch_silence(self, limit_s: float) -> None:
        silent_s = 0 if self._client.congested else (time.perf_counter_ns() - self._heard_ns) / 1e9
        if silent_s >= limit_s:
            self.fail("upstream timed out", 504, f"silent for {limit_s:g} s")
        else:
            self._after(limit_s - silent_s, lambda: self._watch_silence(limit_s))

    def _after(self, delay_s: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay_s + 0.001, action)


def _encoding(values: dict[bytes, bytes]) -> bytes:
    return values.get(b"content-encoding", b"").strip().lower().removeprefix(b"identity")


def _names_the_option(headers: Headers, body: bytes) -> bool:
    if unpack := unpacker(_encoding(reply_head(headers).values)):
        with suppress(Exception):  # each library has an error of its own
            body = unpack(body)
    return b"stream_options" in body or b"include_usage" in body

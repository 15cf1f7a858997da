"""Reads the body of one 200 reply as it passes: plain or streamed, compressed or not."""

import sys
import zlib
from collections.abc import Callable

from paceline.proxy.events import Event, decoded
from paceline.proxy.reading import Reading
from paceline.proxy.streams import MAX_EVENT_BYTES, EventStream

UNREADABLE = "unreadable reply"
ENDED_EARLY = "stream ended early"
_PACKED_BYTES = 4096
"""Unpacked at a time, so that little is unpacked beyond the limit."""
_WITH_CLOSING_EVENT = {"chat", "completions", "responses", "messages", "ollama"}


class Garbled(Exception):
    """Compressed data that does not unpack, in a reply that is being passed on unpacked."""


def unpacker(encoding: bytes) -> Callable[[bytes], bytes] | None:
    """An incremental decoder for a `Content-Encoding`, if it is a known one."""
    if encoding in (b"gzip", b"x-gzip", b"deflate"):
        return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress
    if encoding == b"br":
        import brotli

        process: Callable[[bytes], bytes] = brotli.Decompressor().process
        return process
    if encoding == b"zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        return zstd.ZstdDecompressor().decompress
    return None


class Reply:
    def __init__(self, reading: Reading, encoding: bytes, streamed: bool | None, hide_usage: bool) -> None:
        """With `streamed` None, the first bytes say whether it is server-sent events."""
        self.reading = reading
        self._unpack = unpacker(encoding) if encoding else None
        self._readable = not encoding or self._unpack is not None
        self._hide_usage, self._unsure = hide_usage and self._readable, streamed is None
        self.stream = EventStream(reading, self._hide_usage) if streamed else None
        self._pieces: list[bytes] = []
        self._size = 0

    @property
    def rewritten(self) -> bool:
        """Whether `feed` returns plain bytes, less the usage event, in place of those that came."""
        return self.stream is not None and self.stream.hiding

    def feed(self, piece: bytes) -> bytes:
        if not self._readable:
            return piece
        if self._unpack and len(piece) > _PACKED_BYTES:
            starts = range(0, len(piece), _PACKED_BYTES)
            return b"".join([self.feed(piece[start : start + _PACKED_BYTES]) for start in starts])
        if self._unsure and (first := piece.lstrip()[:1]):
            self._unsure = False
            if first in b"deir:":  # data, event, id, retry or a comment
                self.stream = EventStream(self.reading, self._hide_usage)
        plain = piece
        if self._unpack:
            try:
                plain = self._unpack(piece)
            except Exception as error:  # each library has an error of its own
                self._readable = False
                if self.rewritten:
                    raise Garbled from error
                return piece
        if self.stream:
            shown = self.stream.feed(plain)
            return shown if self.stream.hiding else piece
        self._size += len(plain)
        self._pieces.append(plain)
        if self._size > MAX_EVENT_BYTES:
            self._readable, self._pieces = False, []
        return piece

    def end(self) -> bytes:
        """Read what is left, and return what was held back."""
        if self.stream:
            return self.stream.end()
        text, self._pieces = b"".join(self._pieces), []
        events = decoded(text)
        if events is None and b"\n" in text:  # a stream under another content type
            self.stream = EventStream(self.reading, hiding=False)
            self.stream.feed(text)
            self.stream.end()
        for event in [events] if isinstance(events, Event) else events or ():
            self.reading.take(event)
        self.reading.first_token_ns = 0
        return b""

    def fault(self) -> str | None:
        """What is wrong with a body that has reached its end."""
        reading = self.reading
        if not reading.events:
            return UNREADABLE
        if self.stream and reading.call.api in _WITH_CLOSING_EVENT and not reading.whole:
            return ENDED_EARLY
        return None

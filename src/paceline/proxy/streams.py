"""Finds the events in a stream's bytes (server-sent events or JSON lines), however they were split."""

from paceline.proxy.events import Event, decoded, only_more_text
from paceline.proxy.reading import Reading

MAX_EVENT_BYTES = 256 << 20
MAX_EVENT_LINES = 10_000
_EDGE_BYTES = 1024
_LINE_ENDS = (b"\n", b"\r")


class EventStream:
    """With `hiding`, usage-only events are left out of what `feed` returns; all else is returned as it came."""

    def __init__(self, reading: Reading, hiding: bool) -> None:
        self._reading = reading
        self.hiding = hiding
        self._openai = reading.call.api in ("chat", "completions")
        self._unfinished: list[bytes] = []
        self._unfinished_bytes = 0
        self._data: list[bytes] = []
        """The `data:` lines of an event that did not parse one by one."""
        self._held: list[bytes] = []
        """Lines of an event that may yet be hidden."""
        self._dropping = False
        """From a hidden event's data to its blank line."""
        self._after_cr = False
        self._dropped_last = False

    def feed(self, piece: bytes) -> bytes:
        """Read more bytes, and return those that can go to the client now."""
        if len(piece) > 3 * _EDGE_BYTES:
            # Only its edges are likely to hold the first token, the end, or part of an event.
            start, stop = piece.find(b"\n\n", _EDGE_BYTES) + 2, piece.rfind(b"\n\n", 0, -_EDGE_BYTES) + 2
            if 2 <= start < stop:
                return b"".join(map(self._feed, (piece[:start], piece[start:stop], piece[stop:])))
        return self._feed(piece)

    def _feed(self, piece: bytes) -> bytes:
        if not piece or self._reading.closed:
            return self._release(piece)
        between_events = not (self._unfinished or self._data or self._held or self._dropping or self._after_cr)
        if between_events and self._openai and self._reading.under_way and only_more_text(piece):
            return piece
        out: list[bytes] = []
        text = piece
        if self._after_cr and text.startswith(b"\n"):  # the rest of a CRLF
            text = text[1:]
            if self.hiding and not self._dropped_last:
                (self._held or out).append(b"\n")
        self._after_cr = piece.endswith(b"\r")
        lines = text.splitlines(keepends=True)
        rest = lines.pop() if lines and not text.endswith(_LINE_ENDS) else b""
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished, self._unfinished_bytes = [], 0
        for line in lines:
            self._line(line, out)
        if rest:
            self._unfinished.append(rest)
            self._unfinished_bytes += len(rest)
        if self._reading.closed or self._unfinished_bytes > MAX_EVENT_BYTES:
            out.append(self._release(b""))
        return b"".join(out) if self.hiding else piece

    def end(self) -> bytes:
        """Read a last event that lacks its line ends, and return what was held back."""
        out: list[bytes] = []
        if self._unfinished:
            self._line(b"".join(self._unfinished), out)
            self._unfinished = []
        self._line(b"", out)
        return b"".join(out) if self.hiding else b""

    def _release(self, piece: bytes) -> bytes:
        if not self._reading.closed and not piece and self._unfinished_bytes <= MAX_EVENT_BYTES:
            return b""
        waiting = [*self._held, *self._unfinished] if self.hiding else []
        self._held, self._unfinished, self._unfinished_bytes = [], [], 0
        return b"".join([*waiting, piece])

    def _line(self, line: bytes, out: list[bytes]) -> None:
        blank = line in (b"\n", b"\r\n", b"\r", b"")
        hide: bool | None = False  # None: too early to say
        if self._reading.closed:
            pass
        elif blank:
            if self._data:
                hide = bool(self._read(b"".join(self._data)))
                self._data = []
            hide, self._dropping = hide or self._dropping, False
        elif line.startswith(b"data:"):
            hide = self._data_line(line[5:])
            self._dropping = bool(hide)
        elif line.startswith(b"{"):
            self._read(line)
        elif line.startswith((b"event:", b"id:")):
            if line.startswith(b"event:") and line[6:].strip() == b"error":
                self._reading.fail()
            hide = self._dropping or None
        elif self._held:
            hide = None
        self._dropped_last = bool(hide)
        if hide is None and len(self._held) < MAX_EVENT_LINES:
            self._held.append(line)
            return
        if not hide:
            out += self._held
            out.append(line)
        if self._held:
            self._held = []

    def _data_line(self, data: bytes) -> bool | None:
        """An event is nearly always one line, and some clients act on it without waiting for the blank one."""
        if len(data) < 12 and data.strip() == b"[DONE]":
            self._reading.closed = True
            return False
        if not self._data and (usage_only := self._read(data)) is not None:
            return usage_only
        if len(self._data) < MAX_EVENT_LINES:
            self._data.append(data)
        return None

    def _read(self, data: bytes) -> bool | None:
        event = decoded(data)
        return self._reading.take(event) if isinstance(event, Event) else None

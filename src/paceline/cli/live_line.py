"""The proxy's line on standard error: redrawn on a terminal, and with `--expect` printed now and then in a log."""

import os
import sys
import time
from collections import deque
from contextlib import suppress

from paceline.cli.output import remark
from paceline.jobs.traffic.proxy import Proxy
from paceline.render.progress import progress_line

RATE_AFTER_S = 3
RATE_WINDOW_S = 300
REDRAW_S = 0.5
LOG_INTERVAL_S = 30
_SAVE, _RESTORE, _ERASE = "\x1b7", "\x1b8", "\r\x1b[K"


class LiveLine:
    """A closed or full standard error must not stop the forwarding, so its errors are ignored."""

    def __init__(self, expected: int | None, quiet: bool, shared: bool) -> None:
        """If the terminal is `shared` with a command, the line gets the bottom row, and all else scrolls above it."""
        self._expected, self._shared = expected, shared
        self._drawn = not quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._logged = not quiet and not self._drawn and expected is not None
        self._history: deque[tuple[float, int]] = deque()
        self._due = time.monotonic() + (0 if self._drawn else RATE_AFTER_S * 2)
        self._row = 0

    def show(self, proxy: Proxy) -> None:
        if (progress := proxy.progress) is None:
            return
        if proxy.idle:
            self._history.clear()  # the wait for the first call is no part of the pace
        now = time.monotonic()
        pace = self._pace(now, progress.samples)
        if now >= self._due and (self._drawn or self._logged):
            self._due = now + (REDRAW_S if self._drawn else LOG_INTERVAL_S)
            with suppress(OSError):
                (self._draw if self._drawn else remark)(progress_line(progress, proxy.open_calls, self._expected, pace))

    def tell(self, message: str) -> None:
        with suppress(OSError):
            if self._drawn and not self._shared:
                _write(_ERASE)
            remark(message)

    def close(self) -> None:
        with suppress(OSError):
            if self._row:
                _write(f"{_SAVE}\x1b[r\x1b[{self._row}H{_ERASE}{_RESTORE}")
            elif self._drawn and not self._shared:
                _write(_ERASE)

    def _pace(self, now: float, samples: int) -> float | None:
        history = self._history
        if not history or history[-1][1] != samples:
            history.append((now, samples))
        while len(history) > 10 and history[1][0] < now - RATE_WINDOW_S:
            history.popleft()
        seconds, gained = now - history[0][0], samples - history[0][1]
        return gained / seconds if gained > 0 and seconds >= RATE_AFTER_S else None

    def _draw(self, text: str) -> None:
        columns, rows = os.get_terminal_size(sys.stderr.fileno())
        text, rows = _ERASE + text[: (columns or 100) - 1], rows or 24
        if self._shared and rows != self._row:
            self._row = rows
            _write(f"\x1bD\x1b[A{_SAVE}\x1b[1;{rows - 1}r{_RESTORE}")  # make room, then scroll only above it
        _write(f"{_SAVE}\x1b[{rows}H{text}{_RESTORE}" if self._shared else text)


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)

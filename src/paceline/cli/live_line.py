"""The proxy's line on standard error: redrawn on a terminal, and with `--expect` printed now and then in a log."""

import os
import sys
import time
from collections import deque
from contextlib import suppress

from paceline.calls import Progress
from paceline.cli.output import remark
from paceline.render.progress import progress_line

RATE_WINDOW_S = 300
REDRAW_S = 0.5
LOG_INTERVAL_S = 30


class LiveLine:
    """A closed or full standard error must not stop the forwarding, so its errors are ignored."""

    def __init__(self, expected: int | None, quiet: bool) -> None:
        self._expected = expected
        self._drawn = not quiet and sys.stderr.isatty()
        self._logged = not quiet and not self._drawn and expected is not None
        self._history: deque[tuple[float, int]] = deque()
        self._due = time.monotonic() + (0 if self._drawn else LOG_INTERVAL_S / 6)

    def show(self, progress: Progress | None, open_calls: int) -> None:
        if progress is None:
            return
        now, history = time.monotonic(), self._history
        if len(history) == 1 and history[0][1] == progress.samples and not open_calls:
            history.clear()  # the wait for the first call is no part of the pace
        if not history or history[-1][1] != progress.samples:
            history.append((now, progress.samples))
        while len(history) > 10 and history[1][0] < now - RATE_WINDOW_S:
            history.popleft()
        if now < self._due or not (self._drawn or self._logged):
            return
        self._due = now + (REDRAW_S if self._drawn else LOG_INTERVAL_S)
        gained = progress.samples - history[0][1]
        text = progress_line(
            progress, open_calls, self._expected, gained / (now - history[0][0]) if gained > 0 else None
        )
        with suppress(OSError):
            if self._drawn:
                self._draw(text[: (os.get_terminal_size(sys.stderr.fileno()).columns or 100) - 1])
            else:
                remark(text)

    def tell(self, message: str) -> None:
        self.clear()
        with suppress(OSError):
            remark(message)

    def clear(self) -> None:
        if self._drawn:
            with suppress(OSError):
                self._draw("")

    def _draw(self, text: str) -> None:
        print(f"\r\x1b[K{text}\r", end="", file=sys.stderr, flush=True)

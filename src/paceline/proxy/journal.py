"""Appends one process's calls to its own segment of the journal."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import json

from paceline.facts.calls import JOURNAL_FOLDER, JOURNAL_VERSION, Call, Ended, Rule, Started
from paceline.records import NS_PER_S
from paceline.sources.traffic.journal import last_times_ns

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
_encode = json.Encoder().encode
COMPLAINT_INTERVAL_S = 60
MOST_SKEW_NS = 86_400 * NS_PER_S


class Segment:
    """A line is the kernel's when `write` returns, so it outlives a kill. `sync` makes it outlive the machine."""

    def __init__(self, state: Path, host: str, rule: Rule, complain: Callable[[str], None]) -> None:
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(6).hex()}"
        self.path = state / JOURNAL_FOLDER / f"{name}.jsonl"
        self.calls = 0
        self.lost = 0
        self._complain = complain
        self._complained_at: float | None = None
        self._skew_ns = _skew_ns(state, complain)
        started = Started(name, self.now_ns(), host, rule)
        self._header = _encode({"paceline_journal": JOURNAL_VERSION, "started": started})
        self._owed = b""
        """What must come before the next line, after a failed write."""
        self._synced = -1
        self._descriptor = self._open()
        if not self._append(self._header):
            self._owed = b"\n" + self._header + b"\n"

    def now_ns(self) -> int:
        return time.time_ns() + self._skew_ns

    def write(self, call: Call) -> None:
        call.n = self.calls
        self.calls += 1
        if not self._append(_encode(call)):
            self.lost += 1

    def sync(self) -> None:
        """Called from another thread, since it waits for the disk."""
        try:
            if not self.path.exists():
                self._failed("the file was removed")
                fresh = self._open()
                os.write(fresh, self._header + b"\n")
                os.dup2(fresh, self._descriptor, inheritable=False)
                os.close(fresh)
            if self._synced != self.calls:
                self._synced = self.calls
                os.fsync(self._descriptor)
        except OSError as error:
            self._failed(error.strerror)

    def close(self, finished: bool) -> None:
        self.sync()
        self._append(_encode({"ended": Ended(self.now_ns(), self.calls, finished)}))
        with suppress(OSError):
            os.fsync(self._descriptor)
            os.close(self._descriptor)

    def _open(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(self.path, _APPEND, 0o666)

    def _append(self, line: bytes) -> bool:
        text = self._owed + line + b"\n"
        try:
            while text:
                text = text[os.write(self._descriptor, text) :]
        except OSError as error:
            self._owed = self._owed or b"\n"
            self._failed(error.strerror)
            return False
        self._owed = b""
        return True

    def _failed(self, cause: str | None) -> None:
        now = time.monotonic()
        if self._complained_at is None or now - self._complained_at >= COMPLAINT_INTERVAL_S:
            self._complained_at = now
            with suppress(OSError):  # a full disk usually still takes an empty file
                self.path.with_suffix(".incomplete").touch()
            self._complain(
                f"ERROR: cannot write the journal {self.path} ({cause}). "
                "Calls are still forwarded, but the figures will be INCOMPLETE."
            )


def _skew_ns(state: Path, complain: Callable[[str], None]) -> int:
    """On a node whose clock is behind, a requeued job would seem to overlap the killed one, and have no retries."""
    times, now = last_times_ns(state), time.time_ns()
    skew = max([0, *(then - now for then in times if then - now < MOST_SKEW_NS)])
    if skew >= NS_PER_S:
        complain(f"this clock is at least {skew // NS_PER_S:,} s behind the journal's; times go on from the journal's")
    return skew

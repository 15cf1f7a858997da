"""Runs the proxy's COMMAND and passes signals on to it; with no command, waits for a signal."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from paceline.problems import Refused

TICK_S = 0.1
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_ALSO_PASSED_ON = ("SIGQUIT", "SIGUSR1", "SIGUSR2")
_WITNESS = "import signal; signal.signal(signal.SIGQUIT, signal.default_int_handler); input()"
WITNESS_WAIT_S = 0.5


class Supervisor:
    """While entered, no signal that it handles interrupts anything."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = list(command)
        if command:
            if not (program := shutil.which(command[0])):
                raise Refused(f"{command[0]}: no such command")
            self._program = program
        self._child: subprocess.Popen[bytes] | None = None
        self._witness: subprocess.Popen[bytes] | None = None
        """A terminal signals the whole process group, and so ends this idle process. `kill` leaves it alone."""
        self._before: dict[int, Any] = {}
        self.signalled = 0
        """A command that exits 0 after being told to stop has not finished its work."""

    def __enter__(self) -> Self:
        for name in _STOPPING + (_ALSO_PASSED_ON if self._command else ()):
            number = getattr(signal, name, None)
            if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # nohup
                self._before[number] = signal.signal(number, self._take)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if self._witness:
            self._witness.kill()
            self._witness.communicate()

    def run(self, variables: Mapping[str, str], keep_stdout: bool, tick: Callable[[], None]) -> int:
        """The exit code as a shell gives it. With `keep_stdout`, the command prints to standard error."""
        if not self._command:
            while not self.signalled:
                tick()
                time.sleep(TICK_S)
            return 0
        if self.signalled:
            return 128 + self.signalled
        self._post_witness()
        output = 2 if keep_stdout else None
        self._child = subprocess.Popen(
            self._command, executable=self._program, env={**os.environ, **variables}, stdout=output
        )
        if self.signalled:
            self._take(self.signalled)
        while True:
            tick()
            with suppress(subprocess.TimeoutExpired):
                code = self._child.wait(TICK_S)
                return 128 - code if code < 0 else code

    def _take(self, number: int, _: object = None) -> None:
        self.signalled = number
        if self._child and not self._typed_at(self._child, number):
            self._child.send_signal(number)

    def _typed_at(self, child: subprocess.Popen[bytes], number: int) -> bool:
        """The terminal has then signalled the command too, and a second Ctrl-C would cut its clean-up short."""
        if sys.platform == "win32":
            return number != signal.SIGTERM
        if self._witness and number in (signal.SIGINT, signal.SIGQUIT):
            with suppress(subprocess.TimeoutExpired, ProcessLookupError):
                self._witness.wait(WITNESS_WAIT_S)
                self._post_witness()
                return os.getpgid(child.pid) == os.getpgrp()  # `timeout`, for one, leaves the group
        return False

    def _post_witness(self) -> None:
        if self._witness:
            self._witness.communicate()
        if sys.platform != "win32" and any(map(os.isatty, (0, 1, 2))):
            quiet = subprocess.DEVNULL
            words = [sys.executable, "-I", "-S", "-c", _WITNESS]
            self._witness = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)

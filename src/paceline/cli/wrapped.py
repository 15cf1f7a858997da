"""Runs the status-line command that was there before ours."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

TIMEOUT_S = 3.0
"""Less than the five seconds after which Claude Code cancels a status line to start the next."""
_GROUP = None if sys.platform == "win32" else 0
"""A process group of its own, so that all of a pipeline can be stopped."""


@contextmanager
def started(command: str) -> Iterator[Callable[[bytes], bytes]]:
    """Gives a function that feeds the command and returns what it printed. It does not outlive us."""
    try:
        child = subprocess.Popen(
            [*_shell(), command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=_GROUP
        )
    except OSError:
        yield lambda _: b"(wrapped command could not start)"
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield partial(_output, child)
    finally:
        if child.poll() is None:
            _kill(child)
        if child.stdout and sys.platform != "win32":  # there, a reading thread may still hold it
            child.stdout.close()
        signal.signal(signal.SIGTERM, previous)


def _output(child: "subprocess.Popen[bytes]", payload: bytes) -> bytes:
    try:
        printed = child.communicate(payload, TIMEOUT_S)[0]
    except subprocess.TimeoutExpired as late:
        return late.output or b"(wrapped command timed out)"
    return printed if printed.strip() or not child.returncode else b"(wrapped command exited %d)" % child.returncode


def _shell() -> list[str]:
    """As Claude Code chooses it: on Windows Git Bash, else PowerShell."""
    if sys.platform != "win32":
        return ["/bin/sh", "-c"]
    git = shutil.which("git")
    choices = [os.environ.get("CLAUDE_CODE_GIT_BASH_PATH"), git and str(Path(git).parent.parent / "bin/bash.exe")]
    bash = next((path for path in choices if path and os.path.isfile(path)), None)
    return [bash, "-c"] if bash else ["powershell", "-NoProfile", "-Command"]


def _kill(child: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()

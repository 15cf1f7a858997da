"""Keeps the metrics file fresh from a process of its own, so that no figure ever delays a call."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import json

from paceline.facts.calls import Progress, Rule
from paceline.problems import Refused

INTERVAL_S = 0.5
MOST_BUSY = 0.1
"""The share of a core that refreshing may take; a large journal is refreshed less often."""


class Refresher:
    """The process ends when its input does, so it does not outlive a proxy that is killed."""

    def __init__(self, state: Path, metrics_file: Path, rule: Rule, hear: Callable[[Progress | str], None]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, state, metrics_file, json.encode(rule).decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._stopping = False
        self._listener = threading.Thread(target=self._listen, args=[hear], daemon=True)
        self._listener.start()

    def stop(self) -> None:
        self._stopping = True
        with suppress(OSError):
            if self._process.stdin:
                with self._process.stdin as feed:
                    feed.write(b"\n")  # a forked child of ours may hold the pipe open
        self._listener.join()
        self._process.wait()

    def _listen(self, hear: Callable[[Progress | str], None]) -> None:
        if self._process.stdout:
            with self._process.stdout as lines:
                for line in lines:
                    if line.startswith((b'{"calls"', b'"')):
                        hear(json.decode(line, type=Progress | str))
        if not self._stopping:
            hear("the refreshing process ended; the metrics file will be written when the proxy stops")


def _refresh(state: Path, metrics_file: Path, rule: Rule, writing: threading.Lock) -> None:
    from paceline.jobs.traffic.live_figures import LiveFigures

    figures, problem = LiveFigures(state, metrics_file, rule), None
    while True:
        news: Progress | str | None = None
        began = time.process_time()
        try:
            if figures.catch_up() or problem:
                figures.traffic()
                with writing:
                    news, problem = figures.write(), None
        except (OSError, Refused) as error:
            news, problem = None if problem else f"cannot refresh {metrics_file}: {ascii(str(error))[1:-1]}", error
        if news:
            os.write(sys.stdout.fileno(), json.encode(news) + b"\n")
        time.sleep(max(INTERVAL_S, (time.process_time() - began) / MOST_BUSY))


def _main() -> None:
    # A scheduler signals every process of a job, and the job may go on for a while.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    writing = threading.Lock()

    def end_with_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        with writing:
            os._exit(0)

    threading.Thread(target=end_with_input, daemon=True).start()
    _refresh(Path(sys.argv[1]), Path(sys.argv[2]), json.decode(sys.argv[3], type=Rule), writing)


if __name__ == "__main__":
    _main()

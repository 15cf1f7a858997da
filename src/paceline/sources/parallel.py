"""Maps a reader over pieces of input: in this process, across cores, or on a given executor."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from paceline.allocator import reuse_large_blocks
from paceline.problems import Refused

if TYPE_CHECKING:
    from concurrent.futures import Executor

Piece = TypeVar("Piece")
Result = TypeVar("Result")

FORK_BYTES = 16 << 20
"""The input that repays one forked worker; a freshly started one needs `START_BYTES`."""
START_BYTES = 96 << 20
MAX_WORKERS = 16

_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)
_meanwhile: ContextVar[Callable[[], None]] = ContextVar("meanwhile", default=lambda: None)
_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


@contextmanager
def reading_on(executor: Executor | None) -> Iterator[None]:
    """Send the readers' work to `executor`, whose workers must see the same files."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)


@contextmanager
def while_workers_read(chore: Callable[[], None]) -> Iterator[None]:
    """Run `chore` each time that this process would only wait for its workers, which may be never."""
    token = _meanwhile.set(chore)
    try:
        yield
    finally:
        _meanwhile.reset(token)


def map_pieces(read: Callable[[Piece], Result], pieces: Sequence[Piece], total_bytes: int) -> Iterator[Result]:
    """Yield `read(piece)` in order.

    `read` must pickle and must have no side effect: a cluster runs it again if a worker dies.
    Each piece is one message, so gather small files into pieces of some megabytes.
    """
    reuse_large_blocks()
    if (given := _executor.get()) is not None:
        yield from given.map(read, pieces)
        return
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    workers = min(_cores(), MAX_WORKERS, len(pieces), total_bytes // (FORK_BYTES if can_fork else START_BYTES))
    if workers < 2 or _in_worker.get() or (pool := _pool(workers, can_fork)) is None:
        yield from map(read, pieces)
        return
    from concurrent.futures import BrokenExecutor

    try:
        results = pool.map(read, pieces)
        _meanwhile.get()()
        yield from results
    except BrokenExecutor:
        raise Refused("a reading process was killed, probably for want of memory") from None
    finally:
        pool.shutdown()


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _pool(workers: int, can_fork: bool) -> Executor | None:
    import multiprocessing

    if multiprocessing.current_process().daemon:  # which may have no children
        return None
    if can_fork:
        from concurrent.futures import ProcessPoolExecutor

        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    # Unlike `spawn`, loky does not run the user's script again in each worker.
    import loky

    pool: Executor = loky.ProcessPoolExecutor(workers, initializer=_start_worker)
    return pool


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    import time

    _in_worker.set(True)
    gc.disable()  # readers make no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def follow() -> None:
        while os.getppid() == parent != 1:
            time.sleep(0.5)
        os._exit(1)

    if parent != 1:  # in a container the parent itself can be process 1
        threading.Thread(target=follow, daemon=True).start()

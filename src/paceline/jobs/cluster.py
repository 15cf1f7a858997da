"""Runs the readers on a Dask cluster whose workers see the same files."""

import json
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paceline import __version__
from paceline.extras import import_extra
from paceline.problems import Refused
from paceline.sources.parallel import reading_on

CONNECT_S = 3
NO_WORKERS_S = 30
"""How long a cluster may be without a worker: long enough for Dask to restart one."""


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within this block, files are read by the Dask cluster at `address`, or in that scheduler file."""
    distributed = import_extra("distributed", "cluster", "--scheduler")
    try:
        if address.endswith(".json"):
            # Given the file itself, Dask would wait for it for ever.
            address = json.loads(Path(address).read_bytes())["address"]
        client = distributed.Client(address or "no address", timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Refused(f"{address}: cannot reach a Dask scheduler there ({error})") from None
    with client, reading_on(_ClusterExecutor(client, address, distributed.KilledWorker)):
        yield


class _ClusterExecutor(Executor):
    """Unlike Dask's own executor, it gives up on a cluster that has no workers."""

    def __init__(self, client: Any, address: str, killed: type[Exception]) -> None:
        self._client = client
        self._address = address
        self._killed = killed

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:
        # As bytes, because Dask looks inside lists and tuples for tasks of its own.
        calls = [pickle.dumps((fn, arguments)) for arguments in zip(*iterables, strict=False)]
        executor = self._client.get_executor(pure=False)
        futures = [executor.submit(_call, call, __version__) for call in calls][::-1]
        while futures:
            yield pickle.loads(self._result(futures.pop()))

    def _result(self, future: Future[bytes]) -> bytes:
        staffed_at = time.monotonic()
        try:
            while time.monotonic() - staffed_at < NO_WORKERS_S:
                try:
                    return future.result(timeout=1)
                except TimeoutError:
                    if self._client.status != "running":
                        raise CancelledError from None
                    if self._client.nthreads():
                        staffed_at = time.monotonic()
        except (CancelledError, ConnectionError):
            raise Refused(f"{self._address}: the Dask scheduler went away") from None
        except self._killed:
            raise Refused(
                f"{self._address}: workers keep dying; check their memory and that they have paceline"
            ) from None
        except FileNotFoundError as error:
            raise Refused(f"{error.filename}: not found by a worker; the cluster must share this file system") from None
        raise Refused(f"{self._address}: the cluster has had no worker for {NO_WORKERS_S} s")


def _call(call: bytes, version: str) -> bytes:
    if version != __version__:
        raise Refused(f"a worker has paceline {__version__}, and this is {version}")
    function, arguments = pickle.loads(call)
    return pickle.dumps(function(*arguments))

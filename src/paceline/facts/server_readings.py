"""What a server said of itself during a benchmark: its metrics and the capacity in its logs."""

from typing import Literal

from msgspec import Struct

Engine = Literal["vllm", "sglang"]


class Stats(Struct, gc=False):
    """NaN stands for a value that is no finite number."""

    total: float | None = None
    sum: float | None = None
    max: float | None = None
    avg: float | None = None


class Series(Struct, gc=False):
    """One labelled series of one metric, over the profiling phase."""

    endpoint: str
    labels: dict[str, str]
    stats: Stats


ServerMetrics = dict[str, list[Series]]
"""By metric name, in the order of the export."""


class Pool(Struct, frozen=True):
    """A log line that gives the size of a GPU's KV cache."""

    engine: Engine
    tokens: int
    rank: str | None
    """The data-parallel rank that owns the pool, where the line is tagged with one."""
    line: str
    has_pid: bool


class ServerLog(Struct):
    is_worker: bool
    """One worker's own log, and not `server.log`, which may repeat the workers' lines."""
    pools: list[Pool]
    dp_size: int | None

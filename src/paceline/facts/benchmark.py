"""One run of a load generator: its requests, and what is known of how it was made."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from paceline.tables import UNKNOWN, Ints, Mask, RequestTable

Definitions = Literal["agentx", "corrected"]
"""Where AgentX defines a figure doubtfully: as it does, to compare with published results, or mended."""


class Benchmark(Struct, kw_only=True, eq=False):
    name: str
    """Short, and unique among those that were read together."""
    path: Path
    format: str
    requests: RequestTable
    """Each once and in the file's order, with warm-up and failures. No rows for a compact result.

    A source may add the columns `cancelled` (0 or 1), `full_response_itl_s` and `prompt_tokens`.
    """
    model: str | None = None
    dataset: str | None = None
    concurrency: int | None = None
    gpus: int | None = None
    """Known only from a compact result."""
    compact: dict[str, Any] | None = None
    """The compact result that this is, or that lies beside these records and describes them."""
    repeat_of: str | None = None
    """The name that repeated runs of one configuration share."""
    sweep: str = ""
    """The folder or file, named likewise, that holds this run and its like at other loads."""
    submission_valid: bool | None = None
    theoretical_cache_hit_rate: float | None = None
    server_metrics: dict[str, Any] | None = None
    """Under the corrected definitions. Filled only by jobs that want it, since the export can be huge."""
    sampled: bool = False
    """Whether the file holds only some of the run's requests, so that they give no rate."""
    exported: bool = False
    """Whether `path` is an export, which keeps the run's name and has none of its other files beside it."""
    absent: dict[str, str] = {}
    """Figures that this format or file cannot support, each with the reason."""
    notes: list[str] = []


def measured(requests: RequestTable) -> Mask:
    """Not warm-up or cool-down."""
    return requests.labels("phase").among(None, "profiling")


def failed(requests: RequestTable) -> Mask:
    return ~requests.labels("error").among(None)


def profiled(requests: RequestTable) -> RequestTable:
    """The measured successes, on which every figure rests."""
    rows = measured(requests) & ~failed(requests)
    return requests if rows.all() else requests.take(rows)


def outcomes(run: Benchmark) -> tuple[int, int] | None:
    """How many measured requests succeeded and how many failed; `None` if a compact result does not say."""
    if run.format != "compact":
        counted, errors = measured(run.requests), failed(run.requests)
        return int((counted & ~errors).sum()), int((counted & errors).sum())
    match (run.compact or {}).get("request_accounting"):  # its `records_error_dropped` includes failed warm-up
        case {"records_total": int(total), "records_warmup_dropped": int(early), "records_profiled": int(kept)}:
            return (kept, total - early - kept) if kept <= total - early else None
    return None


def prompt_tokens(requests: RequestTable) -> Ints:
    """The whole prompt, cached or not: a load generator's input length."""
    if "prompt_tokens" in requests.columns:
        return requests.ints("prompt_tokens")
    fresh = requests.ints("input_tokens")
    kinds = [kind for kind in ("cache_read_tokens", "cache_write_tokens") if kind in requests.columns]
    if not kinds:
        return fresh
    return np.where(fresh < 0, UNKNOWN, fresh + sum(np.maximum(requests.ints(kind), 0) for kind in kinds))

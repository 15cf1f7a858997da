"""What AIPerf writes beside its records. It is known by name, so that it is neither read as requests nor blamed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from paceline.sources.compression import plain_name

_MARKS = {
    "_aiperf.json": rb'"(?:aiperf_version|request_count|request_latency|input_config)"',
    "_raw.jsonl": rb'"start_perf_ns"',
    r"(?:gpu_telemetry|server_metrics|network_latency)(?:_export)?\.jsonl": rb'"timestamp_ns"',
    r"accuracy(?:_export)?\.jsonl": rb'"(?:session_num|x_request_id)"',
}
_DERIVED_FOLDERS = {"phases", "aggregate"}


def recognises(path: Path, head: bytes) -> bool:
    name = plain_name(path.name)
    return any(re.search(f"{ending}$", name) and re.search(mark, head) for ending, mark in _MARKS.items())


def without_records(others: Sequence[Path], records: Sequence[Path]) -> Iterator[Path]:
    """The summaries of runs that left no records."""
    folders = {path.parent for path in records}
    for path in others:
        is_summary = plain_name(path.name).endswith(".json") and _DERIVED_FOLDERS.isdisjoint(path.parts[-3:-1])
        if is_summary and path.parent not in folders:
            yield path

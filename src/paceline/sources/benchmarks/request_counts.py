"""The counts in AIPerf's summary that the error-rate check rests on. A doubtful one is refused, never dropped."""

import sys
from pathlib import Path

from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.aiperf_summary import COUNTS, read_summary


def read_request_counts(path: Path) -> tuple[float, float, bool]:
    """Failed and completed requests, warm-up aside, and whether successes were counted at all."""
    counts = read_summary(path, Skipped()).counts
    successes, errors, completed = (_count(path, name, counts.get(name)) for name in COUNTS)
    if successes is None:
        if not errors:
            raise Refused("request_count.avg is missing")
        return errors, errors, False  # AIPerf leaves the count of successes out when there is none
    return errors or 0.0, successes + (errors or 0.0) if completed is None else completed, True


def _count(path: Path, name: str, metric: object) -> float | None:
    if metric is None:
        return None
    if not isinstance(metric, dict):
        raise Refused(f"{path}: {name} is not an object")
    if (value := metric.get("avg")) is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= sys.float_info.max / 2:
        raise Refused(f"{path}: {name}.avg is not a finite number of 0 or more")
    return float(value)

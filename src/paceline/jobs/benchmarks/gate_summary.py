"""AgentX's error-rate check. It reads only AIPerf's summary, and so needs no NumPy."""

from pathlib import Path

from paceline.metrics.benchmarks.figure_limits import ERROR_RATE, Check, error_rate_check, failure
from paceline.problems import Refused
from paceline.sources.benchmarks.request_counts import read_request_counts


def summary_check(summary: Path, threshold: float, run: str | None) -> Check:
    try:
        errors, completed, has_successes = read_request_counts(summary)
    except Refused as refusal:
        return failure(ERROR_RATE, str(refusal), run)
    except OSError as error:
        return failure(ERROR_RATE, f"{summary}: {error.strerror}", run)
    check = error_rate_check(errors, completed, threshold, "aiperf", run)
    if check.passed and not has_successes:
        return failure(ERROR_RATE, f"every aiperf request failed: {errors:g}/{completed:g} = 100.000%", run)
    return check

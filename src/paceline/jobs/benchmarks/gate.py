"""Pass or fail a benchmark: on its error rate, as AgentX does, and on limits of the user's own."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from paceline.files import StrPath
from paceline.jobs.benchmarks.gate_summary import summary_check
from paceline.metrics.benchmarks.figure_limits import Side, Verdict, parse_limit
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.artifacts import ARTIFACTS, SUMMARY, is_summary, run_files

_SWEPT = re.compile(r"(?:concurrency|rate)_[0-9]")


def gate(
    path: StrPath,
    *,
    failed_request_threshold: float | None = None,
    at_most: str | Sequence[str] = (),
    at_least: str | Sequence[str] = (),
    baseline: StrPath | None = None,
    gpus: int | None = None,
) -> Verdict:
    """Check a result. The limits are written as for `--max` and `--min`: `"ttft.p90=2s"`, `"intvty.p90=-5%"`.

    Raises `Refused` only for bad arguments. A result that is missing or damaged is a failed check.
    """
    sides: dict[Side, str | Sequence[str]] = {"max": at_most, "min": at_least}
    limits = [
        parse_limit(side, text)
        for side, texts in sides.items()
        for listed in ([texts] if isinstance(texts, str) else texts)
        for text in re.split(r",(?!\s*[0-9])", listed)
    ]
    threshold = failed_request_threshold
    if threshold is None and not limits:
        raise Refused("nothing to check; give --failed-request-threshold, --max or --min")
    if threshold is not None and not 0 <= threshold <= 1:
        raise Refused("--failed-request-threshold must be from 0 to 1")
    changes = [limit for limit in limits if limit.form == "change"]
    if changes and baseline is None:
        raise Refused(f"the limit on {changes[0].figure} is a change, and needs --baseline")
    if baseline is not None and not changes:
        raise Refused("no limit refers to --baseline; write a change with its sign, as in --min intvty.p90=-5%")
    skipped, notes = Skipped(), list[str]()
    if threshold is not None and not limits and (summaries := _summaries(path)):
        checks = [summary_check(summaries[0], threshold, None)]
        if len(summaries) > 1:
            notes.append(f"{len(summaries)} runs lie in {path}; checked only {summaries[0].parent.name}")
    else:
        from paceline.jobs.benchmarks.gate_runs import check_runs

        checks = check_runs(path, threshold, limits, baseline, gpus, skipped, notes)
    return Verdict(all(check.passed for check in checks), checks, notes, skipped.counts, skipped.first_at)


def _summaries(path: StrPath) -> list[Path]:
    """As AgentX finds them. None for a sweep, which is not AgentX's, and must not pass on its first run alone."""
    try:
        found = [Path(path)] if is_summary(Path(path)) else run_files(Path(path), SUMMARY) if os.fspath(path) else []
    except OSError:
        return []  # reading it as runs will name the cause
    is_sweep = len(found) > 1 and all(_SWEPT.search(summary.parent.name) for summary in found)
    return [] if is_sweep and Path(path).resolve().name != ARTIFACTS else found

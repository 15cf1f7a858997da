"""AIPerf's summary, `profile_export_aiperf.json`, of every version."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.artifacts import file_in
from paceline.sources.benchmarks.values import number_in, value_at
from paceline.sources.decoding import read_document

COUNTS = ("request_count", "error_request_count", "completed_request_count")


class Summary(Struct, kw_only=True):
    counts: dict[str, Any] = {}
    """Those of `COUNTS` that are there and not null, unchecked: each should be `{"avg": number}`."""
    dataset: dict[str, Any] | None = None
    theoretical_cache_hit_rate: float | None = None
    submission_valid: bool | None = None
    invalid_reasons: list[str] = []
    model: str | None = None
    concurrency: int | None = None
    measured_phases: int = 1
    was_cancelled: bool = False

    @property
    def successes(self) -> float | None:
        return number_in((value_at(self.counts, dict, "request_count") or {}).get("avg"))


def read_summary(path: StrPath, skipped: Skipped) -> Summary:
    """Raises `Refused` for a file that is empty, torn or no object."""
    tree: Any = read_document(path, Any, skipped)
    if not isinstance(tree, dict):
        raise Refused(f"{path}: the summary is not a JSON object")
    # Before the first release, the metrics were nested.
    metrics = (value_at(tree, dict, "records") or {}) | tree
    phases = [phase for phase in value_at(tree, list, "input_config", "phases") or [] if not _is_warm_up(phase)]
    loads = {value_at(load, int, "concurrency") for load in phases or [value_at(tree, dict, "input_config", "loadgen")]}
    return Summary(
        counts={name: metrics[name] for name in COUNTS if metrics.get(name) is not None},
        dataset=value_at(tree, dict, "metadata", "dataset"),
        theoretical_cache_hit_rate=_hit_rate(metrics.get("theoretical_prefix_cache_hit")),
        submission_valid=value_at(tree, bool, "metadata", "submission_valid"),
        invalid_reasons=list(map(str, value_at(tree, list, "metadata", "submission_invalid_reasons") or [])),
        model=value_at(tree, str, "input_config", "models", "items", 0, "name")
        or value_at(tree, str, "input_config", "endpoint", "model_names", 0),
        concurrency=loads.pop() if len(loads) == 1 else None,
        measured_phases=len(phases) or 1,
        was_cancelled=tree.get("was_cancelled") is True,
    )


def summary_of(records: Path, skipped: Skipped) -> Summary:
    """An empty one where there is none, or it is damaged."""
    if path := summary_beside(records):
        try:
            return read_summary(path, skipped)
        except (Refused, OSError):
            skipped.add("unreadable AIPerf summary", str(path))
    return Summary()


def summary_beside(records: Path) -> Path | None:
    return _beside(records, "{}_aiperf.json", "{}.json")


def server_export_beside(records: Path) -> Path | None:
    default = ["server_metrics_export.json"] if records.name.startswith("profile_export.") else []
    return _beside(records, "{}_server_metrics.json", *default)


def _beside(records: Path, *patterns: str) -> Path | None:
    """`--profile-export-prefix` gives a run's files one stem."""
    stem = records.name.rpartition(".jsonl")[0] or records.name
    return next(filter(None, (file_in(records.parent, pattern.format(stem)) for pattern in patterns)), None)


def _is_warm_up(phase: Any) -> bool:
    return bool((value_at(phase, str, "kind") or value_at(phase, str, "name")) == "warmup")


def _hit_rate(metric: Any) -> float | None:
    if not isinstance(metric, dict):
        return None
    hits, blocks, average = (number_in(metric.get(name)) for name in ("sum", "count", "avg"))
    if hits is not None and blocks is not None and blocks > 0:
        return number_in(hits / blocks)
    return average / 100 if average is not None and metric.get("unit") == "%" else average

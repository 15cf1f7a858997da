"""AgentX's compact results: one object a file, or an array of them as CI collects them."""

import math
import re
from pathlib import Path
from typing import Any

from paceline.facts.benchmark import Benchmark
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.values import number_in, value_at, whole_in
from paceline.sources.decoding import read_document
from paceline.tables import RequestTable

_MARK = re.compile(rb'"request_metrics"\s*:')
_OWN_REPORT = re.compile(rb'"requests_without_usage"\s*:')
_LEAST, _MOST = 1e-30, 1e30
_NESTED = {("latency",), ("tokens",), ("throughput",)}


def recognises(path: Path, head: bytes) -> bool:
    is_lines = ".jsonl" in path.name.lower()
    return not is_lines and bool(_MARK.search(head)) and not _OWN_REPORT.search(head)


def read_benchmarks(path: Path, skipped: Skipped) -> list[Benchmark]:
    tree: Any = read_document(path, Any, skipped)
    entries = tree if isinstance(tree, list) else [tree]
    if not (results := [entry for entry in entries if value_at(entry, dict, "request_metrics") is not None]):
        raise Refused(f"{path}: no compact result in this file (an object with `request_metrics`, or an array of them)")
    skipped.add("entry that is no compact result", str(path), len(entries) - len(results))
    return [_benchmark(result, path, skipped) for result in results]


def _benchmark(result: dict[str, Any], path: Path, skipped: Skipped) -> Benchmark:
    metrics = _figures(result["request_metrics"], (), str(path), skipped)
    dataset = result.get("dataset")
    validity = [value_at(result, bool, *steps, "submission_valid") for steps in ((), ("metadata",))]
    return Benchmark(
        name=path.name,
        path=path,
        format="compact",
        requests=RequestTable(0, {}),
        model=value_at(result, str, "model") or None,
        dataset=dataset_name(dataset),
        concurrency=_whole(result.get("conc")) or None,
        gpus=_gpus(result) or None,
        compact=result | _counts(result) | {"request_metrics": metrics},
        submission_valid=False if False in validity else None,
    )


def dataset_name(dataset: Any) -> str | None:
    name: str | None = value_at(dataset, str, "hf_dataset_name") or value_at(dataset, str, "loader")
    return name or None


def _figures(tree: dict[str, Any], steps: tuple[str, ...], place: str, skipped: Skipped) -> dict[str, Any]:
    """Objects and finite numbers, each where it belongs, so that no reader has to check them again."""
    if (
        steps
        and steps not in _NESTED
        and {*map(type, values := tree.values())} <= {int, float}
        and _LEAST < min(values, default=0) <= max(values) < _MOST
    ):
        return tree
    kept: dict[str, Any] = {}
    for key, value in tree.items():
        is_object = not steps or (steps in _NESTED and key != "duration_seconds")
        if is_object and isinstance(value, dict):
            kept[key] = _figures(value, (*steps, key), place, skipped)
        elif not is_object and (number := number_in(value)) is not None and (number == 0 or _LEAST < number < _MOST):
            kept[key] = value if isinstance(value, int) else number
        elif value is not None:
            skipped.add("invalid value in request_metrics", place)
    return kept


def _gpus(result: dict[str, Any]) -> int:
    """Older results do not say, but give what the count was worked out from."""
    if "num_gpus" in result:
        return _whole(result["num_gpus"])
    if result.get("is_multinode") is True:
        return _whole(result.get("num_prefill_gpu")) + _whole(result.get("num_decode_gpu"))
    return _whole(result.get("tp")) * math.prod(_whole(result.get(key, 1)) for key in ("pp", "pcp_size"))


def _whole(value: Any) -> int:
    return whole_in(value) or 0


def _counts(result: dict[str, Any]) -> dict[str, Any]:
    """The request counts as integers, however the file was saved."""
    counts = {key: whole_in(value) for key, value in result.items() if key.startswith("num_requests_")}
    if not (accounting := value_at(result, dict, "request_accounting")):
        return counts
    records = {key: whole_in(value) for key, value in accounting.items() if key.startswith("records_")}
    return {**counts, "request_accounting": accounting | records}

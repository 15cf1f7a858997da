"""Which runs are one configuration at different loads, and so lie on one curve."""

import json
from collections.abc import Sequence
from typing import Any

from paceline.facts.benchmark import Benchmark
from paceline.problems import Refused

ALL = "all"
_SERVING = (
    *("hw", "framework", "precision", "spec_decoding", "disagg", "tp", "ep", "pp", "dcp_size", "pcp_size"),
    *("dp_attention", "prefill_hw", "decode_hw", "num_prefill_gpu", "num_decode_gpu", "gpus"),
)
"""KV offloading is not among them: a sweep turns it on as the load grows."""
_LOAD = ("concurrency", "kv_offloading", "kv_offload_backend")
_TIE_BREAKERS = ("image", "recipe_fingerprint", "folder")
_UNSET: dict[str, Any] = {"ep": 1, "pp": 1, "dcp_size": 1, "pcp_size": 1, "dp_attention": "false", "disagg": False}


def configurations(runs: Sequence[Benchmark], keys: Sequence[str] = ()) -> list[str]:
    """Each run's configuration, named by as few of its keys as tell it from the others."""
    for key in keys:
        if all(_value(run, key) is None for run in runs):
            raise Refused(f"--group-by {key}: no result has that key; try folder, gpus, tp, hw, framework or image")
    telling: list[str] = []
    for key in keys or _usual_keys(runs):
        if _kinds(runs, [*telling, key]) > _kinds(runs, telling):
            telling.append(key)
    if not telling:
        return [ALL] * len(runs)
    names: dict[tuple[str, ...], str] = {}
    for run in runs:
        if (kind := _kind(run, telling)) not in names:
            name = " ".join(filter(None, (_label(key, _value(run, key)) for key in telling))) or "other"
            names[kind] = f"{name} ({len(names) + 1})" if name in (ALL, *names.values()) else name
    return [names[_kind(run, telling)] for run in runs]


def _usual_keys(runs: Sequence[Benchmark]) -> list[str]:
    """Two runs of one configuration at one load differ in something else, such as the image."""
    keys = ["undescribed_folder", *_SERVING]
    for key in _TIE_BREAKERS:
        if _kinds(runs, [*keys, *_LOAD, key]) > _kinds(runs, [*keys, *_LOAD]):
            keys.append(key)
    return keys


def _kinds(runs: Sequence[Benchmark], keys: Sequence[str]) -> int:
    return len({_kind(run, keys) for run in runs})


def _kind(run: Benchmark, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(str(_value(run, key)) for key in keys)


def _value(run: Benchmark, key: str) -> Any:
    own = {
        "folder": run.sweep,
        "undescribed_folder": None if run.compact and "hw" in run.compact else run.sweep,
        "run": run.repeat_of or run.name,
        "gpus": run.gpus,
        "model": run.model,
        "concurrency": run.concurrency,
    }
    value = own[key] if key in own else run.compact.get(key, _UNSET.get(key)) if run.compact else None
    if isinstance(value, dict):
        value = value.get("name") or json.dumps(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value == "" else value


def _label(key: str, value: Any) -> str:
    if value is None or value is False or value == "false":
        return ""
    if value is True or value == "true":
        return key
    if key == "gpus":
        return f"{value}gpu"
    if isinstance(value, int | float):
        return f"{key}{value}" if len(key) <= 2 else f"{key}={value}"
    return f"{key}=none" if value == "none" else str(value)

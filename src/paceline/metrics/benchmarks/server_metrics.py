"""The `server_metrics` of a compact result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from paceline.facts.benchmark import Definitions, prompt_tokens
from paceline.facts.server_readings import Engine, ServerLog, ServerMetrics
from paceline.metrics.benchmarks import server_backends as backends
from paceline.metrics.benchmarks.server_backends import Figures
from paceline.metrics.benchmarks.server_capacity import logged_capacity
from paceline.metrics.benchmarks.server_series import Readings, first
from paceline.problems import Skipped
from paceline.stats import known_sum
from paceline.tables import RequestTable


class Adapter(NamedTuple):
    figures: Callable[[Readings], Figures]
    logs: Engine | None = None


ADAPTERS = {
    "trtllm": Adapter(backends.trtllm),
    "dynamo-vllm": Adapter(lambda server: backends.behind_dynamo(server, backends.vllm(server)), "vllm"),
    "dynamo-sglang": Adapter(lambda server: backends.behind_dynamo(server, backends.sglang(server)), "sglang"),
    "atom": Adapter(backends.atom),
    "sglang": Adapter(backends.sglang, "sglang"),
    "vllm": Adapter(backends.vllm, "vllm"),
    "none": Adapter(lambda server: {}),
}
_LOGS_BY_FRAMEWORK: dict[str, Engine | None] = {
    "vllm": "vllm",
    "sglang": "sglang",
    "dynamo-sglang": "sglang",
    "dynamo-trt": None,
    "dynamo-trtllm": None,
}
_SECTIONS = {
    "cache": """gpu_cache_hit_rate cpu_cache_hit_rate external_cache_hit_rate overall_cache_hit_rate
        prefix_cache_hits prefix_cache_queries external_prefix_cache_hits external_prefix_cache_queries
        cached_tokens_by_source frontend_cache_hit_rate router_kv_hit_rate router_shared_cache_hit_rate
        frontend_cached_tokens frontend_input_tokens""",
    "kv_cache": "gpu_usage_pct gpu_total_tokens cpu_usage_pct cpu_used_tokens cpu_total_tokens",
    "kv_offload": """bytes_gpu_to_cpu bytes_cpu_to_gpu time_gpu_to_cpu time_cpu_to_gpu
        bandwidth_gpu_to_cpu_bytes_per_second bandwidth_cpu_to_gpu_bytes_per_second""",
    "tokens": "prompt_total generation_total requests_completed prompt_by_source",
}


def server_metrics(
    metrics: ServerMetrics,
    logs: Sequence[ServerLog],
    profiled: RequestTable,
    skipped: Skipped,
    *,
    framework: str,
    definitions: Definitions,
) -> dict[str, Any]:
    """The whole tree, not yet rounded. The profiled requests supply the totals that the server does not."""
    published = definitions == "agentx"
    server = Readings(metrics, published, set())
    name = _adapter(server, framework.lower())
    figures: Figures = {
        "cache.cached_tokens_by_source": {},
        "tokens.prompt_by_source": backends.prompt_by_source(None, None, None, {}),
        "tokens.requests_completed": len(profiled),
        **ADAPTERS[name].figures(server),
    }
    figures["cache.cpu_cache_hit_rate"] = figures.get("cache.external_cache_hit_rate")
    engine = _engine_by_framework(framework.lower(), logs, published) if name == "none" else ADAPTERS[name].logs
    capacity = logged_capacity(logs, engine, published) if engine else None
    for key, candidates in {
        "kv_cache.gpu_total_tokens": (capacity, figures.get("kv_cache.gpu_total_tokens")),
        "tokens.prompt_total": (figures.get("tokens.prompt_total"), known_sum(prompt_tokens(profiled))),
        "tokens.generation_total": (figures.get("tokens.generation_total"), known_sum(profiled.ints("output_tokens"))),
    }.items():
        figures[key] = None if (tokens := first(*candidates)) is None else round(tokens)
    if metrics and name == "none":
        skipped.add("server metrics of an engine that is not known here")
    if server.unusable:
        skipped.add("server metric with a value that is no finite number", min(server.unusable), len(server.unusable))
    sections = {
        section: _named({key: figures.get(f"{section}.{key}") for key in keys.split()}, published)
        for section, keys in _SECTIONS.items()
    }
    sources = [_named(source, published) for source in figures.get("sources", [])]
    return {"present": bool(metrics), "adapter": name, "metric_count": len(metrics), **sections, "sources": sources}


def _adapter(server: Readings, framework: str) -> str:
    dynamo = bool(server.metrics) and (framework.startswith("dynamo") or server.has("dynamo_"))
    fits = {
        "trtllm": server.has("trtllm_"),
        "dynamo-sglang": dynamo and server.has("sglang:") and not server.has("vllm:"),
        "dynamo-vllm": dynamo,
        "atom": server.has("atom:", "atom_"),
        "sglang": server.has("sglang:"),
        "vllm": server.has("vllm:"),
    }
    return next((name for name, fit in fits.items() if fit), "none")


def _engine_by_framework(framework: str, logs: Sequence[ServerLog], published: bool) -> Engine | None:
    if not framework and not published:
        return next((pool.engine for log in logs for pool in log.pools), None)
    return _LOGS_BY_FRAMEWORK.get(framework, "vllm" if framework.startswith("dynamo") else None)


def _named(figures: Figures, published: bool) -> Figures:
    """AgentX's `_pct` keys hold fractions."""
    return figures if published else {key.replace("_pct", "_fraction"): value for key, value in figures.items()}

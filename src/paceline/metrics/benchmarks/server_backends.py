"""Each engine's metrics under the compact result's names, as `section.key`."""

from typing import Any

from paceline.facts.server_readings import Series
from paceline.metrics.benchmarks.server_series import CAPACITY, PEAK, Readings, first, quotient

Figures = dict[str, Any]

FRONTEND_PROMPT = "dynamo_frontend_input_sequence_tokens"
FRONTEND_OUTPUT = "dynamo_frontend_output_tokens"
_VLLM_USAGE = ("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc")
_VLLM_SOURCE_NAMES = (
    "vllm:prompt_tokens",
    "vllm:generation_tokens",
    "vllm:prefix_cache_hits",
    "vllm:prefix_cache_queries",
    "vllm:kv_cache_usage_perc",
    "vllm:prompt_tokens_by_source",
)
_DYNAMO_ROLES = {
    "prefill": "prefill",
    "backend": "decode",
    "decode": "decode",
    "frontend": "router",
    "router": "router",
}
_TRTLLM_ROLES = {
    **dict.fromkeys(["context", "ctx"], "prefill"),
    **dict.fromkeys(["generation", "gen", "backend"], "decode"),
    **dict.fromkeys(["aggregated", "agg", "prefill_and_decode"], "combined"),
}


def vllm(server: Readings) -> Figures:
    prefill, decode = _stages(server)
    by_source = prefill.total_by("vllm:prompt_tokens_by_source", "source")
    local, external = by_source.get("local_cache_hit"), by_source.get("external_kv_transfer")
    sourced = sum(by_source.values())
    hits, queries = prefill.total("vllm:prefix_cache_hits"), prefill.total("vllm:prefix_cache_queries")
    external_hits = prefill.total("vllm:external_prefix_cache_hits")
    external_queries = prefill.total("vllm:external_prefix_cache_queries")
    if by_source:
        overall = quotient((local or 0.0) + (external or 0.0), sourced)
    else:
        overall = quotient(hits if server.published or hits is None else hits + (external_hits or 0.0), queries)
    # The external cache is asked only for what the GPU's cache missed.
    external_rate = quotient(external_hits, external_queries if server.published else queries)
    figures: Figures = {
        "tokens.prompt_total": prefill.total("vllm:prompt_tokens"),
        "tokens.generation_total": decode.total("vllm:generation_tokens"),
        "tokens.prompt_by_source": prompt_by_source(local, external, by_source.get("local_compute"), by_source),
        "cache.gpu_cache_hit_rate": first(quotient(local, sourced), quotient(hits, queries)),
        "cache.external_cache_hit_rate": first(quotient(external, sourced), external_rate),
        "cache.overall_cache_hit_rate": overall,
        "cache.prefix_cache_hits": hits,
        "cache.prefix_cache_queries": queries,
        "cache.external_prefix_cache_hits": external_hits,
        "cache.external_prefix_cache_queries": external_queries,
        "kv_cache.gpu_usage_pct": server.peak_fraction(*_VLLM_USAGE),
        "kv_cache.cpu_usage_pct": server.peak_fraction("vllm:cpu_kv_cache_usage_perc"),
        "sources": _vllm_sources(server),
    }
    for way in ("gpu_to_cpu", "cpu_to_gpu"):
        moved, seconds = server.total(f"vllm:kv_offload_bytes_{way}"), server.total(f"vllm:kv_offload_time_{way}")
        figures[f"kv_offload.bytes_{way}"] = moved
        figures[f"kv_offload.time_{way}"] = seconds
        figures[f"kv_offload.bandwidth_{way}_bytes_per_second"] = quotient(moved, seconds)
    return figures


def sglang(server: Readings) -> Figures:
    prefill, decode = _stages(server)
    # Behind Dynamo, the prefill and the decode worker each count a prompt; the frontend counts it once.
    prompt = first(server.total(FRONTEND_PROMPT), prefill.total("sglang:prompt_tokens"))
    cached = prefill.total_by("sglang:cached_tokens", "cache_source")
    computed = prefill.total_by("sglang:realtime_tokens", "mode").get("prefill_compute")
    overall = quotient(sum(cached.values()) if cached else None, prompt)
    host_used = server.peak("sglang:hicache_host_used_tokens")
    host_total = server.peak("sglang:hicache_host_total_tokens")
    return {
        "tokens.prompt_total": prompt,
        "tokens.generation_total": decode.total("sglang:generation_tokens"),
        "tokens.prompt_by_source": prompt_by_source(cached.get("device"), cached.get("host"), computed, cached),
        "cache.gpu_cache_hit_rate": quotient(cached.get("device"), prompt),
        "cache.external_cache_hit_rate": quotient(cached.get("host"), prompt),
        "cache.overall_cache_hit_rate": prefill.mean_fraction("sglang:cache_hit_rate") if overall is None else overall,
        "cache.cached_tokens_by_source": cached,
        "kv_cache.gpu_usage_pct": server.peak_fraction("sglang:token_usage"),
        "kv_cache.gpu_total_tokens": _sglang_capacity(server),
        "kv_cache.cpu_usage_pct": quotient(host_used, host_total),
        "kv_cache.cpu_used_tokens": host_used,
        "kv_cache.cpu_total_tokens": host_total,
    }


def atom(server: Readings) -> Figures:
    def total(name: str) -> float | None:
        spellings = [f"atom{joint}{name}{ending}" for joint in ":_" for ending in ("", "_total")]
        return server.total(*spellings) if server.published else first(*map(server.total, spellings))

    hits, queries = total("prefix_cache_cached_tokens"), total("prefix_cache_full_tokens")
    loaded = total("lmcache_loaded_tokens")
    return {
        "tokens.prompt_total": total("prompt_tokens"),
        "tokens.generation_total": total("generation_tokens"),
        "cache.gpu_cache_hit_rate": quotient(hits, queries),
        "cache.external_cache_hit_rate": quotient(loaded, queries),
        "cache.overall_cache_hit_rate": quotient(hits, queries),
        "cache.prefix_cache_hits": hits,
        "cache.prefix_cache_queries": queries,
        "cache.external_prefix_cache_hits": loaded,
        "cache.external_prefix_cache_queries": queries,
        "kv_cache.gpu_usage_pct": server.peak_fraction("atom:kv_cache_usage_ratio", "atom_kv_cache_usage_ratio"),
    }


def trtllm(server: Readings) -> Figures:
    prompt = first(server.total(FRONTEND_PROMPT), _trtllm_total(server, "prompt_tokens"))
    cached = _trtllm_total(server, "prompt_cached_tokens")
    by_source = {} if cached is None else {"device": cached}
    computed = None if prompt is None or cached is None else max(prompt - cached, 0.0)
    hit_rate = first(server.mean_fraction("trtllm_kv_cache_hit_rate"), quotient(cached, prompt))
    blocks = server.total("trtllm_kv_cache_max_blocks", order=CAPACITY)
    block_tokens = server.peak("trtllm_kv_cache_tokens_per_block")
    endpoints = server.split(lambda series: series.endpoint)
    return {
        "tokens.prompt_total": prompt,
        "tokens.generation_total": first(server.total(FRONTEND_OUTPUT), _trtllm_total(server, "generation_tokens")),
        "tokens.prompt_by_source": prompt_by_source(cached, None, computed, by_source),
        "cache.gpu_cache_hit_rate": hit_rate,
        "cache.overall_cache_hit_rate": hit_rate,
        "cache.cached_tokens_by_source": by_source,
        "kv_cache.gpu_usage_pct": server.peak_fraction("trtllm_kv_cache_utilization"),
        "kv_cache.cpu_usage_pct": server.peak_fraction("trtllm_kv_cache_host_utilization"),
        "kv_cache.gpu_total_tokens": None if blocks is None or block_tokens is None else blocks * block_tokens,
        "kv_offload.bytes_gpu_to_cpu": _trtllm_total(server, "kv_cache_offload_bytes"),
        "kv_offload.bytes_cpu_to_gpu": _trtllm_total(server, "kv_cache_onboard_bytes"),
        "sources": [_trtllm_source(url, endpoints[url]) for url in sorted(endpoints) if url],
    }


def behind_dynamo(server: Readings, engine: Figures) -> Figures:
    """An engine's figures, with those of Dynamo's frontend and router."""
    prompt, cached = server.total(FRONTEND_PROMPT), server.total("dynamo_frontend_cached_tokens")
    hit_rate = quotient(cached, prompt)
    shared_rate = server.mean_fraction("dynamo_component_router_shared_cache_hit_rate")
    usage = server.peak_fraction("dynamo_component_gpu_cache_usage_percent")
    return engine | {
        "tokens.prompt_total": first(prompt, engine["tokens.prompt_total"]),
        "tokens.generation_total": first(server.total(FRONTEND_OUTPUT), engine["tokens.generation_total"]),
        "cache.overall_cache_hit_rate": first(engine["cache.overall_cache_hit_rate"], hit_rate, shared_rate),
        "cache.frontend_cache_hit_rate": hit_rate,
        "cache.router_kv_hit_rate": server.mean_fraction("dynamo_component_router_kv_hit_rate"),
        "cache.router_shared_cache_hit_rate": shared_rate,
        "cache.frontend_cached_tokens": cached,
        "cache.frontend_input_tokens": prompt,
        "kv_cache.gpu_usage_pct": first(engine["kv_cache.gpu_usage_pct"], usage),
    }


def prompt_by_source(gpu: float | None, other: float | None, computed: float | None, raw: dict[str, float]) -> Figures:
    return {"gpu_cache_hit": gpu, "cpu_or_external_cache_hit": other, "computed": computed, "raw": raw}


def _stages(server: Readings) -> tuple[Readings, Readings]:
    """Whose prompts count, and whose output.

    A decode worker counts each prompt again, and the KV hand-over as a hit in an external cache.
    """
    stages = {} if server.published else server.split(lambda series: _dynamo_role(series) == "prefill")
    return (stages[True], stages[False]) if len(stages) == 2 else (server, server)


def _dynamo_role(series: Series) -> str:
    return _DYNAMO_ROLES.get(series.labels.get("dynamo_component") or series.labels.get("component", ""), "combined")


def _vllm_sources(server: Readings) -> list[Figures]:
    def id_of(series: Series) -> str:
        ranks = [
            f"{name}={series.labels[name]}" for name in ("worker_id", "dp_rank", "engine") if name in series.labels
        ]
        return "|".join(filter(None, [_dynamo_role(series), series.endpoint, *ranks]))

    return [
        _source(
            name,
            engine.total("vllm:prompt_tokens"),
            engine.total("vllm:generation_tokens"),
            quotient(engine.total("vllm:prefix_cache_hits"), engine.total("vllm:prefix_cache_queries")),
            engine.peak_fraction(*_VLLM_USAGE),
        )
        for name, engine in sorted(server.split(id_of, *{*_VLLM_SOURCE_NAMES, *_VLLM_USAGE}).items())
        if not engine.metrics.keys().isdisjoint(_VLLM_SOURCE_NAMES)
    ]


def _sglang_capacity(server: Readings) -> float | None:
    """Every tensor-parallel rank reports the one pool that they share."""

    def pool_of(series: Series) -> tuple[str | None, ...] | None:
        labels = series.labels
        return (series.endpoint, labels.get("worker_id"), labels.get("dp_rank")) if "tp_rank" in labels else None

    name = "sglang:max_total_num_tokens"
    sizes = [
        (ranks.peak if pool else ranks.total)(name, order=CAPACITY)
        for pool, ranks in server.split(pool_of, name).items()
    ]
    return None if first(*sizes) is None else sum(size or 0 for size in sizes)


def _trtllm_total(server: Readings, name: str) -> float | None:
    return first(server.total(f"trtllm_{name}"), server.total(f"trtllm_{name}_total"))


def _trtllm_source(url: str, worker: Readings) -> Figures:
    labels = [series.labels for group in worker.metrics.values() for series in group]
    modes = filter(None, (each.get("disaggregation_mode") or each.get("dynamo_component") for each in reversed(labels)))
    mode = next(modes, "worker").lower()
    prompt = _trtllm_total(worker, "prompt_tokens")
    counted_rate = quotient(_trtllm_total(worker, "prompt_cached_tokens"), prompt)
    return _source(
        f"{_TRTLLM_ROLES.get(mode, mode)}|{url}",
        prompt,
        _trtllm_total(worker, "generation_tokens"),
        first(worker.mean_fraction("trtllm_kv_cache_hit_rate", PEAK), counted_rate),
        worker.peak_fraction("trtllm_kv_cache_utilization"),
    )


def _source(name: str, prompt: float | None, output: float | None, hits: float | None, usage: float | None) -> Figures:
    return {
        "id": name,
        "role": name.partition("|")[0],
        "prompt_tokens": prompt,
        "generation_tokens": output,
        "prefix_cache_hit_rate": hits,
        "gpu_kv_cache_usage_pct": usage,
    }

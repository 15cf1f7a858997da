"""The few lines that `aggregate` prints for people."""

from paceline.metrics.benchmarks.aggregated import Aggregated
from paceline.render.terminal import count, counted, duration, figure, percent, shown, table


def aggregate_text(aggregated: Aggregated) -> str:
    result = aggregated.result
    accounting, figures, server = result["request_accounting"], result["request_metrics"], result["server_metrics"]
    requests = (
        f"{count(accounting['records_profiled'])} profiled of {count(accounting['records_total'])} "
        f"({count(accounting['records_warmup_dropped'])} warm-up, {count(accounting['records_error_dropped'])} failed)"
    )
    rows = [("Requests", requests)]
    if per_gpu := figures["throughput"].get("per_gpu"):
        rate = f"{figure(per_gpu['total_tput_tps'])} tokens/s ({counted(result['num_gpus'], 'GPU')})"
        rows.append(("Throughput per GPU", rate))
    if rates := figures["latency"]["e2e_norm_intvty"]:
        rows.append(
            ("E2E-normalized interactivity", f"P50 {figure(rates['p50'])}, P90 {figure(rates['p90'])} tokens/s")
        )
    if waits := figures["latency"]["ttft"]:
        rows.append(("Time to first token", f"P50 {duration(waits['p50'])}, P90 {duration(waits['p90'])}"))
    if figures["qps"]:
        rows.append(("Completions", f"{figure(figures['qps']['mean'])} requests/s"))
    for title, fraction in {
        "Theoretical cache hit rate": figures["cache"]["theoretical_cache_hit_rate"],
        "GPU cache hit rate": server["cache"]["gpu_cache_hit_rate"],
        "Peak GPU KV cache use": server["kv_cache"]["gpu_usage_pct"],
    }.items():
        if fraction is not None:
            rows.append((title, percent(fraction)))
    if (capacity := result["kv_cache_pool_tokens"]) is not None:
        rows.append(("GPU KV cache capacity", counted(capacity, "token")))
    return f"Wrote {shown(aggregated.path)}\n{table(rows, left=2)}"

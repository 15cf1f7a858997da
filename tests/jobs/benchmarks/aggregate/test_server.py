import math

import pytest
from builders.agentx import export, result_folder, series, write

from paceline.jobs.benchmarks.server_side import server_side
from paceline.problems import Skipped
from paceline.tables import RequestTable

PREFILL, DECODE = {"dynamo_component": "prefill"}, {"dynamo_component": "backend"}
FRONTEND = {"dynamo_frontend_input_sequence_tokens": series(sum=1000)}


@pytest.fixture
def both(aggregated, work):
    """The server's figures as `aggregate` writes them, and as `report` corrects them."""

    def run(metrics, log=None, **variables):
        published = aggregated(server=export(metrics), log=log, **variables)["server_metrics"]
        records = work / "results/aiperf_artifacts/profile_export.jsonl"
        return published, server_side(records, RequestTable.of([]), Skipped())

    return run


def test_a_stat_that_is_not_finite_gives_way_to_the_next(aggregated):
    metrics = {
        "vllm:prompt_tokens": [series(total=math.nan, sum=70), series(total=math.inf), series(total="5")],
        "vllm:kv_cache_usage_perc": series(max=math.nan, avg=0.25),
    }
    result = aggregated(server=export(metrics))
    assert result["server_metrics"]["tokens"]["prompt_total"] == 75
    assert result["server_metrics"]["kv_cache"]["gpu_usage_pct"] == 0.25
    assert "2 x server metric" in result["warnings"][0]


def test_nan_in_a_metric_that_no_figure_needs_gives_no_warning(aggregated):
    assert "warnings" not in aggregated(server=export({"vllm:prompt_tokens": 5, "vllm:other": series(avg=math.nan)}))


def test_metrics_of_an_unknown_engine_keep_the_request_figures(aggregated):
    result = aggregated(server=export({"llamacpp:prompt_tokens": 5}))
    server = result["server_metrics"]
    assert (server["present"], server["adapter"], server["metric_count"]) == (True, "none", 1)
    assert (server["tokens"]["prompt_total"], server["tokens"]["generation_total"]) == (200, 100)
    assert "not known" in result["warnings"][0]


def test_dynamo_over_sglang_divides_by_the_frontends_prompts(aggregated):
    metrics = FRONTEND | {
        "sglang:prompt_tokens": [series(PREFILL, total=1000), series(DECODE, total=1000)],
        "sglang:cached_tokens": [
            series({"cache_source": "device"}, total=600),
            series({"cache_source": "host"}, total=50),
        ],
    }
    server = aggregated(server=export(metrics), log="max_total_num_tokens=4096")["server_metrics"]
    assert (server["adapter"], server["tokens"]["prompt_total"]) == ("dynamo-sglang", 1000)
    assert [server["cache"][f"{kind}_cache_hit_rate"] for kind in ("gpu", "cpu", "overall")] == [0.6, 0.05, 0.65]
    assert server["kv_cache"]["gpu_total_tokens"] == 4096


@pytest.mark.parametrize(
    ("framework", "capacity"),
    [("VLLM", 7), ("dynamo", 7), ("sglang", 9), ("dynamo-sglang", 9), ("dynamo-trt", None), ("atom", None), ("", None)],
)
def test_with_no_metrics_the_framework_picks_the_log_rule(aggregated, framework, capacity):
    result = aggregated(log="GPU KV cache size: 7 tokens\nmax_total_num_tokens=9\n", FRAMEWORK=framework)
    assert (result["server_metrics"]["adapter"], result["kv_cache_pool_tokens"]) == ("none", capacity)


@pytest.mark.parametrize(("cached", "rate"), [({"dynamo_frontend_cached_tokens": series(sum=0)}, 0), ({}, 0.4)])
def test_dynamo_with_no_engine_rate_takes_the_frontends_then_the_routers(aggregated, cached, rate):
    metrics = FRONTEND | cached | {"dynamo_component_router_shared_cache_hit_rate": series(avg=0.4)}
    assert aggregated(server=export(metrics))["server_metrics"]["cache"]["overall_cache_hit_rate"] == rate


def test_sglang_ranks_that_share_a_pool_count_it_once(aggregated):
    pools = [
        series({"tp_rank": str(tp), "dp_rank": str(dp)}, url, max=1000 + dp)
        for url in "ab"
        for dp in range(2)
        for tp in range(4)
    ]
    metrics = {"sglang:max_total_num_tokens": [*pools, series(max=5), series(max=5)]}
    assert aggregated(server=export(metrics))["kv_cache_pool_tokens"] == 2 * 2001 + 10


@pytest.mark.parametrize(
    ("lines", "capacity"),
    [
        (["[TP0] 1000", "[TP1] 1000", "[TP10] 1000"], 1000),
        (["[PP0 TP0] 1000", "[PP1 TP0] 1000"], 1000),
        (["[DP0 TP0 EP0] 1000", "[DP0 TP1 EP1] 1000", "[DP1 TP2 EP2] 5", "[DP1 TP3 EP3] 900", "[] 77"], 1900),
        (["moe_dp_size=8 dp_size=4 [DP0 TP0 EP0] 1000", "dp_size=2 [DP0 TP1 EP1] 1000", "[DP1 TP2 EP2] 0"], 4000),
    ],
)
def test_sglang_logs_count_each_pool_once(aggregated, lines, capacity):
    log = "\r".join(line.replace("] ", "] max_total_num_tokens=") for line in lines)
    assert aggregated(log=log, FRAMEWORK="sglang")["kv_cache_pool_tokens"] == capacity


def test_worker_logs_are_sought_in_three_parents_and_read_once(cli, work):
    folder = result_folder(work / "a/b/c/d/results")
    for place, tokens in [("a", 10000), ("a/b", 1000), ("a/b/c/d", 100), ("a/b/c/d/results", 10)]:
        write(work / place / "watchtower-w.out", f"GPU KV cache size: {tokens:,} tokens")
    write(folder / "server.log.gz", "GPU KV cache size: 1 tokens")
    for written, capacity in [("a/b/c/d/results", 1111), ("a/b/c/d/../d/results", 111)]:
        result = cli("aggregate", "--json", "--framework", "vllm", "--result-dir", written).json
        assert result["kv_cache_pool_tokens"] == capacity


def test_only_the_first_64_mib_of_a_log_are_read(aggregated):
    line = b"GPU KV cache size: 7 tokens\n"
    log = line + b"." * ((64 << 20) - 2 * len(line) - 1) + b"\n" + line + line
    assert aggregated(log=log, FRAMEWORK="vllm")["kv_cache_pool_tokens"] == 7 + 7


def test_a_damaged_log_is_reported_and_loses_nothing_else(aggregated, work):
    write(work / "results/server.log.zst", "not zstd")
    result = aggregated(FRAMEWORK="vllm")
    assert (result["num_requests_successful"], result["kv_cache_pool_tokens"]) == (2, None)
    assert "server.log.zst" in result["warnings"][1]


def test_trtllm_comes_before_dynamo_and_reads_no_log(aggregated):
    context, generation = {"disaggregation_mode": "CTX"}, {"dynamo_component": "backend"}
    metrics = {
        "dynamo_frontend_input_sequence_tokens": series(url="f", sum=1000),
        "trtllm_prompt_tokens_total": [series(context, "c", total=1000), series(generation, "g", total=1000)],
        "trtllm_generation_tokens": series(generation, "g", total=80),
        "trtllm_prompt_cached_tokens": series(url="g", total=300),
        "trtllm_kv_cache_hit_rate": series(url="c", avg=40, max=90),
        "trtllm_kv_cache_utilization": [series(url="c", max=0.5), series(url="g", max=0.7)],
        "trtllm_kv_cache_host_utilization": series(url="c", max=0.2),
        "trtllm_kv_cache_max_blocks": [series(url="c", max=10), series(url="g", max=30)],
        "trtllm_kv_cache_tokens_per_block": series(url="c", max=32),
        "trtllm_kv_cache_offload_bytes": series(url="c", total=6),
        "trtllm_kv_cache_onboard_bytes_total": series(url="c", total=4),
    }
    server = aggregated(server=export(metrics), log="GPU KV cache size: 7 tokens")["server_metrics"]
    assert server["adapter"] == "trtllm"
    assert {key: value for key, value in server["cache"].items() if value is not None} == {
        "gpu_cache_hit_rate": 0.4,
        "overall_cache_hit_rate": 0.4,
        "cached_tokens_by_source": {"device": 300},
    }
    assert list(server["kv_cache"].values()) == [0.7, 1280, 0.2, None, None]
    assert list(server["kv_offload"].values()) == [6, 4, None, None, None, None]
    assert list(server["tokens"].values())[:2] == [1000, 80]
    assert list(server["tokens"]["prompt_by_source"].values()) == [300, None, 700, {"device": 300}]
    assert [list(source.values()) for source in server["sources"]] == [
        ["prefill|c", "prefill", 1000, None, 0.9, 0.5],
        ["worker|f", "worker", None, None, None, None],
        ["decode|g", "decode", 1000, 80, 0.3, 0.7],
    ]


def test_report_does_not_take_the_kv_hand_over_for_a_cache_hit(both):
    published, corrected = both(
        {
            "vllm:prompt_tokens": [series(PREFILL, total=1000), series(DECODE, total=1000)],
            "vllm:generation_tokens": [series(PREFILL, total=2), series(DECODE, total=90)],
            "vllm:prompt_tokens_by_source": [
                series(PREFILL | {"source": "local_cache_hit"}, total=600),
                series(PREFILL | {"source": "local_compute"}, total=400),
                series(DECODE | {"source": "external_kv_transfer"}, total=1000),
            ],
        }
    )
    for server, expected in [(published, [0.3, 0.5, 0.8, 2000, 92]), (corrected, [0.6, None, 0.6, 1000, 90])]:
        rates = [server["cache"][f"{kind}_cache_hit_rate"] for kind in ("gpu", "external", "overall")]
        assert [*rates, server["tokens"]["prompt_total"], server["tokens"]["generation_total"]] == expected


def test_report_gives_hit_rates_as_shares_of_all_prompt_tokens(both):
    names = ["prefix_cache_hits", "prefix_cache_queries", "external_prefix_cache_hits", "external_prefix_cache_queries"]
    servers = both({f"vllm:{name}": total for name, total in zip(names, [600, 1000, 100, 400], strict=True)})
    rates = [
        (server["cache"]["external_cache_hit_rate"], server["cache"]["overall_cache_hit_rate"]) for server in servers
    ]
    assert rates == [(0.25, 0.6), (0.1, 0.7)]


def test_report_never_gives_a_usage_above_the_whole(both):
    published, corrected = both({"vllm:kv_cache_usage_perc": series(max=1.2)})
    assert (published["kv_cache"]["gpu_usage_pct"], corrected["kv_cache"]["gpu_usage_fraction"]) == (1.2, 0.012)


def test_report_counts_atom_under_both_prefixes_once(both):
    servers = both({"atom:prompt_tokens": 100, "atom_prompt_tokens_total": 100})
    assert [server["tokens"]["prompt_total"] for server in servers] == [200, 100]


@pytest.mark.parametrize(
    ("in_server_log", "in_workers", "capacities"),
    [
        ("(EngineCore pid=1) GPU KV cache size: 100 tokens", 1, [200, 100]),
        ("(EngineCore pid=2) GPU KV cache size: 100 tokens", 1, [200, 200]),
        ("10:00 GPU KV cache size: 100 tokens\n10:01 GPU KV cache size: 100 tokens", 0, [200, 100]),
    ],
)
def test_report_counts_an_engine_that_is_logged_twice_once(both, work, in_server_log, in_workers, capacities):
    write(work / "results/watchtower-a.out", "(EngineCore pid=1) GPU KV cache size: 100 tokens" * in_workers)
    servers = both({}, in_server_log, FRAMEWORK="vllm")
    assert [server["kv_cache"]["gpu_total_tokens"] for server in servers] == capacities

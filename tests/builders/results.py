"""Load generators' results, made to order."""

import json
import random

EPOCH_NS = 1_790_000_000 * 10**9


def record(start=0.0, latency=1.0, output=50, prompt=100, ttft=0.1, error=None, metrics=None, **metadata):
    """An AIPerf record; times are in seconds."""
    began = EPOCH_NS + round(start * 1e9)
    figures = {
        "request_latency": {"value": latency * 1000, "unit": "ms"},
        "time_to_first_token": {"value": ttft * 1000, "unit": "ms"},
        "input_sequence_length": {"value": prompt, "unit": "tokens"},
        "output_sequence_length": {"value": output, "unit": "tokens"},
    }
    if output > 1:
        figures["inter_token_latency"] = {"value": (latency - ttft) * 1000 / (output - 1), "unit": "ms"}
    times = {"request_start_ns": began, "request_end_ns": began + round(latency * 1e9)}
    return {
        "metadata": {"benchmark_phase": "profiling", **times, **metadata},
        "metrics": {} if error else figures | (metrics or {}),
        **({"error": error} if error else {}),
    }


def closed_loop(seed, count=200, slowdown=1.0, conversations=None):
    """One request after another. The turns of a conversation share most of their speed."""
    rng = random.Random(seed)
    speeds = [rng.lognormvariate(0, 0.3) for _ in range(conversations or count)]
    clock, records = 0.0, []
    for number in range(count):
        latency = slowdown * speeds[number % len(speeds)] * rng.lognormvariate(0, 0.05)
        names = {"conversation_id": f"c{number % conversations}"} if conversations else {}
        records.append(record(clock, latency, x_request_id=f"{seed}-{number}", **names))
        clock += latency
    return records


def write_json(path, tree):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tree), "utf-8")
    return path


def write_run(folder, records, concurrency=None, **summary):
    """Records that are text are written as they are."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [line if isinstance(line, str) else json.dumps(line) for line in records]
    (folder / "profile_export.jsonl").write_text("\n".join(lines) + "\n", "utf-8")
    if concurrency:
        summary["input_config"] = {"phases": [{"kind": "profiling", "concurrency": concurrency}]}
    if summary:
        write_json(folder / "profile_export_aiperf.json", {"aiperf_version": "0.13.0", **summary})
    return folder


def compact(x, y, conc=1, **keys):
    """A compact result with P90 interactivity `x` of both kinds, and `y` tokens a second per GPU."""
    metrics = {
        "latency": {"e2e_norm_intvty": {"p90": x}, "intvty": {"p90": x}},
        "throughput": {"per_gpu": {"total_tput_tps": y}},
    }
    return {"hw": "h200", "conc": conc, "model": "m", "tp": 1, **keys, "request_metrics": metrics}


def guidellm_request(start, latency=1.0, **keys):
    times = {"request_start_time": start, "request_end_time": start + latency, "request_latency": latency}
    return {**times, "prompt_tokens": 100, "output_tokens": 50, "time_to_first_token_ms": 100, **keys}


def guidellm(successful, errored=(), incomplete=(), **keys):
    requests = {"successful": successful, "errored": errored, "incomplete": incomplete}
    run = {"config": {"strategy": {"max_concurrency": 3}}, "requests": requests, **keys}
    return {"metadata": {"version": 2, "guidellm_version": "0.8.1"}, "benchmarks": [run]}


def vllm(**keys):
    """Two successes, of 1 s and 4 s, and a failure. A key given as `None` is left out."""
    result = {
        "num_prompts": 3,
        "max_concurrency": 2,
        "completed": 2,
        "total_input_tokens": 300,
        "request_throughput": 0.4,
        "input_lens": [100, 200, 300],
        "output_lens": [50, 100, 0],
        "ttfts": [0.5, 1.0, 0.0],
        "itls": [[0.25, 0.25], [1.0, 2.0], []],
        "latencies": [1.0, 4.0, 0.0],
        "start_times": [0.0, 1.0, 2.0],
        "errors": ["", "", "Service Unavailable"],
    }
    return {name: value for name, value in (result | keys).items() if value is not None}

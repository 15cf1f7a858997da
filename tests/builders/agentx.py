"""Result folders as AgentX's CI leaves them."""

import gzip
import json
import shutil
from itertools import count

from paceline.jobs.benchmarks.agentx_variables import VARIABLES

T0 = 1_790_000_000 * 10**9
_ids = count()


def record(start=0.0, latency=2.0, ttft=0.5, prompt=100, output=50, error=None, metrics=None, **metadata):
    """Times are in seconds. `metrics` and `metadata` override what the other arguments give."""
    own = {
        "request_latency": {"value": latency * 1000, "unit": "ms"},
        "time_to_first_token": {"value": ttft * 1000, "unit": "ms"},
        "inter_token_latency": {"value": (latency - ttft) * 1000 / max(output - 1, 1), "unit": "ms"},
        "input_sequence_length": {"value": prompt, "unit": "tokens"},
        "output_sequence_length": {"value": output, "unit": "tokens"},
    }
    times = {"request_start_ns": T0 + round(start * 1e9), "request_end_ns": T0 + round((start + latency) * 1e9)}
    return {
        "metadata": {"x_request_id": f"r{next(_ids)}", "benchmark_phase": "profiling", **times, **metadata},
        "metrics": own | (metrics or {}),
        **({"error": error} if error else {}),
    }


def series(labels=None, url="http://a/metrics", **stats):
    return {"endpoint_url": url, "labels": labels, "stats": stats}


def export(metrics):
    """`metrics` maps a name to one series, a list of them, or a counter's total."""
    lists = {
        name: [series(total=own)] if isinstance(own, int) else own if isinstance(own, list) else [own]
        for name, own in metrics.items()
    }
    return {"metrics": {name: {"series": own} for name, own in lists.items()}}


def counts(**averages):
    return {name: {"avg": value} for name, value in averages.items()}


def write(path, content):
    """Bytes and text as they are, a list as JSON Lines (whose items may be bytes), and a dict as JSON."""
    if isinstance(content, list):
        content = b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in content)
    elif isinstance(content, dict):
        content = json.dumps(content, indent=2)
    content = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def result_folder(folder, records=None, summary=None, server=None, log=None):
    artifacts = folder / "aiperf_artifacts"
    write(artifacts / "profile_export.jsonl", [record(), record(start=1)] if records is None else records)
    for path, content in [
        (artifacts / "profile_export_aiperf.json", summary),
        (artifacts / "server_metrics_export.json", server),
        (folder / "server.log", log),
    ]:
        if content is not None:
            write(path, content)
    return folder


def set_variables(monkeypatch, variables):
    """These, and none of AgentX's others."""
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def copy_of_case(shared_data, name, folder, unpack=True):
    case = shutil.copytree(shared_data / "aiperf" / name, folder / "a/b/c" / name, copy_function=shutil.copyfile)
    for path in [case, *case.rglob("*")]:
        path.chmod(0o755)
    for packed in case.rglob("*.gz") if unpack else ():
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return case

"""`aggregate`, `gate` and `whatif`."""

import json
import random
import shutil
from codecs import BOM_UTF8
from functools import partial

from harness import (
    IMPORT_NUMPY,
    PACELINE,
    PYTHON,
    SHARED,
    WORK,
    Command,
    bare_pass,
    beside,
    beside_bare,
    duckdb,
    made,
    memory_per_row,
    row,
    run_once,
    time_in_turn,
    workload,
)
from msgspec import Struct

SMALL = SHARED / "data/aiperf/mock-013-vllm"
REAL = SHARED / "data/aiperf/real-agentx-kimi-mi355x-c1"
EXPORT = "aiperf_artifacts/server_metrics_export.json"
TRACES = "datasets--semianalysisai--cc-traces-weka-made/snapshots/0"


class Stats(Struct):
    total: float | None = None
    sum: float | None = None
    max: float | None = None
    avg: float | None = None


class Series(Struct):
    endpoint_url: str
    labels: dict[str, str] | None
    stats: Stats


class Metric(Struct):
    series: list[Series]


class Export(Struct):
    metrics: dict[str, Metric]


class Entry(Struct):
    type: str
    out: int = 0


class Trace(Struct):
    id: str
    requests: list[Entry]


def with_export(folder, size, slices, damaged=False):
    """The small result, with its export grown to `size` by more engines and longer runs."""
    shutil.copytree(SMALL, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    metrics = json.loads((SMALL / EXPORT).read_text())["metrics"]
    with (folder / EXPORT).open("wb") as file:
        file.write(BOM_UTF8 * damaged + b'{\n  "metrics": {')
        for number, (name, metric) in enumerate(metrics.items()):
            one = metric["series"][0]
            piece = one["timeslices"][0] | ({"avg": float("nan")} if damaged else {})
            one = one | {"timeslices": [piece] * slices, "stats": one["stats"] | {"std": piece.get("avg")}}
            text = json.dumps(one, indent=2).replace("\n", "\n        ").encode()
            text = text.replace(b"mock-model", b"mock-\xff") if damaged else text
            file.write(b"," * bool(number) + f'\n    "{name}": {{"series": ['.encode())
            for engine in range(size // len(metrics) // len(text) + 1):
                file.write(b"," * bool(engine) + text.replace(b'"engine": "0"', b'"engine": "%d"' % engine))
            file.write(b"]}")
        file.write(b"\n  }\n}")


def with_traces(folder):
    """About 300 MB, nearly all block hashes, as in the real datasets."""
    rng = random.Random(3)
    (folder / TRACES).mkdir(parents=True, exist_ok=True)
    requests = [{"type": "n", "out": rng.randrange(2000), "hash_ids": list(range(30 * n))} for n in range(100)]
    text = json.dumps(requests)
    with (folder / TRACES / "traces.jsonl").open("w") as file:
        file.writelines(f'{{"id": "trace{number}", "requests": {text}}}\n' for number in range(390))


def aggregate(folder, *flags):
    variables = {"RESULT_FILENAME": "result", "KV_OFFLOADING": "none", "FRAMEWORK": "vllm", "TP": 8}
    return Command([PACELINE, "aggregate", *flags], variables | {"RESULT_DIR": folder, "AGENTIC_OUTPUT_DIR": WORK})


def rows():
    numpy = Command(IMPORT_NUMPY)
    full, lean = workload("aiperf", "--rows", 20_000), workload("aiperf", "--rows", 100_000, "--lean")
    yield from records(numpy, full, lean)
    yield from server_side()
    yield from gate(numpy, lean)
    yield from whatif(lean)


def records(numpy, full, lean):
    yield beside("aggregate", "a real hour, compressed", aggregate(REAL), "import numpy", numpy)
    yield beside("aggregate", "20,000 rows", aggregate(full), "DuckDB", duckdb(full), at_most=1.25)
    usual, baseline = time_in_turn(aggregate(lean), duckdb(lean))
    yield row("aggregate", "100,000 lean rows", usual, "DuckDB", baseline, at_most=1.25)
    call = "from paceline import aggregate; aggregate()"
    yield beside(
        "aggregate()",
        "100,000 lean rows",
        aggregate(lean)._replace(words=[PYTHON, "-c", call]),
        "DuckDB",
        duckdb(lean),
        runs=2,
        at_most=1.25,
    )
    [large] = time_in_turn(aggregate(workload("aiperf", "--rows", 1_000_000, "--lean")), runs=1)
    yield row("aggregate", "1,000,000 lean rows", large, "a tenth of the rows", usual, at_most=11)
    yield memory_per_row("aggregate", usual, large, 900_000)


def server_side():
    start_up = aggregate(SMALL)
    for key, name, slices in [
        ("export-2gb", "2 GB of server metrics", 3600),
        ("export-2gb-wide", "2 GB in many short series", 100),
        ("export-2gb-widest", "2 GB in series of 20 slices", 20),
    ]:
        clean = made(key, partial(with_export, size=2 * 10**9, slices=slices))
        bare = bare_pass("suite_aggregate:Export", clean / EXPORT)
        yield beside_bare("aggregate", name, aggregate(clean), start_up, bare, runs=1, at_most_mb=300)
        if slices != 100:
            damaged = made(f"{key}-damaged", partial(with_export, size=2 * 10**9, slices=slices, damaged=True))
            name = "the same with NaN, a BOM and bad bytes"
            yield beside_bare("aggregate", name, aggregate(damaged), start_up, bare, runs=1, at_most_mb=300)
    cache = made("traces", with_traces)
    ours, bare = aggregate(SMALL, "--hf-hub-cache", cache), bare_pass("suite_aggregate:Trace", cache)
    yield beside_bare("aggregate", "300 MB of traces", ours, start_up, bare, runs=3)


def gate(numpy, lean):
    rate = Command([PACELINE, "gate", REAL / "aiperf_artifacts", "--failed-request-threshold", 0.1])
    yield beside("gate", "an error rate", rate, "import numpy", numpy)
    run_once(aggregate(lean))
    limits = ["--max", "ttft.p90=1h", "--min", "e2e_norm_intvty.p90=0.1"]
    yield beside(
        "gate",
        "limits on a compact result",
        Command([PACELINE, "gate", WORK / "result.json", *limits]),
        "import numpy",
        numpy,
    )
    yield beside(
        "gate",
        "limits on 100,000 lean rows",
        Command([PACELINE, "gate", lean, *limits]),
        "DuckDB",
        duckdb(lean),
        runs=2,
    )


def whatif(lean):
    def command(benchmark, history):
        return Command([PACELINE, "whatif", benchmark, "--history", history])

    small, usual = workload("claude", "--copies", 6), workload("claude", "--copies", 60)
    for name, benchmark, history in [
        ("a real hour, 100 MB of history", REAL, small),
        ("a real hour, 1 GB of history", REAL, usual),
        ("100,000 lean rows, 100 MB of history", lean, small),
    ]:
        reading = Command([PACELINE, "report", benchmark, history, "--json"])
        yield beside("whatif", name, command(benchmark, history), "report on both", reading, runs=2)

"""`report` and `compare` on load generators' results."""

import gzip
import json
import random
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice

from harness import (
    IMPORT_NUMPY,
    PACELINE,
    PYTHON,
    RECORDS,
    ROOT,
    SHARED,
    Command,
    bare_pass,
    beside,
    beside_bare,
    duckdb,
    made,
    memory_per_row,
    row,
    time_in_turn,
    workload,
)

CASES = SHARED / "data/aiperf"
SOURCES = "paceline.sources.benchmarks"
SHAPE = f"{SOURCES}.aiperf:_Record"


def lean(rows=100_000):
    return workload("aiperf", "--rows", rows, "--lean")


def sweep(folder, runs):
    """The lean rows, dealt into the folders of a sweep with five repeats."""
    with (lean() / RECORDS).open("rb") as source:
        for number in range(runs):
            run = folder / f"concurrency_{number // 5 + 1}/profile_runs/trial_{number % 5 + 1:04}"
            run.mkdir(parents=True, exist_ok=True)
            (run / "profile_export.jsonl").write_bytes(b"".join(islice(source, 100_000 // runs)))


def compressed(folder):
    with (lean() / RECORDS).open("rb") as source, gzip.open(folder / "profile_export.jsonl.gz", "wb", 1) as target:
        shutil.copyfileobj(source, target)


def long_lines(folder):
    """Replies of 55,000 tokens, whose gaps make a line of 1 MB."""
    rng = random.Random(5)
    gaps = json.dumps({"value": [rng.uniform(10, 30) for _ in range(55_000)], "unit": "ms"}).encode()
    with (lean() / RECORDS).open("rb") as source, (folder / "profile_export.jsonl").open("wb") as target:
        target.writelines(b'%b,"inter_chunk_latency":%b}}\n' % (line[:-3], gaps) for line in islice(source, 300))


def guidellm(folder, requests):
    rng = random.Random(6)
    report = json.loads(gzip.decompress((CASES / "other-guidellm/benchmarks.json.gz").read_bytes()))
    for run in report["benchmarks"]:
        picks = rng.choices(run["requests"]["successful"], k=requests // 2)
        run["requests"]["successful"] = [pick | {"request_latency": rng.uniform(0.3, 3)} for pick in picks]
    (folder / "result.json").write_text(json.dumps(report))


def vllm(folder, requests):
    rng = random.Random(7)
    result = json.loads((CASES / "other-vllm-bench/result.json").read_text())
    picks = rng.choices(range(result["num_prompts"]), k=requests)
    result |= {name: [values[at] for at in picks] for name, values in result.items() if isinstance(values, list)}
    result |= {"completed": result["errors"].count(""), "itls": [gaps * 10 for gaps in result["itls"]]}
    (folder / "result.json").write_text(json.dumps(result))


def compact(folder, count):
    rng = random.Random(8)
    results = []
    for number in range(count):
        result = json.loads((CASES / "compact-agentx-sweep/results/tp8_c4.json").read_text())
        result["request_metrics"]["throughput"]["per_gpu"]["total_tput_tps"] = rng.uniform(1000, 6000)
        result["request_metrics"]["latency"]["intvty"]["p90"] = rng.uniform(5, 80)
        results.append(result | {"conc": number % 10 + 1, "hw": f"hardware{number // 10}"})
    (folder / "results.json").write_text(json.dumps(results, indent=2))


def made_apart(name, make):
    """In a process of its own, since the peak memory of every later child would start at ours."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(made, name, make).result()


def report(path, *flags):
    return Command([PACELINE, "report", path, "--json", *flags])


def compare(path):
    return Command([PACELINE, "compare", path, "--json", "--gpus", 8])


def call(name, path, **options):
    return Command([PYTHON, "-c", f"from paceline import {name}; {name}({str(path)!r}, **{options})"])


def rows():
    small = report(ROOT / "examples/aiperf")
    example, numpy = time_in_turn(small, Command(IMPORT_NUMPY))
    yield row("report", "the example", example, "import numpy", numpy)
    yield from aiperf(small)
    yield from other_shapes(small)
    yield from comparisons(numpy)


def aiperf(small):
    full, targets = workload("aiperf", "--rows", 20_000), {"at_most": 1.25, "at_most_mb": 150}
    yield beside("report", "AIPerf, 20,000 rows", report(full), "DuckDB", duckdb(full), runs=3, **targets)
    asked = report(lean(), "--by", "conversation,window", "--goodput", "ttft=5s,itl=50ms")
    usual, api, grouped, baseline = time_in_turn(report(lean()), call("report", lean()), asked, duckdb(lean()), runs=3)
    yield row("report", "AIPerf, 100,000 lean rows", usual, "DuckDB", baseline, **targets)
    yield row("report()", "AIPerf, 100,000 lean rows", api, "DuckDB", baseline, **targets)
    yield row("report --by --goodput", "AIPerf, 100,000 lean rows", grouped, "DuckDB", baseline)
    yield beside_bare("report", "AIPerf, 100,000 lean rows", report(lean()), small, bare_pass(SHAPE, lean()))
    [large] = time_in_turn(report(lean(1_000_000)), runs=1)
    yield row("report", "AIPerf, 1,000,000 lean rows", large, "a tenth of the rows", usual, at_most=12)
    yield memory_per_row("report", usual, large, 900_000)


def other_shapes(small):
    for name, folder in [
        ("AIPerf, 100,000 rows in 100 runs", made("results-sweep", partial(sweep, runs=100))),
        ("AIPerf, 100,000 rows, gzip", made("results-gzip", compressed)),
        ("AIPerf, 300 lines of 1 MB", made("results-long", long_lines)),
    ]:
        yield beside_bare("report", name, report(folder), small, bare_pass(SHAPE, folder), runs=3)
    for name, make, shape, count in [
        ("GuideLLM", guidellm, f"{SOURCES}.guidellm:_File", 50_000),
        ("vLLM", vllm, f"{SOURCES}.vllm_bench:_Result", 100_000),
    ]:
        files = [
            made_apart(f"results-{name}-{n}", partial(make, requests=n)) / "result.json" for n in (count // 10, count)
        ]
        tenth, ours = map(report, files)
        yield beside_bare("report", f"{name}, {count:,} requests", ours, small, bare_pass(shape, files[1]), runs=3)
        yield beside(
            "report", f"{name}, {count:,} requests", ours, "a tenth of the requests", tenth, runs=2, at_most=12
        )


def comparisons(numpy):
    arrays = [made_apart(f"results-compact-{count}", partial(compact, count=count)) for count in (100, 1000)]
    few, usual, many = time_in_turn(*map(compare, [CASES / "compact-agentx-sweep", *arrays]), runs=2)
    yield row("compare", "10 compact results", few, "import numpy", numpy)
    yield row("compare", "1,000 compact results", many, "a tenth of them", usual, at_most=12)
    raw, api, baseline = time_in_turn(compare(lean()), call("compare", lean(), gpus=8), duckdb(lean()), runs=2)
    yield row("compare", "100,000 lean rows, with the bootstrap", raw, "DuckDB", baseline)
    yield row("compare()", "100,000 lean rows, with the bootstrap", api, "DuckDB", baseline)
    [repeats] = time_in_turn(compare(made("results-sweep", partial(sweep, runs=100))), runs=2)
    yield row("compare", "100,000 rows in 100 runs", repeats, "DuckDB on one file", baseline)
    [large] = time_in_turn(compare(lean(1_000_000)), runs=1)
    yield row("compare", "1,000,000 lean rows", large, "a tenth of the rows", raw, at_most=12)

"""Each page beside `--json` on the same input, which for a million requests also imports the chart library."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from harness import (
    IMPORT_NUMPY,
    PACELINE,
    PYTHON,
    ROOT,
    Command,
    Row,
    beside,
    made,
    row,
    run_once,
    time_in_turn,
    workload,
)
from suite_forecasts import plan, run_rows
from suite_proxy import journal
from suite_usage import records

MILLION = 1_000_000
MOST_MB = 6


def results(count: int) -> Path:
    """Sweeps of ten loads, each with every percentile on every axis."""

    def make(folder: Path) -> None:
        pick, entries = random.Random(count), []
        for number in range(count):
            load, quality = 2 ** (number % 10), random.Random(number // 10).uniform(0.5, 1) * pick.uniform(0.9, 1.1)
            speed = 200 * quality / load**0.4
            rates = {stat: speed / (1 + at / 8) for at, stat in enumerate(("mean", "p50", "p75", "p90", "p95"))}
            seconds = {stat: 300 / rate for stat, rate in rates.items()}
            latency = {"e2e_norm_intvty": rates, "intvty": rates, "e2el": seconds, "ttft": seconds}
            metrics = {"latency": latency, "throughput": {"per_gpu": {"total_tput_tps": speed * load}}}
            entries.append({"hw": f"gpu{number // 10}", "conc": load, "model": "m", "request_metrics": metrics})
        (folder / "results.json").write_text(json.dumps(entries))

    return made(f"page-results-{count}", make) / "results.json"


def store(requests: int) -> Path:
    def make(home: Path) -> None:
        with open(seed := home / "seed.jsonl", "w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records(requests))
        run_once(Command([PACELINE, "ingest", seed], {"PACELINE_HOME": home}))
        seed.unlink()

    return made(f"page-store-{requests}", make)


def paged(input: str, *words: object, home: Path | None = None, target: bool = False) -> Iterator[Row]:
    page, env = made("pages", str) / "page.html", {"PACELINE_HOME": home} if home else {}
    commands = [Command([PACELINE, *words, *flags], env) for flags in (["--html", page], ["--json"])]
    bare, library = (Command([PYTHON, "-c", code]) for code in ("", "import vl_convert"))
    ours, plain, empty, imported = time_in_turn(*commands, bare, library, runs=3)
    allowed = plain._replace(seconds=plain.seconds + max(imported.seconds - empty.seconds, 0))
    job, size_mb = f"{words[0]} --html", page.stat().st_size / 1e6
    if not target:
        yield row(job, f"{input}; a page of {size_mb:.1f} MB", ours, "--json", plain)
        return
    yield row(job, input, ours, "--json and the chart library's import", allowed, at_most=1.5)
    yield Row(job, f"{input}: the page's size", f"{size_mb:.1f} MB", None, f"{MOST_MB} MB", size_mb / MOST_MB, 1)


def rows() -> Iterator[Row]:
    yield from paged("the example", "report", ROOT / "examples/aiperf")
    yield from paged("AIPerf, 100,000 requests", "report", workload("aiperf", "--rows", 100_000, "--lean"))
    yield from paged(
        "AIPerf, a million requests", "report", workload("aiperf", "--rows", MILLION, "--lean"), target=True
    )
    yield from paged("a journal of a million calls", "report", journal(MILLION), target=True)
    yield from paged("a store of a million requests", "report", home=store(MILLION), target=True)
    for count in (10, 500):
        yield from paged(f"{count} results", "compare", results(count))
    for tasks in (10, 1_000):
        yield from paged(f"{tasks:,} tasks", "estimate", plan(tasks))
    site, numpy = [PACELINE, "site", "--out", made("pages", str)], Command(IMPORT_NUMPY)
    yield beside("site", "the prior alone", Command(site), "import numpy", numpy, runs=3)
    usual, larger = time_in_turn(*(Command([*site, "--data", run_rows(n)]) for n in (1_000, 10_000)), runs=2)
    yield row("site", "10,000 rows", larger, "1,000 rows", usual, at_most=12)

"""The proxy beside NeMo Evaluator's, each held to one core, with the load and the mock server on another."""

import asyncio
import json
import os
import random
import resource
import shutil
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import uvloop
from harness import (
    PACELINE,
    PYTHON,
    SHARED,
    Command,
    Row,
    clean_environment,
    made,
    row,
    time_in_turn,
)
from proxy_load import CHUNKS, Load, Server

NEMO = {"0.3.0": ("3.12", 2), "0.2.8": ("3.12", 15)}
"""Each version's Python, and the multiple of its requests a second to reach."""
CORES = sorted(os.sched_getaffinity(0))
SIZES = (10_000, 100_000, 1_000_000)
ROUNDS = 3


def rows() -> Iterator[Row]:
    yield from reading()
    yield from restarting()
    yield from forwarding()


def nemo_python(version: str) -> Path:
    def install(folder: Path) -> None:
        wanted = NEMO[version][0]
        pyenv = sorted(Path(os.path.realpath(PYTHON)).parents[2].glob(f"{wanted}.*/bin/python"))
        python = str(pyenv[-1]) if pyenv else shutil.which(f"python{wanted}")
        if uv := shutil.which("uv"):
            subprocess.run([uv, "venv", "-q", "--clear", "-p", python or wanted, folder], check=True)
            installer = [uv, "pip", "install", "-q", "--compile-bytecode", "-p", folder]
        elif python:
            subprocess.run([python, "-m", "venv", folder], check=True)
            installer = [folder / "bin/pip", "install", "-q"]
        else:
            raise SystemExit(f"nemo-evaluator {version} needs uv or python{wanted} on PATH")
        subprocess.run([*installer, f"nemo-evaluator=={version}"], check=True)

    return made(f"nemo-{version}", install) / "bin/python"


@contextmanager
def started(words: list[object]) -> Iterator[subprocess.Popen]:
    """On the first core, with `.port`, once that accepts connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [*map(str, words), "--port", str(port)],
            env=clean_environment(Path(home)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:1]),
        ) as child,
    ):
        try:
            child.port = port
            while not accepts(port):
                if child.poll() is not None:
                    raise RuntimeError(f"{words} exited {child.returncode}")
                time.sleep(0.002)
            yield child
        finally:
            child.kill()


def accepts(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def mock_server() -> Iterator[tuple[asyncio.AbstractEventLoop, int]]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, CORES[-1:])
    loop = uvloop.new_event_loop()
    with closing(loop.run_until_complete(loop.create_server(Server, "127.0.0.1", 0, backlog=4096))) as server:
        yield loop, server.sockets[0].getsockname()[1]
    os.sched_setaffinity(0, CORES)


def peak_mb(child: subprocess.Popen) -> float:
    return int(Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def forwarding() -> Iterator[Row]:
    pythons = {version: nemo_python(version) for version in NEMO}
    with mock_server() as (loop, direct), tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        url = f"http://127.0.0.1:{direct}"
        ours = stack.enter_context(started([PACELINE, "proxy", url, "--state", f"{folder}/ours"]))
        ports = {"ours": ours.port, "direct": direct}
        for version, python in pythons.items():
            words = [python, SHARED / "tools/nemo_proxy.py", "--upstream", url, "--state", f"{folder}/{version}"]
            ports[version] = stack.enter_context(started(words)).port

        def in_turn(
            names: list[str], seconds: float, connections: int, **shape: object
        ) -> dict[str, tuple[float, float]]:
            """For each, the median over the rounds of replies a second and of median latency."""
            results: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
            for _ in range(ROUNDS):
                for name in names:
                    load = Load(ports[name], connections, **shape)
                    results[name].append(
                        (loop.run_until_complete(load.run(seconds)), statistics.median(load.latencies))
                    )
                    time.sleep(0.6 * (name == "ours"))  # our refresh must not run in a peer's turn
            return {name: tuple(map(statistics.median, zip(*runs, strict=True))) for name, runs in results.items()}

        got = in_turn(list(ports), 0.5, 1)
        added = {name: (latency - got["direct"][1]) * 1000 for name, (_, latency) in got.items()}
        for version in NEMO:
            beside = f"NeMo {version}, {added[version]:.3f} ms"
            yield Row(
                "proxy, added latency",
                "1 connection",
                f"{added['ours']:.3f} ms",
                None,
                beside,
                added["ours"] / added[version],
                1,
            )

        def rate(
            label: str, got: dict[str, tuple[float, float]], peer: str, unit: str, each: int = 1, **target: float
        ) -> Row:
            mine, theirs = got["ours"][0] * each, got[peer][0] * each
            beside = f"{'no proxy' if peer == 'direct' else f'NeMo {peer}'}, {theirs:,.0f} {unit}"
            return Row("proxy", label, f"{mine:,.0f} {unit}", peak_mb(ours), beside, mine / theirs, **target)

        got = in_turn(["ours", *NEMO], 2, 64)
        for version, (_, multiple) in NEMO.items():
            yield rate("64 connections, 1 kB prompts", got, version, "requests/s", at_least=multiple)
        got = in_turn(["ours", "0.3.0"], 0.5, 64, stream=True)
        yield rate(
            "64 streams, at the mock's limit (NeMo holds each back and counts no tokens)",
            got,
            "0.3.0",
            "chunks/s",
            CHUNKS,
        )
        got = in_turn(["ours", "0.3.0"], 0.5, 64, stream=True, model="fast")
        yield rate("64 streams, each sent at once", got, "0.3.0", "chunks/s", CHUNKS)
        got = in_turn(["ours", "0.3.0"], 1, 8, prompt_bytes=1 << 20)
        yield rate("8 connections, 1 MB prompts", got, "0.3.0", "requests/s", at_least=2)
        got = in_turn(["ours", "direct"], 0.5, 1000, stream=True)
        yield rate("1,000 open streams, at the mock's limit", got, "direct", "chunks/s", CHUNKS)


def restarting() -> Iterator[Row]:
    """From starting the process to the first forwarded reply."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    million = journal(SIZES[-1])
    with mock_server() as (loop, direct):
        for full in (False, True) * 5:
            with tempfile.TemporaryDirectory() as folder:
                if full:
                    shutil.copytree(million, folder, copy_function=os.symlink, dirs_exist_ok=True)
                began = time.perf_counter()
                with started([PACELINE, "proxy", f"http://127.0.0.1:{direct}", "--state", folder]) as proxy:
                    loop.run_until_complete(Load(proxy.port, 1).run(0.002))
                    seconds[full].append(time.perf_counter() - began)
    empty, loaded = map(statistics.median, seconds.values())
    yield Row(
        "proxy, restart", "1,000,000 calls", f"{loaded:.3f} s", None, f"empty start, {empty:.3f} s", loaded / empty, 3
    )


def reading() -> Iterator[Row]:
    shapes = {
        "journal": (journal, SIZES),
        "NeMo 0.3 traffic": (nemo_traffic, (5_000, 50_000, 500_000)),
        "NeMo 0.2 state": (nemo_state, (1_200, 12_000, 120_000)),
    }
    for name, (make, sizes) in shapes.items():
        folders = [make(size) for size in (10, *sizes)]
        reports = [Command([PACELINE, "report", folder, "--json"]) for folder in folders]
        tiny, *timings = time_in_turn(*reports, runs=2)
        for size, smaller, timing in zip(sizes, [tiny, *timings], timings, strict=False):
            beside = "a tenth of it" if smaller is not tiny else "10 calls"
            yield row("report", f"{name}, {size:,} calls", timing, beside, smaller, at_most=12)
    with tempfile.TemporaryDirectory() as out:
        words = [PACELINE, "proxy", "--rebuild", "--metrics-file", f"{out}/metrics.json", "--state"]
        small, large = time_in_turn(*(Command([*words, journal(size)]) for size in SIZES[:2]), runs=2)
    yield row("proxy --rebuild", f"{SIZES[1]:,} calls", large, "a tenth of it", small, at_most=12)


def _made(make):
    return lambda size: made(f"{make.__name__}-{size}", partial(make, size=size, chance=random.Random(size)))


@_made
def journal(folder: Path, size: int, chance: random.Random) -> None:
    """Eight samples of each prompt in four allocations, each of which sends 2% again."""
    keys = [f"{chance.getrandbits(64):016x}" for _ in range(max(size // 8, 1))]
    clock, part = 1_790_000_000 * 10**9, size // 4
    (folder / "journal").mkdir(exist_ok=True)
    for number in range(4):
        name = f"20260921T00000{number}Z-{number:012x}"
        with open(folder / f"journal/{name}.jsonl", "wb") as file:
            file.write(b'{"paceline_journal":1,"started":{"id":"%b","at_ns":%d}}\n' % (name.encode(), clock))
            for n in range(part):
                clock += 10**7
                made_tokens = int(chance.lognormvariate(6, 1)) + 1
                call = {"n": n, "api": "chat", "key": keys[(number * (part - part // 50) + n) % len(keys)]}
                call |= {
                    "start_ns": clock,
                    "end_ns": clock + (made_tokens + 9) * 10**7,
                    "ttft_ns": chance.randrange(10**8),
                }
                call |= {"status": 200, "model": "org/model-70b", "finish_reason": "stop"}
                call |= {"input_tokens": chance.randrange(40, 3000), "output_tokens": made_tokens}
                if chance.random() < 0.002:
                    call |= {"status": 503, "error": "HTTP 503"}
                file.write(msgspec.json.encode(call) + b"\n")
        clock += 3600 * 10**9


@_made
def nemo_traffic(folder: Path, size: int, chance: random.Random) -> None:
    with open(folder / "model_traffic.jsonl", "w") as file:
        for n in range(size):
            session, request = f"{chance.getrandbits(64):016x}", f"{chance.getrandbits(48):012x}"
            prompt, made_tokens = chance.randrange(40, 3000), chance.randrange(1, 9000)
            line = {
                "model_traffic_request_id": f"{session}:{request}",
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.123Z", time.gmtime(1_790_000_000 + n // 20)),
                "benchmark": f"benchmark{n * 4 // size}",
                "problem_idx": n // 4,
                "repeat": n % 4,
                "session_id": session,
                "adapter_request_id": request,
                "service": "model",
                "method": "POST",
                "path": "/chat/completions",
                "status_code": 200,
                "latency_ms": made_tokens * chance.uniform(8, 12),
                "model": "org/model-70b",
                "finish_reason": "stop",
                "usage": {
                    "prompt_tokens": prompt,
                    "completion_tokens": made_tokens,
                    "total_tokens": prompt + made_tokens,
                },
                "tool_calls": {"count": 0, "names": {}},
                "token_provenance": "provider_reported",
            }
            file.write(json.dumps(line) + "\n")


@_made
def nemo_state(folder: Path, size: int, chance: random.Random) -> None:
    shutil.copytree(SHARED / "data/nemo/legacy_state", folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for each in (folder, folder / "response_stats_cache"):
        each.chmod(0o755)
    with closing(sqlite3.connect(folder / "response_stats_cache/cache.db")) as database, database:
        values = [value for (value,) in database.execute("SELECT value FROM Cache WHERE rowid > 1")]
        more = [(f"{chance.getrandbits(128):032x}", chance.choice(values)) for _ in range(size - len(values))]
        database.executemany("INSERT INTO Cache (key, raw, value) VALUES (?, 1, ?)", more)

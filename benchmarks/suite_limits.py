"""Each stated limit, at it and past it, under a cap on memory and time. Any other outcome than the named one fails."""

import gzip
import json
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from pathlib import Path

from harness import PACELINE, PYTHON, ROOT, SHARED, WORK, Command, Row, made, run_once
from limit_client import pieces
from suite_aggregate import EXPORT, REAL, SMALL, aggregate
from suite_forecasts import MODELS, plan, run_rows
from suite_results import compact, made_apart

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CAP_MB = 2000
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
EXAMPLE = ROOT / "examples/aiperf"
_USAGE = b'"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}'


def rows() -> Iterator[Row]:
    for input, command in chain(plans(), files(), pages(), server_side(), traffic()):
        command = command._replace(cap_mb=command.cap_mb or CAP_MB)
        seconds, peak_mb = run_once(command)
        outcome = "refused" if command.exits == (2,) else "answered"
        yield Row(str(command.words[1]), input, f"{seconds:.3f} s", peak_mb, f"{outcome}, under {command.cap_mb:,} MB")


def paceline(*words: object, **options) -> Command:
    return Command([PACELINE, *words], **options)


def refusal(cause: str, *words: object) -> Command:
    return paceline(*words, exits=(2,), says=cause)


def written(name: str, content: Iterable[bytes]) -> Path:
    """`content` is made only if the file is not there yet."""

    def make(folder: Path) -> None:
        with gzip.open(folder / name, "wb", 1) if name.endswith(".gz") else open(folder / name, "wb") as file:
            file.writelines(content)

    return made(f"limit-{name}", make) / name


def listed(start: bytes, items: Iterable[object], end: bytes) -> Iterator[bytes]:
    yield start
    yield from (b"," * bool(number) + json.dumps(item).encode() for number, item in enumerate(items))
    yield end


def plans() -> Iterator[tuple[str, Command]]:
    def of(name: str, tasks: Iterable[dict[str, object]]) -> Path:
        return written(f"{name}.json", listed(b'{"agent_cap":8,"tasks":[', tasks, b"]}"))

    def chained(count: int, each: int) -> Iterator[dict[str, object]]:
        return ({"id": n, "kind": "docs", "depends_on": list(range(max(n - each, 0), n))} for n in range(count))

    def sorts(count: int) -> Iterator[dict[str, object]]:
        return ({"id": n, "kind": "docs", "model": f"model-{n}"} for n in range(count))

    yield "20,000 tasks", paceline("estimate", plan(20_000))
    yield "20,001 tasks", refusal("20,000", "estimate", plan(20_001))
    yield "nearly 1,000,000 dependencies", paceline("estimate", of("dense", chained(20_000, 50)))
    yield "over 1,000,000 dependencies", refusal("1,000,000", "estimate", of("denser", chained(20_000, 51)))
    yield "1,000 descriptions of work", paceline("estimate", of("sorts", sorts(1_000)))
    yield "1,001 descriptions of work", refusal("1,000", "estimate", of("more-sorts", sorts(1_001)))
    for size, cause in ((64 * MIB, None), (64 * MIB + 1, "64 MiB")):
        path = written(f"plan-{size}.json", pieces(b'{"tasks":[{"id":1,"kind":"docs","title":"', size, b'"}]}'))
        yield (
            f"a plan of {'over ' * bool(cause)}64 MiB",
            refusal(cause, "estimate", path) if cause else paceline("estimate", path),
        )
    yield "1,000 tasks, 25,000 draws", paceline("estimate", plan(1_000), "--draws", 25_000)
    yield "1,000 tasks, 25,001 draws", refusal("25,000", "estimate", plan(1_000), "--draws", 25_001)
    yield "JSON nested 100,000 deep", refusal("nested", "estimate", written("deep.json", [b"[" * 100_000]))
    people = (
        json.dumps(json.loads(line) | {"contributor": f"{n % 5_000:016x}", "model": MODELS[n % 4]}).encode() + b"\n"
        for n, line in enumerate(open(run_rows(10_000), "rb"))  # noqa: SIM115
    )
    yield "--data of 5,000 people", paceline("estimate", plan(10), "--data", written("people.jsonl", people))


def files() -> Iterator[tuple[str, Command]]:
    records = next(EXAMPLE.rglob("profile_export.jsonl")).read_bytes()
    for name, size in (("256 MiB", 256 * MIB - KIB), ("3 GiB, compressed", 3 * GIB)):
        content = chain([records], pieces(b'{"metadata":{"note":"', size, b'"}}\n'), [records])
        yield f"a line of {name}", paceline("report", written(f"line-{size}.jsonl{'.gz' * (size > GIB)}", content))
    deep = written("deep.jsonl", [records, b'{"error":' * 100_000, b"\n"])
    yield "a line nested 100,000 deep", paceline("report", deep)
    start = (SHARED / "data/aiperf/other-vllm-bench/result.json").read_bytes().rstrip(b"}\n") + b',"note":"'
    result = pieces(start, 3 * GIB, b'"}')
    yield "one document of 3 GiB, compressed", refusal("too little memory", "report", written("result.json.gz", result))
    yield "nearly 100,000 windows", paceline("report", REAL, "--by", "window", "--window", 0.036, "--json")
    yield "over 100,000 windows", refusal("100,000", "report", REAL, "--by", "window", "--window", 0.035)
    history = SHARED / "data/histories/claude-code/toolpath"
    for name, count in (("nearly 16 MiB of prices", 830_000), ("over 16 MiB of prices", 1_000_000)):
        prices = written(
            f"prices-{count}.csv", chain([b"model,input,output\n"], (b"model-%07d,1,2.5\n" % n for n in range(count)))
        )
        words = "report", history, "--prices", prices
        yield name, refusal("16 MiB", *words) if name.startswith("over") else paceline(*words)
    for name, size in (("a CSV cell of 16 MiB", 16 * MIB), ("a CSV cell of 3 GiB, compressed", 3 * GIB)):
        table = written(f"cell-{size}.csv{'.gz' * (size > GIB)}", pieces(b"duration_s,note\n60,x\n60,", size, b"\n"))
        words = "estimate", plan(10), "--data", table
        yield name, refusal(f"{table.name}:3: a line of over", *words) if size > GIB else paceline(*words)
    yield "a line of 256 MiB", paceline("validate", written("long.jsonl", pieces(b"{", 256 * MIB, b"}\n")), exits=(1,))
    yield "a million bad rows", paceline("validate", written("bad.jsonl", repeat(b"{}\n", 10**6)), exits=(1,))


def pages() -> Iterator[tuple[str, Command]]:
    def request(n: int) -> bytes:
        counts = {"input_tokens": 9, "output_tokens": 9, "end_ns": (1_500_000_000 + n * 3000) * 10**9}
        names = {"id": str(n), "model": f"model-{n % 20_000}", "project": f"/work/{n % 20_000}"}
        return json.dumps({"record": "request", "paceline_export": 1} | names | counts).encode() + b"\n"

    history, page = written("wide.jsonl", map(request, range(100_000))), WORK / "limit.html"
    yield "a page of 20,000 models and projects over 3,400 days", paceline("report", history, "--html", page)
    results = made_apart("results-compact-10000", partial(compact, count=10_000))
    yield "a page of 10,000 results", paceline("compare", results, "--html", page)
    yield "a page of 20,000 tasks", paceline("estimate", plan(20_000), "--html", page)
    yield "a quote of 501 characters", refusal("500", "estimate", plan(10), "--record", "--quoted", "x" * 501)


def server_side() -> Iterator[tuple[str, Command]]:
    def result(name: str, file: str, content: Iterable[bytes]) -> Path:
        def make(folder: Path) -> None:
            shutil.copytree(SMALL, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            for path in [folder, *folder.rglob("*")]:
                path.chmod(0o755)
            (folder / file).unlink(missing_ok=True)
            with gzip.open(folder / f"{file}.gz", "wb", 1) as target:
                target.writelines(content)

        return made(f"limit-{name}", make)

    for name, size, says in (("nearly 1 GiB", GIB - MIB, ""), ("3 GiB", 3 * GIB, "1 GiB")):
        folder = result(f"kept-{size}", EXPORT, pieces(b'{"metrics":{},"note":"', size, b'"}'))
        yield f"server metrics with {name} to keep, compressed", aggregate(folder)._replace(says=says)
    yield (
        "a server log of one 3 GiB line, compressed",
        aggregate(result("log", "server.log", pieces(b"", 3 * GIB, b""))),
    )


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        left = int(self.headers["Content-Length"])
        while left:
            left -= len(self.rfile.read(min(left, MIB)))
        kind, size = self.headers["X-Reply"].split()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if kind == "event" else "application/json")
        body = pieces(b'{"choices":[{"message":{"content":"', int(size), _USAGE)
        if kind == "event":
            body = chain([b"data: "], body, [b"\n\ndata: [DONE]\n\n"])
        elif kind == "zstd":
            self.send_header("Content-Encoding", "zstd")
            packer = zstd.ZstdCompressor()
            body = [b"".join(map(packer.compress, body)) + packer.flush()]
        self.end_headers()
        self.wfile.writelines(body)

    def log_message(self, *_: object) -> None:
        pass


def traffic() -> Iterator[tuple[str, Command]]:
    cases = {
        "a request of 1 GiB": (200, GIB - KIB, 0, "plain", KIB),
        "a request of 1 GiB in too little memory: 503": (503, GIB - KIB, 0, "plain", KIB),
        "a request of 3 GiB: 413": (413, 3 * GIB, 0, "plain", KIB),
        "1 MB of headers": (200, KIB, 10**6, "plain", KIB),
        "2 MB of headers: 431": (431, KIB, 2 * 10**6, "plain", KIB),
        "a reply of 256 MiB": (200, KIB, 0, "plain", 256 * MIB),
        "a reply of 3 GiB": (200, KIB, 0, "plain", 3 * GIB),
        "a reply of 3 GiB, compressed": (200, KIB, 0, "zstd", 3 * GIB),
        "a streamed event of 256 MiB": (200, KIB, 0, "event", 256 * MIB - KIB),
        "a streamed event of 3 GiB": (200, KIB, 0, "event", 3 * GIB),
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, case in cases.items():
            with tempfile.TemporaryDirectory() as state:
                words = f"http://127.0.0.1:{server.server_port}", "--port", 0, "--state", state
                client = PYTHON, ROOT / "benchmarks/limit_client.py", *case
                yield (
                    name,
                    paceline("proxy", *words, "--", *client, cap_mb=5000 if case[:2] == (200, GIB - KIB) else None),
                )
        server.shutdown()

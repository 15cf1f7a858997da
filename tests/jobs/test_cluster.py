import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import paceline
from paceline.jobs import cluster as cluster_job

distributed = pytest.importorskip("distributed", reason="needs the `cluster` extra")

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# Loaded into one worker, which then dies in the middle of the second piece that it reads.
DOOM = """
import itertools, os, signal
from paceline.sources.jsonl import Lines
def doomed(self, pieces=itertools.count(1), batches=Lines.batches):
    last = next(pieces) == 2
    for batch in batches(self):
        yield batch
        if last:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
Lines.batches = doomed
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self.scheduler = self.start("dask_scheduler", "--port", "0")
        self.client = distributed.Client(scheduler_file=str(self.file), timeout=60, set_as_default=False)
        self.address = json.loads(self.file.read_text())["address"]

    def start(self, program, *flags):
        words = [sys.executable, "-m", f"distributed.cli.{program}", "--scheduler-file", self.file, *LOOPBACK, *flags]
        self.processes.append(subprocess.Popen(words, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_worker(self, *flags):
        worker = self.start("dask_worker", "--nthreads", "1", "--no-nanny", "--local-directory", self.folder, *flags)
        self.client.wait_for_workers(len(self.processes) - 1, timeout=60)
        return worker


@pytest.fixture
def dask(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.client.close()
    for running in cluster.processes:
        running.kill()
        running.wait()


@pytest.fixture(scope="module")
def large_result(tmp_path_factory):
    """About 80 MB, which is ten pieces."""
    path = tmp_path_factory.mktemp("large") / "profile_export.jsonl"
    with path.open("w") as file:
        for n in range(10_000):
            start = 1_790_000_000 * 10**9 + n * 10**7
            metadata = {"x_request_id": str(n), "request_start_ns": start, "request_end_ns": start + 10**9}
            metrics = {"request_latency": 500 + n % 977, "output_sequence_length": 1 + n % 89, "text": "x" * 8000}
            print(json.dumps({"metadata": metadata, "metrics": metrics}), file=file)
    return path


def test_two_workers_give_the_same_bytes_even_if_one_is_killed(dask, process, large_result):
    (dask.folder / "doom.py").write_text(DOOM)
    dask.add_worker()
    doomed = dask.add_worker("--preload", dask.folder / "doom.py")
    local = process("report", large_result, "--json")
    assert local.json["totals"]["requests"] == 10_000
    remote = process("report", large_result, "--json", "--scheduler", dask.address)
    assert (remote.code, remote.out) == (0, local.out)
    assert doomed.wait(timeout=10) != 0
    sweep = ["compare", EXAMPLES / "sweep", "--gpus", "1", "--json"]
    assert process(*sweep, "--scheduler", dask.file).json == process(*sweep).json


def test_a_cluster_without_workers_is_given_up(dask, monkeypatch):
    monkeypatch.setattr(cluster_job, "NO_WORKERS_S", 1)
    with pytest.raises(paceline.Refused, match="no worker"), paceline.cluster(dask.address):
        paceline.report(EXAMPLES / "aiperf")


def test_a_scheduler_that_dies_is_reported(dask):
    with paceline.cluster(dask.address):
        dask.scheduler.kill()
        time.sleep(0.2)
        with pytest.raises(paceline.Refused, match="went away"):
            paceline.report(EXAMPLES / "aiperf")


def test_an_unreachable_scheduler_gets_one_line(process):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"{address}: cannot reach" in process("report", EXAMPLES / "aiperf", "--scheduler", address).refusal


def test_a_missing_extra_names_the_command_that_installs_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[cluster]"' in cli("report", EXAMPLES / "aiperf", "--scheduler", "x.json").refusal

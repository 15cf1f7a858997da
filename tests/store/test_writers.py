"""Real processes that write at once, and that are killed."""

import random
import subprocess
import sys
import time

import pytest
from builders.loading import stored
from builders.transcripts import Claude, write

from paceline.store.database import open_store

SESSIONS, TURNS = 120, 10
# Small pieces make many transactions, and so many places at which to be killed.
INGEST = """
import sys
import paceline.jobs.histories.ingest
from paceline.cli.main import main
from paceline.jobs.histories import history
from paceline.sources.histories import reading
reading.PIECE_BYTES, history.MAX_CHUNKS = 1, 20
print(flush=True)
sys.stdin.readline()
sys.exit(main(["ingest"]))
"""


def grow(home, round):
    for session in map(Claude, map(str, range(SESSIONS))):
        lines = [line for turn in range(TURNS) for line in session.turn((round * TURNS + turn) * 20)]
        write(session.path(home), lines, "a")


def started(count):
    """Ingests that have all finished importing before any begins."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-c", INGEST], **pipes) for _ in range(count)]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.write(b"\n")
        child.stdin.flush()
    return children


def assert_exact(rounds):
    history, turns = stored(), SESSIONS * TURNS * rounds
    assert (len(history.requests), sum(history.outputs), history.skipped) == (2 * turns, 30 * turns, {})
    assert history.spans == [("turn", 9)] * turns
    with open_store() as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_eight_ingests_at_once_all_succeed_and_count_everything_once(home):
    for round in range(2):
        grow(home, round)
        children = started(8)
        assert [(child.communicate()[1], child.returncode) for child in children] == [(b"", 0)] * 8
        for path in home.rglob("*.jsonl") if round else ():
            path.unlink()  # so that only what those eight stored is judged
    assert_exact(2)


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_kills_at_random_points_lose_and_double_nothing(home):
    chance, killed = random.Random(5), 0
    for round in range(3):
        grow(home, round)
        for _ in range(3):
            children = started(2)
            for child in children:
                time.sleep(chance.uniform(0, 0.025))
                child.kill()
            for child in children:
                child.communicate()
                killed += child.returncode == -9
    assert killed
    assert_exact(3)

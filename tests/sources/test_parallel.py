import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from paceline.sources.parallel import map_pieces, reading_on, while_workers_read

# A second thread rules out fork, as macOS and Windows do. There is no `__main__` guard.
UNGUARDED = """
import multiprocessing, operator, os, threading
from paceline.sources.parallel import map_pieces
multiprocessing.set_start_method("spawn")
threading.Thread(target=threading.Event().wait, daemon=True).start()
print("began")
print(os.getpid() in map_pieces(operator.call, [os.getpid] * 4, 1 << 30))
"""


def test_small_input_is_read_in_this_process():
    assert set(map_pieces(lambda _: os.getpid(), range(4), 1000)) == {os.getpid()}


def test_a_given_executor_does_the_work_in_order():
    with ThreadPoolExecutor(2) as pool, reading_on(pool):
        assert list(map_pieces(abs, [-1, -2, -3], 0)) == [1, 2, 3]
        pool.shutdown()
        with pytest.raises(RuntimeError, match="after shutdown"):
            list(map_pieces(abs, [-1], 0))


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("typed", [False, True], ids=["script", "notebook"])
def test_workers_do_not_run_the_users_code_again(tmp_path, typed):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED)
    done = subprocess.run([sys.executable, "-" if typed else script], input=UNGUARDED, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["began", "False"], "")


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_chore_is_done_only_while_there_are_workers_to_wait_for():
    done = []
    with while_workers_read(lambda: done.append(os.getpid())):
        assert (list(map_pieces(abs, [-1, -2], 0)), done) == ([1, 2], [])
        assert (list(map_pieces(abs, [-1, -2], 1 << 30)), done) == ([1, 2], [os.getpid()])

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import paceline
from paceline.facts.calls import METRICS_FILE


@pytest.mark.parametrize("restarted", [False, True])
def test_a_proxy_with_nothing_of_nemos_starts_without_numpy(tmp_path, restarted):
    state = tmp_path / "state"
    if restarted:
        paceline.rebuild(shutil.copytree(Path(__file__).parents[2] / "stored" / "journal-1", state))
        assert (state / METRICS_FILE).is_file()
    script = (
        "import sys, paceline\n"
        "with paceline.record('http://127.0.0.1:9', sys.argv[1]):\n"
        "    loaded = 'numpy' in sys.modules\n"
        "sys.exit(loaded)"
    )
    subprocess.run([sys.executable, "-c", script, state], check=True)

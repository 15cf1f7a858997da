import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from paceline.cli.main import main

SHARED = Path(__file__).resolve().parents[2] / "shared"
AGENT_VARIABLES = ("CLAUDE", "CODEX", "GEMINI", "OPENCODE", "CLINE", "XDG_", "PACELINE", "OPENAI", "ANTHROPIC")
OTHER_FOLDERS = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def _isolate(patch, home):
    for name in list(os.environ):
        if name.startswith(AGENT_VARIABLES) or name in OTHER_FOLDERS:
            patch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        patch.setenv(name, str(home))
    patch.setenv("PACELINE_HOME", str(home / "paceline"))


@pytest.fixture(autouse=True, scope="session")
def _session_home(tmp_path_factory):
    """Fixtures that outlive one test must not see the real home either."""
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("session-home"))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, with the agents' own folder variables unset."""
    folder = tmp_path_factory.mktemp("home")
    _isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("the sample data in ../shared/data is absent")
    return SHARED / "data"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line of an exit with code 2."""
        assert (self.code, self.out, len(self.err.splitlines())) == (2, "", 1), self
        return self.err


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*words):
        capsys.readouterr()
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def process():
    """Run the command line as a process of its own."""

    def run(*words, **options):
        command = [sys.executable, "-m", "paceline", *map(str, words)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run

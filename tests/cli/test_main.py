import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from paceline.cli.main import COMMANDS

EXAMPLE = Path(__file__).parents[2] / "examples/aiperf"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(cli, name):
    done = cli(name, "--help")
    assert (done.code, done.out.split()[:3]) == (0, ["usage:", "paceline", name])


def test_a_misspelt_command_or_flag_gets_one_line(cli):
    assert "did you mean `report`" in cli("reprot").refusal
    assert "--jsno" in cli("report", "--jsno").refusal


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("", "empty"), ("hello\n", "not in a format")])
def test_a_path_without_an_answer_names_the_cause(cli, tmp_path, content, cause):
    path = tmp_path / "résultats 1.jsonl"
    if content is not None:
        path.write_text(content)
    line = cli("report", path).refusal
    assert str(path) in line
    assert cause in line


def test_an_option_that_the_input_would_ignore_is_refused(cli):
    assert "--since does not apply" in cli("report", EXAMPLE, "--since", "7d").refusal


def _report_into(output):
    words = [sys.executable, "-m", "paceline", "report", EXAMPLE]
    done = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes")
def test_a_closed_pipe_ends_the_command_in_silence():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert _report_into(pipe) == (141, "")


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_closed_streams_are_no_fault():
    words = ["sh", "-c", '"$0" -m paceline report "$1" --json <&- >&-', sys.executable, EXAMPLE]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_one_line():
    with open("/dev/full", "wb") as full:
        assert _report_into(full) == (2, "paceline: No space left on device\n")


def test_a_terminal_that_lacks_a_character_still_gets_the_answer(process, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "日本")
    done = process("report", tmp_path / "日本", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.code, "\\u65e5\\u672c" in done.out) == (0, True)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_and_flags(cli):
    script = cli("completion", "bash").out

    def completed(*words):
        ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _shtab_paceline; echo ${{COMPREPLY[@]}}"
        return subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True).stdout.split()

    assert completed("paceline", "agg") == ["aggregate"]
    assert completed("paceline", "report", "--time") == ["--timezone"]

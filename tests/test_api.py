import ast
import subprocess
import sys
from pathlib import Path

import pytest

import paceline
from paceline.cli.main import COMMANDS

ONLY_COMMANDS = {"completion", "proxy"}  # the proxy's function is `record`


def test_each_command_is_a_function():
    assert all(callable(getattr(paceline, name)) for name in COMMANDS.keys() - ONLY_COMMANDS)


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(paceline.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and "paceline" in node.module]
    declared = {alias.name: node.module for node in imports for alias in node.names}
    assert declared == {name: getattr(paceline, name).__module__ for name in paceline.__all__}


def test_importing_the_package_loads_no_library():
    code = "import sys, paceline; print(*sys.modules)"
    assert not {"numpy", "msgspec"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_missing_path_is_refused(tmp_path):
    with pytest.raises(paceline.Refused, match="absent"):
        paceline.report(tmp_path / "absent")

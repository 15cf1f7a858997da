"""Imports what only an optional extra installs."""

from importlib import import_module
from types import ModuleType

from paceline.problems import Refused


def import_extra(module: str, extra: str, needed_for: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        command = f'pip install ".[{extra}]"'
        raise Refused(f"{needed_for} needs the `{extra}` extra: in a clone of paceline, run {command}") from None

"""Coding agents' histories."""

from pathlib import Path

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = ()


def folders_in_home(home: Path) -> list[Path]:
    """Where the agents keep histories under `home`, so that the rest of it is not searched."""
    return [folder for folder in [home / ".claude" / "projects"] if folder.is_dir()]

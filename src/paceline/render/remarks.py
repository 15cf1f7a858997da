"""Notes and long names, fitted to a terminal."""

from collections.abc import Sequence
from textwrap import fill

from paceline.render.terminal import shown

COLUMNS = 100


def remarks(notes: Sequence[str]) -> str:
    lines = [fill(shown(note), COLUMNS, initial_indent="  ", subsequent_indent="    ") for note in notes]
    return "\n".join(["Notes", *lines]) if lines else ""


def short(text: str, most: int) -> str:
    """Cut from the middle: names of runs and conversations tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: (most - 3) // 2]}...{text[-((most - 2) // 2) :]}"

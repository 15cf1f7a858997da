"""Notes and long names, fitted to a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import fill

from paceline.render.terminal import COLUMNS, shown, width_of


def wrapped(text: str, first: str = "", later: str = "") -> str:
    """`first` and `later` indent the first line and the rest."""
    return fill(shown(text), COLUMNS, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def remarks(notes: Sequence[str]) -> str:
    lines = [wrapped(note, "  ", "    ") for note in notes]
    return "\n".join(["Notes", *lines]) if lines else ""


def merged(notes_by_name: Mapping[str, Iterable[str]]) -> list[str]:
    """Each note once, after the names that it is about, unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, notes in notes_by_name.items():
        for note in notes:
            about.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes_by_name) > 1 else f"{_listed(names)}: {note}" for note, names in about.items()
    ]


def short(text: str, most: int) -> str:
    """In `most` columns. Cut from the middle: names of runs and conversations tend to differ at their ends."""
    cut = text = shown(text)
    kept = min(most, len(text))
    while width_of(cut) > most and kept > 4:
        cut, kept = f"{text[: (kept - 3) // 2]}...{text[-((kept - 2) // 2) :]}", kept - 1
    return cut


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")

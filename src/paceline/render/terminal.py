"""Plain-text building blocks. Whatever came from a user's files goes through `shown`."""

import unicodedata
from collections.abc import Mapping, Sequence

ABSENT = "-"
COLUMNS = 100
_HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def shown(text: object) -> str:
    """Spell out control characters, so that a name cannot move the cursor or forge a line."""
    plain = str(text)
    if plain.isprintable():
        return plain
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN else c for c in plain)


def table(rows: Sequence[Sequence[object]], left: int = 1, indent: str = "  ") -> str:
    """Align `left` columns to the left and the rest to the right. A header is just the first row."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [c + gap if i < left else gap + c for i, (c, gap) in enumerate(zip(row, gaps, strict=True))]
        lines.append((indent + "  ".join(padded)).rstrip())
    return "\n".join(lines)


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def count(number: int | None) -> str:
    return ABSENT if number is None else f"{number:,}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def figure(value: float | None) -> str:
    """Three significant digits, or all those before the point."""
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{fraction:.1%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    if 0 < seconds < 0.9995:
        return f"{figure(seconds * 1000)} ms"
    if seconds < 59.95:
        return f"{figure(seconds)} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes:02} min"


def skipped_block(counts: Mapping[str, int], first_at: Mapping[str, str]) -> str:
    """A place is never cut, since people open it. A long one has a line of its own."""
    lines = []
    for reason, number in counts.items():
        what = f"  {number:,} x {shown(reason)}"
        where = f" (first at {shown(first_at[reason])})" if reason in first_at else ""
        lines += [what, f"     {where}"] if where and width_of(what + where) > COLUMNS else [what + where]
    return "\n".join(["Skipped", *lines]) if lines else ""


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)

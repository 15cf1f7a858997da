"""Timelines as people quote them, such as `2-3 weeks` or `a couple of days`."""

import re
from contextlib import suppress

from paceline.problems import Refused
from paceline.words.durations import parse_duration

_COUNTS = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: number for number, word in enumerate(_COUNTS.split(), 1)} | {
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
}
_HEDGES = (
    r"about|around|roughly|approx(?:imately|\.)?|maybe|perhaps|probably|likely|between|in|within|just|only"
    r"|or so|of work|working|work|business|calendar|full|whole"
)
_REWRITES = (
    (rf"\b(?:{_HEDGES})(?![a-z])|[~≈]|-?ish\b|[.!?]+$", " "),
    (r"\s+", " "),
    (r"\b(twenty|thirty|forty|fifty)[- ]five\b", lambda found: str(_NUMBERS[found[1]] + 5)),
    (rf"\b(?:{'|'.join(_NUMBERS)})\b", lambda found: str(_NUMBERS[found[0]])),
    (r"(?<=\d),(?=\d\d?(?!\d))", "."),
    (r"\b(?:an? |1 )([a-z]+) and a half\b", r"1.5 \1"),
    (r"(\d+) and a half\b", r"\1.5"),
    (r"\b(?:a )?half[- ](?:an? )?", "0.5 "),
    (r"\b(?:a )?couple(?: of)?\b", "2"),
    (r"\b(?:a )?few\b|\bseveral\b", "3-5"),
    (r"\ban? (?=\d)", ""),
    (r"(?<=\d)-(?=[a-z])", " "),
    (r"\ban?\b", "1"),
    (r"^ ?(\d+) ([a-z]+) or (\d+) ?$", r"\1-\3 \2"),
)
_SPAN = re.compile(r"\s*(?:[-–—]+|\bto\b|\bor\b|(?<=\d) and\b)\s*")


def quoted_seconds(quote: str) -> tuple[float, float] | None:
    """The shortest and the longest reading; `None` for what is no plain length, such as `by Friday`."""
    text = quote.strip().lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    ends = _SPAN.split(text.strip())
    unit = re.match(r"[\d. ]+([a-z]+)", ends[-1])
    if not unit or len(ends) > 2:
        return None
    with suppress(Refused):
        lengths = [parse_duration(end if re.search("[a-z]", end) else end + unit[1]) for end in ends]
        if 0 < lengths[0] <= lengths[-1]:
            return lengths[0], lengths[-1]
    return None

"""Lengths of time as people type them."""

import re

from paceline.problems import Refused

MAX_SECONDS = 100 * 365 * 86400
_UNITS = {
    name: seconds
    for names, seconds in {
        "ms msec millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w wk wks week weeks": 7 * 86400,
        "mo month months": 30 * 86400,
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)(?:\s+and\s+|\s*,\s*|\s*)")


def parse_duration(text: str) -> float:
    """Seconds in `90`, `500ms`, `1h 30m` or `3 weeks`. A day is 24 hours, and a month 30 days."""
    typed = text.strip().lower()
    parts = _PART.findall(typed)
    if re.fullmatch(_NUMBER, typed):
        seconds = float(typed)
    elif parts and not _PART.sub("", typed) and all(unit in _UNITS for _, unit in parts):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    else:
        raise Refused(f"{text[:40]!r} is not a length of time; write it as 90, 500ms, 45m or 1h30m")
    if seconds > MAX_SECONDS:
        raise Refused(f"{text[:40]!r} is more than 100 years")
    return seconds

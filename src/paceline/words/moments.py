"""Time zones, dates and ages as people type them. A zone of `None` is the machine's."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from paceline.problems import Refused
from paceline.records import NS_PER_S
from paceline.words.durations import parse_duration

Moment = str | date | timedelta
"""As typed, or Python's own: a `timedelta` is an age."""

YEARS = range(1900, 9999)
_SPELLINGS = "2026-03-31, 2026-03, 2026-W14, 2026-03-31T09:00, today, 'last week' or an age such as 7d"
_MONTHS = "january february march april may june july august september october november december"
_NAMED_MONTH = re.compile(r"(?:(\d\d?)[ -])?([a-z]{3,9})\.?[ -](?:(\d\d?),? )?(\d{4})")


def parse_zone(name: str | tzinfo | None) -> tzinfo | None:
    if not isinstance(name, str):
        return name
    typed = name.strip()
    if typed.lower() == "local":
        return None
    if offset := re.fullmatch(r"(?:utc|gmt|z)|(?:utc|gmt)?([+-])([01]?\d):?([0-5]\d)?", typed.lower()):
        sign, hours, minutes = offset[1] or "+", int(offset[2] or 0), offset[3] or "00"
        return time.fromisoformat(f"00:00{sign}{hours:02}:{minutes}").tzinfo
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(typed)
    except (LookupError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    cities = [zone for lower, zone in known.items() if lower.endswith("/" + typed.lower().replace(" ", "_"))]
    if spelt := known.get(typed.lower().replace(" ", "_"), cities[0] if len(cities) == 1 else None):
        return ZoneInfo(spelt)
    raise Refused(f"--timezone: {typed[:40]!r} is no time zone; write it as Europe/Paris, UTC or +05:30")


def parse_span(flag: str, when: Moment, zone: tzinfo | None, now_ns: int) -> tuple[int, int]:
    """Where the day, week, month or year named by `when` starts and stops. A moment does both at once."""
    text = f"{when.total_seconds():f}s" if isinstance(when, timedelta) else str(when)
    typed = {"now": "0s"}.get(text.strip().lower(), text.strip().lower())
    try:
        if days := _days(typed, datetime.fromtimestamp(now_ns // NS_PER_S, zone).date()):
            return midnight_ns(days[0], zone), midnight_ns(days[1], zone)
        if re.match(r"\d{4}-?\d\d-?\d\d[t ]", typed):
            moment = datetime.fromisoformat(typed.upper())
            _check_year(moment.year)
            at_ns = round(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 10**6) * 1000
        elif typed[-1:].isalpha():
            at_ns = max(0, now_ns - round(parse_duration(typed.removesuffix("ago")) * NS_PER_S))
        else:
            raise ValueError(typed)
    except (ValueError, Refused):
        raise Refused(f"{flag}: {text[:40]!r} is not a date; write it as {_SPELLINGS}") from None
    return at_ns, at_ns


def midnight_ns(day: date, zone: tzinfo | None) -> int:
    """Days that a platform's clock cannot reach count as the nearest that it can."""
    reachable = min(max(day, date(1970, 1, 2)), date(2250, 1, 1))
    return int(datetime.combine(reachable, time(), zone).timestamp()) * NS_PER_S


def _days(typed: str, today: date) -> tuple[date, date] | None:
    """The first day, and the one after the last."""
    if typed in ("today", "yesterday"):
        first = today - timedelta(typed == "yesterday")
        return first, first + timedelta(1)
    if near := re.fullmatch(r"(this|last)[ _-](week|month|year)", typed):
        first = {"week": today - timedelta(today.weekday()), "month": today.replace(day=1)}.get(
            near[2], date(today.year, 1, 1)
        )
        spelling = {"week": "%G-w%V", "month": "%Y-%m", "year": "%Y"}[near[2]]
        typed = (first - timedelta(near[1] == "last")).strftime(spelling)
    elif named := _NAMED_MONTH.fullmatch(typed):
        [month] = (number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(named[2]))
        typed = "-".join(filter(None, (named[4], str(month), named[1], named[3])))
    if week := re.fullmatch(r"(\d{4})-?w(\d\d?)", typed):
        first = date.fromisocalendar(_check_year(int(week[1])), int(week[2]), 1)
        return first, first + timedelta(7)
    parts = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", typed) or re.fullmatch(
        r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", typed
    )
    if not parts:
        return None
    year, month = _check_year(int(parts[1])), int(parts[2] or 1)
    first = date(year, month, int(parts[3] or 1))
    if parts[3]:
        return first, first + timedelta(1)
    return first, date(year + month // 12, month % 12 + 1, 1) if parts[2] else date(year + 1, 1, 1)


def _check_year(year: int) -> int:
    if year not in YEARS:
        raise ValueError(year)
    return year

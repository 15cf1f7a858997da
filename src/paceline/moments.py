"""Time zones, dates and ages as people type them. A zone of `None` is the machine's."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from paceline.durations import parse_duration
from paceline.problems import Refused
from paceline.records import NS_PER_S

YEARS = range(1900, 9999)
_SPELLINGS = "2026-03-31, 2026-03, 2026-W14, 2026-03-31T09:00, today, yesterday or an age such as 7d"


def parse_zone(name: str | None) -> tzinfo | None:
    typed = "local" if name is None else name.strip()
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
    if spelt := known.get(typed.lower().replace(" ", "_")):
        return ZoneInfo(spelt)
    raise Refused(f"--timezone: {typed[:40]!r} is no time zone; write it as Europe/Paris, UTC or +05:30")


def parse_span(flag: str, text: str, zone: tzinfo | None, now_ns: int) -> tuple[int, int]:
    """Where the day, week, month or year named by `text` starts and stops. A moment does both at once."""
    typed = text.strip().lower()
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

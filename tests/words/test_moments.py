from zoneinfo import ZoneInfo

import pytest
from builders.usage import ns

from paceline import Refused
from paceline.words.moments import parse_span, parse_zone

NOW = ns("2026-03-31T23:30")


@pytest.mark.parametrize(
    ("text", "start", "stop"),
    [
        *((day, "2026-03-28T23:00", "2026-03-29T22:00") for day in ("2026-03-29", "20260329", " 2026/3/29 ")),
        ("2026-12", "2026-11-30T23:00", "2026-12-31T23:00"),
        ("2026", "2025-12-31T23:00", "2026-12-31T23:00"),
        ("2026-w01", "2025-12-28T23:00", "2026-01-04T23:00"),
        ("Today", "2026-03-31T22:00", "2026-04-01T22:00"),
        ("yesterday", "2026-03-30T22:00", "2026-03-31T22:00"),
        ("2026-01-05 09:00", "2026-01-05T08:00", "2026-01-05T08:00"),
        ("2026-01-05T09:00Z", "2026-01-05T09:00", "2026-01-05T09:00"),
        ("7 days ago", "2026-03-24T23:30", "2026-03-24T23:30"),
    ],
)
def test_dates_are_in_the_given_zone(text, start, stop):
    assert parse_span("--since", text, ZoneInfo("Europe/Paris"), NOW) == (ns(start), ns(stop))


@pytest.mark.parametrize(
    "text", ["01/02/2026", "2026-02-30", "2026-00", "2026-W54", "7", "", "soon", "0001-01-01T00:00"]
)
def test_what_is_ambiguous_or_no_date_is_refused(text):
    with pytest.raises(Refused, match=r"--since: .* is not a date"):
        parse_span("--since", text, None, NOW)


def test_zones_are_taken_in_any_letter_case_or_as_offsets():
    assert parse_zone("america/new york") == ZoneInfo("America/New_York")
    assert [parse_zone(name).utcoffset(None).total_seconds() for name in ("utc", "+05:30", "UTC-8")] == [
        0,
        19800,
        -28800,
    ]
    for name in ("Mars/Olympus", "Europe", "", "../x"):
        with pytest.raises(Refused, match="no time zone"):
            parse_zone(name)

import pytest

from paceline import Refused
from paceline.words.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("500ms", 0.5),
        (" 1H30M ", 5400),
        ("1.5 hours", 5400),
        ("1 hour and 5 min", 3900),
        ("3 weeks", 1814400),
    ],
)
def test_times_are_read_as_typed(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "-5", "nan", "1e9", "1h30", "1,5h", "1:30", "2-3 days", "5 parsecs", "9999 months"]
)
def test_what_is_unclear_is_refused(text):
    with pytest.raises(Refused):
        parse_duration(text)

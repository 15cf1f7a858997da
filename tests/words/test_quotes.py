import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.words.quotes import quoted_seconds

HOURS = {
    "3 weeks": (504, 504),
    "2-3 weeks": (336, 504),
    "2 – 3 Days.": (48, 72),
    "two to three days": (48, 72),
    "between 2 and 4 hours": (2, 4),
    "a couple of days": (48, 48),
    "a couple days or so": (48, 48),
    "a few hours": (3, 5),
    "a day or two": (24, 48),
    "about a week": (168, 168),
    "half a day": (12, 12),
    "half an hour": (0.5, 0.5),
    "an hour and a half": (1.5, 1.5),
    "two and a half hours": (2.5, 2.5),
    "1 hour and 30 minutes": (1.5, 1.5),
    "30 min - 1 hour": (0.5, 1),
    "forty-five minutes": (0.75, 0.75),
    "~2h": (2, 2),
    "1,5 h": (1.5, 1.5),
    "3 business days": (72, 72),
    "a 2-week": (336, 336),
    "1-2 months": (720, 1440),
}


@pytest.mark.parametrize("quote", HOURS)
def test_a_quote_is_read_as_people_mean_it(quote):
    assert quoted_seconds(quote) == tuple(3600 * hours for hours in HOURS[quote])


@pytest.mark.parametrize(
    "quote",
    ["by Friday", "3", "2-3", "a sprint", "weeks", "under an hour", "3+ days", "2027-01-05", "1,500 hours", "0 days"],
)
def test_what_is_no_plain_length_is_not_guessed(quote):
    assert quoted_seconds(quote) is None


@given(st.lists(st.sampled_from("a half or two - to and 1 .5 , few days h of couple ٣ ~".split())))  # noqa: SIM905
def test_any_words_give_a_rising_range_or_nothing(words):
    found = quoted_seconds(" ".join(words))
    assert found is None or 0 < found[0] <= found[1]

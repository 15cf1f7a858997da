import pytest

from paceline.metrics.histories.limits import limit_outlooks
from paceline.records import UsageLimit

MINUTE = 60 * 10**9
OPENED = 1_800_000_000 * 10**9


def reading(minute, percent, resets=300):
    return UsageLimit("codex", OPENED + minute * MINUTE, 18_000, percent / 100, resets and OPENED + resets * MINUTE)


def outlook(minute, *readings):
    [only] = limit_outlooks(readings, OPENED + minute * MINUTE)
    return only


def test_one_reading_gives_the_pace_since_the_window_opened():
    found = outlook(120, reading(120, 60))
    assert (found.burn_per_hour, found.reached_in_s) == pytest.approx((0.3, 80 * 60))
    assert found.resets_in_s == 180 * 60


def test_the_pace_is_that_of_the_last_hour():
    found = outlook(180, reading(170, 50), reading(30, 10), reading(100, 10))
    assert (found.burn_per_hour, found.reached_in_s) == pytest.approx((0.4, 75 * 60))


def test_the_limit_is_not_reached_if_the_reset_comes_first_or_work_has_stopped():
    assert outlook(240, reading(240, 40)).reached_in_s is None
    idle = outlook(200, reading(30, 90))
    assert (idle.burn_per_hour, idle.reached_in_s) == (0, None)


def test_an_earlier_window_and_the_first_minutes_say_nothing_of_the_pace():
    assert outlook(2, reading(-100, 5, resets=-1), reading(2, 1)).burn_per_hour is None
    assert limit_outlooks([reading(250, 99)], OPENED + 301 * MINUTE) == []


def test_a_full_limit_is_reached_now():
    assert outlook(60, reading(60, 100)).reached_in_s == 0


def test_readings_without_a_reset_give_a_pace_only_between_them():
    assert outlook(60, reading(60, 30, None)).burn_per_hour is None
    assert outlook(60, reading(30, 20, None), reading(60, 30, None)).burn_per_hour == pytest.approx(0.2)

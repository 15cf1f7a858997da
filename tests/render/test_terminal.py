import pytest

from paceline.render.terminal import duration, table


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0123, "12.3 ms"), (0.9999, "1.00 s"), (59.99, "1 min 00 s"), (3599.7, "1 h 00 min"), (5400, "1 h 30 min")],
)
def test_durations_carry_into_the_next_unit(seconds, text):
    assert duration(seconds) == text


def test_names_stay_text_and_columns_stay_aligned():
    rows = [["\x1b[2J\n", 1], ["[bold]", 22], ["日本", 3]]
    assert table(rows, indent="").splitlines() == ["\\x1b[2J\\n   1", "[bold]     22", "日本        3"]

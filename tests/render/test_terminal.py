import pytest

from paceline.render.remarks import short
from paceline.render.terminal import duration, skipped_block, table


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0123, "12.3 ms"), (0.9999, "1.00 s"), (59.99, "1 min 00 s"), (3599.7, "1 h 00 min"), (5400, "1 h 30 min")],
)
def test_durations_carry_into_the_next_unit(seconds, text):
    assert duration(seconds) == text


def test_names_stay_text_and_columns_stay_aligned():
    rows = [["\x1b[2J\n", 1], ["[bold]", 22], ["日本", 3]]
    assert table(rows, indent="").splitlines() == ["\\x1b[2J\\n   1", "[bold]     22", "日本        3"]


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("abcdefghi", "abcdefghi"),
        ("abcdefghij", "abc...hij"),
        ("日本語の名前", "日...名前"),
        ("\x1b" * 3, "\\x1...x1b"),
    ],
)
def test_a_long_name_is_cut_to_the_columns_that_it_fills(text, cut):
    assert short(text, 9) == cut


def test_a_long_place_is_kept_whole_on_a_line_of_its_own():
    lines = skipped_block({"torn": 1, "odd": 2}, {"torn": "a:1", "odd": "b" * 80}).splitlines()
    assert lines[1:] == ["  1 x torn (first at a:1)", "  2 x odd", f"      (first at {'b' * 80})"]

import json
import random
from typing import Annotated

import pytest
from msgspec import Meta, Struct

from paceline.problems import Skipped
from paceline.sources import json_columns
from paceline.sources.jsonl import Lines

DEFAULTS = {"kind": None, "word": "plain", "rare": None, "count": -1}


class Row(Struct):
    n: int
    kind: str | None = None
    word: Annotated[str, Meta(max_length=5)] = "plain"
    rare: float | None = None
    count: int = -1


def read(path, **options):
    skipped, rows = Skipped(), []
    lines = Lines(path, Row, skipped)
    lines.block_bytes = 300
    for batch in json_columns.column_batches(lines, **options):
        assert "kind" not in options or len(set(batch.of("kind"))) == 1
        columns = {name: batch.of(name, default) for name, default in (DEFAULTS | {"n": None}).items()}
        rows += [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return sorted(rows, key=lambda row: row["n"]), skipped.counts, lines.likely


@pytest.fixture(autouse=True)
def narrowing_at_once(monkeypatch):
    monkeypatch.setattr(json_columns, "WORTH_NARROWING", 1)


@pytest.mark.parametrize("options", [{}, {"kind": "kind"}, {"more_keys": True}])
@pytest.mark.parametrize("seed", range(12))
def test_what_the_first_lines_lacked_is_still_read(tmp_path, seed, options):
    chance = random.Random(seed)
    surprises = [{"word": f"w{i}"} for i in range(20)] + [{"rare": 0.5}, {"rare": None}, {"count": 3}, {"other": 1}] * 3
    surprises += [{"kind": None}, {"kind": "b"}, {"word": "plain"}] * 3
    written = [{"n": n, "kind": "a", "word": "same"} for n in range(300)]
    for row in chance.sample(written[30:], seed * 4):
        row |= chance.choice(surprises)
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in written))
    rows, skipped, likely = read(path, **options)
    assert rows == [{name: row.get(name, DEFAULTS.get(name)) for name in Row.__struct_fields__} for row in written]
    assert not skipped
    assert likely is not None


def test_a_late_bad_value_or_line_costs_only_itself(tmp_path):
    lines = [json.dumps({"n": n, "word": "same"}) for n in range(100)]
    lines[60], lines[80] = '{"n": 60, "word": "much too long"}', '{"n": 80, "wo'
    (path := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    rows, skipped, _ = read(path)
    assert [row["word"] for row in rows] == ["same"] * 60 + ["plain"] + ["same"] * 38
    assert skipped == {"invalid value in word": 1, "line is not valid JSON": 1}

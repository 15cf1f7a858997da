import json
import os

import pytest

from paceline.problems import Skipped
from paceline.sources import registry


@pytest.mark.parametrize("file_bytes", [1, 1 << 30], ids=["one core", "all cores"])
def test_a_folder_of_many_files_gives_each_once_and_in_order(tmp_path, monkeypatch, file_bytes):
    monkeypatch.setattr(registry, "_PIECE_FILES", 2)
    monkeypatch.setattr(registry, "_FILE_BYTES", file_bytes)
    rows = [tmp_path / f"é {number // 3}" / f"{number}.jsonl" for number in range(9)]
    for path in rows:
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"task_kind": "docs", "duration_s": 1}))
    (tmp_path / "é 1/other.jsonl").write_text("{}")
    os.link(rows[0], tmp_path / "é 2/the first again.jsonl")
    found = registry.find([tmp_path, rows[4]], skipped := Skipped())
    assert found == {"histories": {"agentpace": rows}}
    assert skipped.counts == {"file in no known format": 1}
    assert skipped.first_at == {"file in no known format": str(tmp_path / "é 1/other.jsonl")}

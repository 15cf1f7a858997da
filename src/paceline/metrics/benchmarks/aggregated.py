"""What `aggregate` answers."""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct


class Aggregated(Struct):
    path: Path
    result: dict[str, Any]
    """The compact result, rounded as it was written."""
    notes: list[str]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]

    def text(self) -> str:
        """As AgentX writes it: ASCII, Python's spelling of numbers, and no final newline."""
        return json.dumps(self.result, indent=2)

"""Recognises NeMo 0.3's rows without importing their reader, since every JSON Lines file is shown to it."""

from pathlib import Path


def recognises(path: Path, head: bytes) -> bool:
    lines = head.split(b"\n", 8)[:8]
    return any(all(key in line for key in (b'"problem_idx"', b'"status_code"', b'"session_id"')) for line in lines)

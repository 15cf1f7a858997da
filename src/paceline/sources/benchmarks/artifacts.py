"""Where AgentX's CI leaves AIPerf's files."""

import os
from pathlib import Path

from paceline.sources.compression import SUFFIXES, plain_name

ARTIFACTS = "aiperf_artifacts"
RECORDS = "profile_export.jsonl"
SUMMARY = "profile_export_aiperf.json"


def file_in(folder: Path, name: str) -> Path | None:
    """The file of that name, else its compressed form."""
    plain = os.path.join(folder, name)
    return next((Path(plain + suffix) for suffix in ("", *SUFFIXES) if os.path.isfile(plain + suffix)), None)


def run_files(folder: Path, name: str) -> list[Path]:
    """The file in the folder itself, else those in its direct sub-folders, by name."""
    if direct := file_in(folder, name):
        return [direct]
    children = sorted(folder.iterdir()) if os.path.isdir(folder) else []
    return [path for child in children if (path := file_in(child, name))]


def is_summary(path: Path) -> bool:
    return plain_name(path.name).endswith("_aiperf.json") and os.path.isfile(path)

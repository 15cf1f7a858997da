"""What went wrong in hooks, which may print nothing. A plain file: the fault may be the store itself."""

import time
from contextlib import suppress

from paceline.files import paceline_home

MAX_BYTES = 64 << 10
_NAME = "hook-errors.log"


def keep_error(message: str) -> None:
    with suppress(OSError):
        paceline_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(paceline_home() / _NAME, "a", encoding="utf-8", errors="backslashreplace") as log:
            if log.tell() < MAX_BYTES:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {' '.join(message.split())[:500]}\n")


def take_errors() -> list[str]:
    """Oldest first. Each is given once."""
    errors = []
    with suppress(OSError):
        errors = (paceline_home() / _NAME).read_text("utf-8", "replace").splitlines()
        (paceline_home() / _NAME).unlink()
    return errors

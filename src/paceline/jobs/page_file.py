"""Where a page may be written."""

import os
from pathlib import Path

from paceline.files import StrPath
from paceline.problems import Refused

SUFFIXES = (".html", ".htm")


def page_path(given: StrPath | None) -> Path | None:
    """Checked before the work. `--html` is easily taken for a switch, and the input after it must survive."""
    if given is None:
        return None
    path = Path(os.path.expanduser(given))
    if given in ("", "-") or path.is_dir():
        cause = "names no file" if given in ("", "-") else "is a folder"
        raise Refused(f"--html {given}: {cause}; give the page's own name, such as --html page.html")
    if path.is_file() and path.suffix.lower() not in SUFFIXES and not is_replaceable(path):
        raise Refused(f"--html {given}: this would write over a file that is not a page; name another")
    return path


def is_replaceable(file: Path) -> bool:
    """Whether it is empty, or a page that paceline wrote."""
    from paceline.render.pages.document import OPENING

    with open(file, encoding="utf-8-sig", errors="replace") as text:
        return text.read(len(OPENING)) in ("", OPENING)

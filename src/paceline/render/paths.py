"""Names that may or may not be paths."""

import re


def path_parts(name: str) -> list[str]:
    """Of either system's path. The slash of a closing tag, as in `</b>`, is part of a name."""
    return re.split(r"(?<!<)[/\\]", name.rstrip("/\\"))

"""Options that take several words."""

import re
from collections.abc import Sequence


def listed(words: str | Sequence[str] | None) -> list[str]:
    """`"a,b"` and `["a", "b"]` mean the same."""
    joined = words if isinstance(words, str) else ",".join(words or ())
    return list(dict.fromkeys(filter(None, map(str.strip, joined.split(",")))))


def plain(word: str) -> str:
    """What the spellings of a word share: `Claude Code`, `claude` and `claude-code`; `hook` and `hooks`."""
    return re.sub(r"[-_ ]|code$|cli$|s$", "", word.lower())

"""The public family inside a model's name, so that one model matches across providers and dates."""

import re
from functools import lru_cache

OTHER = "other"
"""Stands for any name that is not known to be public, since a private name can leak."""

# Every part is a fixed word or a short number, so nothing private can ride along.
_VERSION = r"\d{1,2}(?:[.-]\d{1,2}(?![\da-z]))?(?!\d)"
_DOTTED = r"\d{1,2}(?:\.\d{1,2})?(?!\d)"
_LINE = "(?:opus|sonnet|haiku|fable|mythos)"
_FAMILY = re.compile(
    r"(?<![a-z\d])(?:"
    rf"claude-(?P<line>{_LINE})-(?P<version>{_VERSION})"
    rf"|claude-(?P<version_first>{_VERSION})-(?P<line_last>{_LINE})"
    rf"|gpt-(?:oss-(?:20|120)b|{_DOTTED}o?(?:-(?:codex|mini|nano|pro|max|spark|turbo|sol|terra|luna|astra)\b)*)"
    rf"|gemini-{_DOTTED}-(?:pro|flash-lite|flash|ultra)"
    r"|o[134](?:-(?:mini|pro))?(?=$|[:@]|-(?:\d{4}|preview|low|medium|high))"
    r"|codex-mini"
    r")(?![a-z\d])"
)


@lru_cache(maxsize=4096)
def model_family(name: str) -> str:
    """`us.anthropic.claude-opus-4-5-20251101-v1:0` is `claude-opus-4-5`; an unknown name is `other`."""
    found = _FAMILY.search(re.sub(r"[\s_]+", "-", name[:400].strip().lower()))
    if not found:
        return OTHER
    if not (line := found["line"] or found["line_last"]):
        return found[0]
    version = (found["version"] or found["version_first"]).replace(".", "-").removesuffix("-0")
    # Anthropic has put the line before the version since Claude 4; gateways write either order.
    return f"claude-{version}-{line}" if int(version.partition("-")[0]) < 4 else f"claude-{line}-{version}"


def model_key(name: str) -> str:
    """The family, or else the name itself: two private models stay apart in what never leaves this machine."""
    family = model_family(name)
    return name.strip().lower() if family == OTHER else family

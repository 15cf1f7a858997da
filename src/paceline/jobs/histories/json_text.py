"""Changes a JSON text in place: what did not change keeps its spelling, spacing and comments."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_GONE = object()


def without_comments(text: str) -> str:
    """Comments become spaces, so that everything else keeps its line and column."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"\S", " ", found[0]) if found[0][0] == "/" else found[0], text)


def patched(text: str, tree: dict[str, Any]) -> str:
    """`text`, which is an object, made to say `tree`. New members go last."""
    editor = _Editor(text)
    start = editor.plain.index("{")
    old, end = _DECODER.raw_decode(editor.plain, start)
    return text[:start] + editor.value(_Member(None, old, start, start, end), tree, 0) + text[end:]


class _Member(NamedTuple):
    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


class _Editor:
    def __init__(self, text: str) -> None:
        self.text, self.plain = text, without_comments(text)
        indented = re.search(r'\n([ \t]+)"', self.plain)
        self.indent = indented[1] if indented else "  "
        self.line_end = "\r\n" if "\r\n" in text else "\n"

    def value(self, old: _Member, new: Any, depth: int) -> str:
        if old.value == new:
            return self.text[old.value_start : old.end]
        if type(old.value) is not type(new) or not isinstance(new, dict | list):
            return self._fresh(new, depth)
        members = list(self._members(old))
        fates, added = _aligned(members, new)
        # `body` ends with the last member that stays, and `loose` is the space and comments after that.
        body, loose, position = "", "", old.value_start + 1
        for member, fate in zip(members, fates, strict=True):
            gap, comma = self.text[position : member.start], self.plain.find(",", position, member.start) - position
            before, after = (gap[:comma], gap[comma + 1 :]) if comma >= 0 else ("", gap)
            if fate is _GONE:
                loose = _joined(loose, before + after)
            else:
                body += self._lead(loose, before, after, bool(body)) + self.text[member.start : member.value_start]
                body, loose = body + self.value(member, fate, depth + 1), ""
            position = member.end
        tail = _joined(loose, self.text[position : old.end - 1])
        if added:
            comments, line = tail.rstrip(), self.line_end + self.indent * (depth + 1)
            fresh = ",".join(line + name + self._fresh(value, depth + 1) for name, value in added)
            closing = tail[len(comments) :] if members else self.line_end + self.indent * depth
            body, tail = body + "," * bool(body) + comments + fresh, closing
        return self.text[old.value_start] + body + (tail if body or tail.strip() else "") + self.text[old.end - 1]

    @staticmethod
    def _lead(loose: str, before: str, after: str, has_comma: bool) -> str:
        return "," * has_comma + _joined(loose, before + after) if loose else before + "," * has_comma + after

    def _members(self, container: _Member) -> Iterator[_Member]:
        position = container.value_start + 1
        while (start := self._next(position)) < container.end - 1:
            key, key_end = _DECODER.raw_decode(self.plain, start) if type(container.value) is dict else (None, start)
            value, position = _DECODER.raw_decode(self.plain, value_start := self._next(key_end))
            yield _Member(key, value, start, value_start, position)

    def _next(self, position: int) -> int:
        return next(_BETWEEN.finditer(self.plain, position)).end()

    def _fresh(self, value: Any, depth: int) -> str:
        text = json.dumps(value, indent=self.indent, ensure_ascii=False)
        return text.replace("\n", self.line_end + self.indent * depth)


def _aligned(members: list[_Member], new: dict[str, Any] | list[Any]) -> tuple[list[Any], list[tuple[str, Any]]]:
    """What each member becomes, and the values to add, each with the text of its key."""
    if isinstance(new, dict):
        last = {member.key: member for member in members}  # of a repeated key, only the last counts
        fates = [_GONE if m.key not in new else new[m.key] if last[m.key] is m else m.value for m in members]
        return fates, [(f"{json.dumps(key)}: ", value) for key, value in new.items() if key not in last]
    fates, rest = [], new[::-1]
    for place, member in enumerate(members):
        fates.append(rest.pop() if len(members) - place <= len(rest) or rest[-1:] == [member.value] else _GONE)
    return fates, [("", value) for value in reversed(rest)]


def _joined(first: str, second: str) -> str:
    """The gaps on either side of a member that has gone, without its line. A `//` comment keeps its line end."""
    comments = first.rstrip()
    return (first if "//" in comments and not second.startswith(("\r", "\n")) else comments) + second

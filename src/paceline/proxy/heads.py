"""The heads of requests and replies: as they were sent, but for what belongs to one connection."""

from typing import NamedTuple

from paceline.proxy.upstream import Headers

_OF_THE_CONNECTION = {b"connection", b"keep-alive", b"proxy-connection", b"te", b"trailer", b"transfer-encoding"}
_NOT_SENT_UP = _OF_THE_CONNECTION | {b"host", b"content-length", b"expect", b"upgrade", b"proxy-authorization"}
_NOT_SENT_DOWN = _OF_THE_CONNECTION | {b"upgrade"}
_OF_THE_BYTES = {b"content-length", b"content-encoding"}


class Head(NamedTuple):
    lines: list[bytes]
    """Those to pass on."""
    values: dict[bytes, bytes]
    """All of them, by lower-case name."""


def request_head(headers: Headers) -> Head:
    return _sifted(headers, _NOT_SENT_UP)


def reply_head(headers: Headers, rewritten: bool = False) -> Head:
    return _sifted(headers, _NOT_SENT_DOWN | _OF_THE_BYTES if rewritten else _NOT_SENT_DOWN)


def _sifted(headers: Headers, dropped: set[bytes]) -> Head:
    lines, values = [], {}
    for header in headers:
        name = header[0].lower()
        values[name] = header[1]
        if name not in dropped:
            lines.append(b"%b: %b\r\n" % header)
    listed = values.get(b"connection", b"close").lower()
    if listed not in (b"keep-alive", b"close"):
        named = tuple(name.strip() + b":" for name in listed.split(b",") if name.strip() not in _OF_THE_BYTES)
        lines = [line for line in lines if not line.lower().startswith(named)]
    return Head(lines, values)

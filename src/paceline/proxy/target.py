"""UPSTREAM: where to connect, and where each path goes."""

import re
from base64 import b64encode
from urllib.parse import quote, unquote_to_bytes, urlsplit

from paceline.problems import Refused

_ENDPOINT = re.compile(r"(?:/chat)?/completions$|(?<=/v1)/(?:responses|messages|embeddings)$")
_VERSIONED = re.compile(rb"/v\d[a-z0-9]*(/openai)?$")
_URL_MARKS = "/%:@!$&'()*+,;=?"


class Target:
    """Its messages never quote the URL, which may hold a key."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            self.host = (parts.hostname or "").encode("idna").decode()
            port = parts.port
            path, query = quote(parts.path, _URL_MARKS), quote(parts.query, _URL_MARKS)
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        except ValueError:
            raise Refused("UPSTREAM has an invalid host or port; write it as http://host:8000/v1") from None
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:%-]+", self.host) or port == 0:
            raise Refused("UPSTREAM must be a URL such as http://host:8000 or https://host/v1")
        self.secure = parts.scheme == "https"
        self.port = port or (443 if self.secure else 80)
        self.authority = authority(self.host, port)
        self.origin = f"{parts.scheme}://{self.authority}"
        self.base = _ENDPOINT.sub("", path.rstrip("/")).encode()
        self.query = query.encode()
        self.authorization = None if parts.username is None else b"Basic " + b64encode(login)
        self._tails = [self.base[slash.start() :] for slash in re.finditer(b"/", self.base)]

    def path_for(self, path: bytes) -> bytes | None:
        """The client's path below the base path, with what they share said once; `None` if it would leave it."""
        if not self.base:
            return path
        if b".." in re.split(rb"[/\\;]", unquote_to_bytes(path)):
            return None
        for tail in self._tails:
            if path == tail or path.startswith(tail + b"/"):
                return self.base + path[len(tail) :]
        return self.base + (path[3:] if path.startswith(b"/v1/") and _VERSIONED.search(self.base) else path)


def authority(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")

"""What the proxy learns from a request, and the one change that it makes to one."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from paceline.facts.calls import Api
from paceline.sources.decoding import REJECTED, Undecodable, decoded

_APIS: tuple[tuple[Api, str], ...] = (
    # These repeat the usage of an earlier reply, or run no model.
    ("other", r"/(responses|completions|messages|threads|batches)/(?!compact$)."),
    ("chat", r"/chat/completions$"),
    ("completions", r"/completions$"),
    ("responses", r"/responses(/compact)?$"),
    ("embeddings", r"/embeddings$|/api/embed$|:(embedContent|batchEmbedContents)$"),
    ("messages", r"/messages$"),
    ("gemini", r"(:|%3A)(generateContent|streamGenerateContent)$"),
    ("ollama", r"/api/(chat|generate)$"),
)
_ASK = b',"stream_options":{"include_usage":true}}'
_SLACK_BYTES = 1024


class Asked(msgspec.Struct, gc=False):
    model: str | None = None
    stream: bool | None = None
    n: int | None = None
    stream_options: Any = msgspec.UNSET


_decode_any = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode_into


@lru_cache(maxsize=256)
def api_of(method: bytes, path: bytes) -> Api:
    if method != b"POST":
        return "other"
    text = path.decode("latin-1").rstrip("/")
    return next((api for api, pattern in _APIS if re.search(pattern, text)), "custom")


def read_request(path: bytes, body: bytes) -> tuple[Asked, str]:
    """With its key: the same for the same JSON, whatever its spacing and the order of its keys."""
    asked = None
    try:
        tree = _decode_any(body)
        # Room is made here, since msgspec crashes the process if it cannot grow a buffer itself.
        _encode_sorted(tree, content := bytearray(len(body) + _SLACK_BYTES))
    except REJECTED:
        content = bytearray(_as_python_writes(body))
    else:
        with suppress(*REJECTED):
            asked = msgspec.convert(tree, Asked)
    return asked or _salvaged(body), xxh3_64_hexdigest(content, seed=xxh3_64_intdigest(path))


def asking_for_usage(body: bytes, asked: Asked) -> bytes | None:
    """The body of a streamed request with `include_usage` set; `None` if it is set, or cannot be."""
    options = asked.stream_options
    if options is msgspec.UNSET:
        text = body.rstrip()
        return text[:-1] + _ASK if text.endswith(b"}") and b"\0" not in text[:4] else None
    if options is not None and (not isinstance(options, dict) or options.get("include_usage")):
        return None
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except REJECTED:
        return None
    return msgspec.json.encode({**fields, "stream_options": {**(options or {}), "include_usage": True}})


def digest(text: bytes) -> str:
    return sha256(text).hexdigest()[:16]


def nemo_key_of(body: bytes) -> str:
    return digest(_as_python_writes(body))


def _salvaged(body: bytes) -> Asked:
    try:
        return decoded(body, Asked)
    except Undecodable:
        return Asked()


def _as_python_writes(body: bytes) -> bytes:
    try:
        return json.dumps(json.loads(body), sort_keys=True).encode()
    except (ValueError, RecursionError):
        return body

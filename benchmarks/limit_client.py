"""Sends one call of a given size through the proxy, in little memory, and exits 1 unless the reply is as expected.

python benchmarks/limit_client.py STATUS REQUEST_BYTES HEADER_BYTES REPLY_KIND REPLY_BYTES
"""

import os
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

PIECE = b"word " * (1 << 16)


def pieces(start: bytes, size: int, end: bytes):
    yield start
    whole, rest = divmod(size - len(start) - len(end), len(PIECE))
    yield from [PIECE] * whole
    yield PIECE[:rest] + end


def main(status: str, request_bytes: str, header_bytes: str, kind: str, reply_bytes: str) -> bool:
    connection = HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
    headers = {"Content-Length": request_bytes, "X-Reply": f"{kind} {reply_bytes}"}
    headers |= {f"X-Padding-{n}": "x" * 50_000 for n in range(int(header_bytes) // 50_020)}
    start = b'{"model":"mock","stream":%b,"messages":[{"content":"' % (b"true" if kind == "event" else b"false")
    with suppress(ConnectionError):  # a refusal can come before all is sent
        connection.request("POST", "/v1/chat/completions", pieces(start, int(request_bytes), b'"}]}'), headers)
    reply = connection.getresponse()
    size = sum(map(len, iter(lambda: reply.read(1 << 20), b"")))
    return reply.status == int(status) and (status != "200" or kind == "zstd" or size >= int(reply_bytes))


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))

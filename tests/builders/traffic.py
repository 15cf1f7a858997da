"""A scripted upstream, clients, proxy processes and hand-made journals."""

import asyncio
import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from hashlib import md5
from pathlib import Path
from typing import NamedTuple

CHAT = "/v1/chat/completions"
SSE = {"Content-Type": "text/event-stream"}
PATIENCE_S = 30


def question(text="hi", **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


def usage(prompt, completion, **more):
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion, **more}


def completion(prompt=3, made=5, **more):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ok"}}
    return {"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage(prompt, made), **more}


def chunk(text=None, finish=None, index=0, **more):
    delta = {} if text is None else {"content": text}
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish}], **more}


def sse(*events):
    texts = (event if isinstance(event, str) else json.dumps(event, ensure_ascii=False) for event in events)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


class Request(NamedTuple):
    head: bytes
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def target(self):
        return self.head.split()[1].decode()

    @property
    def json(self):
        return json.loads(self.body)

    def reply(self, body, status=200, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin({"Content-Type": "application/json", **(headers or {}), "Content-Length": len(body)}, status)
        self.writer.write(body)

    def begin(self, headers, status=200):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.writer.write(f"HTTP/1.1 {status} Fine\r\n{lines}\r\n".encode())

    def stream(self, *pieces, headers=SSE):
        self.begin({**headers, "Transfer-Encoding": "chunked"})
        self.send(*pieces)

    def send(self, *pieces):
        """An empty piece ends the body."""
        for piece in pieces:
            self.writer.write(b"%x\r\n%b\r\n" % (len(piece), piece))


class Upstream:
    """Answers with `handle(request)`, which may be a coroutine."""

    def __init__(self, tls=None):
        self.handle = lambda request: request.reply(completion())
        self.requests, self.connections = [], 0
        self._loop = asyncio.new_event_loop()
        start = asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls, backlog=2048)
        self._server = self._loop.run_until_complete(start)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def later(self, action, *arguments):
        self._loop.call_soon_threadsafe(action, *arguments)

    def close(self):
        async def end():
            self._server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self.later(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve(self, reader, writer):
        self.connections += 1
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                request = Request(*await _message(reader), reader, writer)
                self.requests.append(request)
                if asyncio.iscoroutine(pending := self.handle(request)):
                    await pending


async def _message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = head.lower().partition(b"content-length:")[2].split()
    return head, await reader.readexactly(int(length[0]) if length else 0)


def connect(url):
    return http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE_S)


@contextmanager
def opened(url, body=None, path=CHAT, headers=None, method="POST"):
    body = body if isinstance(body, bytes) else json.dumps(body or question()).encode()
    with closing(connect(url)) as connection:
        connection.request(
            method, path, body if method == "POST" else None, {"Content-Type": "application/json", **(headers or {})}
        )
        with connection.getresponse() as response:
            yield response


def ask(url, *arguments, **options):
    """The response, with its body as `.body`."""
    with opened(url, *arguments, **options) as response:
        response.body = response.read()
        return response


def dial(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), PATIENCE_S)


def raw(url, request):
    """All that comes back until the proxy closes the connection."""
    with dial(url) as line, line.makefile("rb") as replies:
        line.sendall(request)
        return replies.read()


def posted(body, path=CHAT):
    text = json.dumps(body).encode()
    return b"POST %b HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (path.encode(), len(text), text)


def flood(url, bodies, connections=16):
    """Send until `bodies` or the proxy ends, and return the replies that came whole."""
    whole, waiting = [], iter(bodies)

    async def one():
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
            with closing(writer):
                for body in waiting:
                    writer.write(posted(body))
                    reply = (await _message(reader))[1]
                    if body.get("stream"):
                        whole.append(await reader.readuntil(b"data: [DONE]"))  # where an SDK stops
                        await reader.readuntil(b"\r\n0\r\n\r\n")
                    else:
                        whole.append(reply)

    async def everyone():
        await asyncio.wait_for(asyncio.gather(*(one() for _ in range(connections))), 4 * PATIENCE_S)

    asyncio.run(everyone())
    return whole


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


@contextmanager
def proxy_process(upstream_url, state, *words, **options):
    """`paceline proxy` with its address as `.url`; killed at the end if it still runs."""
    command = [sys.executable, "-m", "paceline", "proxy", upstream_url, "--state", state, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as child:
        try:
            said = ""
            while "forwarding " not in (line := child.stderr.readline()):
                assert line, said
                said += line
            child.url, child.said = line.split()[2], said
            yield child
        finally:
            child.kill()


def journal(state):
    """The calls in a state folder, read with nothing of paceline's."""
    lines = [
        line for path in sorted(Path(state, "journal").glob("*.jsonl")) for line in path.read_text().split("\n")[:-1]
    ]
    return [call for call in map(json.loads, filter(None, lines)) if "n" in call]


def metrics(state):
    return json.loads(Path(state, "eval_factory_metrics.json").read_text())


def stats(state):
    return metrics(state)["response_stats"]


def digest(name):
    return md5(str(name).encode()).hexdigest()[:16]


class Journal:
    """Writes segments by hand, one after the other in time."""

    def __init__(self, state):
        self.state = Path(state)
        self.clock_ns = 1_790_000_000 * 10**9
        self._segments = 0
        (self.state / "journal").mkdir(parents=True)

    def run(self, calls, finished=False, host="localhost"):
        """Each call is a prompt's name, or a dict of the line's fields with one under `prompt`."""
        self._segments += 1
        name = f"20260921T000000Z-{self._segments:012x}"
        lines = [{"paceline_journal": 1, "started": {"id": name, "at_ns": self.clock_ns, "host": host}}]
        for n, call in enumerate(calls):
            fields = dict(call) if isinstance(call, dict) else {"prompt": call}
            start, self.clock_ns = self.clock_ns + 1, self.clock_ns + 10**9 + 1
            line = {
                "n": n,
                "api": "chat",
                "key": digest(fields.pop("prompt", n)),
                "start_ns": start,
                "end_ns": self.clock_ns,
            }
            line |= {"status": 200, "input_tokens": 10, "output_tokens": 1} | fields
            lines.append({key: value for key, value in line.items() if value is not None})
        self.clock_ns += 10**9
        if finished:
            lines.append({"ended": {"at_ns": self.clock_ns, "calls": len(lines) - 1, "finished": True}})
        path = self.state / "journal" / f"{name}.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return path

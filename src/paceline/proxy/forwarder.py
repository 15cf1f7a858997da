"""The server: an event loop on a thread of its own that forwards calls and records them."""

import asyncio
import errno
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from paceline.allocator import reuse_large_blocks
from paceline.facts.calls import Call
from paceline.problems import Refused
from paceline.proxy.client import Client, Incoming
from paceline.proxy.exchange import Exchange
from paceline.proxy.journal import Segment
from paceline.proxy.prometheus import CONTENT_TYPE, Meters
from paceline.proxy.target import Target, authority
from paceline.proxy.upstream import Pool

READY_PATH = b"/paceline/ready"
METRICS_PATH = b"/paceline/metrics"
BACKLOG = 8192
DRAIN_S = 2.0


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise Refused(f"--port is a number from 0 to 65535, not {port}")
    if not host.strip():
        raise Refused("--host is empty; to listen on every interface, give 0.0.0.0")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"port {port} on {host} is in use; --port 0 takes a free one") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Refused(f"cannot listen on {authority(host, port)}: {cause}") from None
    except (TypeError, ValueError):
        raise Refused(f"--host {host!r} is not a host name") from None


class Forwarder:
    def __init__(
        self,
        target: Target,
        segment: Segment,
        *,
        ask_usage: bool,
        nemo_keys: bool,
        timeout_s: float | None,
        complain: Callable[[str], None],
    ) -> None:
        self.pool = Pool(target)
        self.segment = segment
        self.ask_usage = ask_usage
        self.nemo_keys = nemo_keys
        self.timeout_s = timeout_s
        self.host_line = f"Host: {target.authority}\r\n".encode()
        self.meters = Meters()
        self.clients: set[Client] = set()
        self.open_calls: set[Exchange] = set()
        self.model_paths: set[bytes] = set()
        """Paths of no known API that have answered with usage, so that their failures count too."""
        self.stopping = False
        self._complain = complain

    def start(self, listener: socket.socket) -> None:
        _raise_open_file_limit()
        reuse_large_blocks()  # those of large prompts
        if sys.platform == "win32":
            self._loop = asyncio.new_event_loop()
        else:
            import uvloop

            self._loop = uvloop.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._run(listener)], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Give the calls under way a moment to end, then record and break off the rest."""
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    def serve(self, client: Client, request: Incoming) -> None:
        target = self.pool.target
        asked, mark, query = request.target.partition(b"?")
        if asked == READY_PATH:
            client.answer(request, 200, b'{"ready":true}\n')
        elif asked == METRICS_PATH:
            client.answer(request, 200, self.meters.text(len(self.open_calls), self.segment.lost), CONTENT_TYPE)
        elif not asked.startswith(b"/"):
            client.refuse(request, 400, "this is a reverse proxy; give its address as the base URL")
        elif (path := target.path_for(asked)) is None:
            client.refuse(request, 400, "the path leads out of the upstream's base URL")
        else:
            if target.query and target.query not in query:
                mark, query = b"?", b"&".join(filter(None, (query, target.query)))
            client.exchange = exchange = Exchange(self, client, request, path, mark + query)
            self.open_calls.add(exchange)
            exchange.begin()

    def record(self, call: Call) -> None:
        self.segment.write(call)
        self.meters.add(call)

    def stop_asking(self) -> None:
        if self.ask_usage:
            self.ask_usage = False
            self._complain("the upstream rejects `stream_options`; streams that carry no usage will count as unknown")

    async def _run(self, listener: socket.socket) -> None:
        server = await self._loop.create_server(lambda: Client(self), sock=listener, backlog=BACKLOG)
        await self._stop.wait()
        self.stopping = True
        server.close()
        await self._until(lambda: not self.open_calls, DRAIN_S)
        for exchange in list(self.open_calls):
            exchange.fail("proxy stopped", 503)
        for client in list(self.clients):
            client.transport.close()
        await self._until(lambda: not self.clients, DRAIN_S)
        for client in list(self.clients):
            client.transport.abort()
        self.pool.close()
        await asyncio.sleep(0.001)  # for the transports to close

    async def _until(self, condition: Callable[[], bool], limit_s: float) -> None:
        deadline = self._loop.time() + limit_s
        while not condition() and self._loop.time() < deadline:
            await asyncio.sleep(0.005)


def _raise_open_file_limit() -> None:
    """A call takes two descriptors, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (10_240, 1 << 20 if hard == resource.RLIM_INFINITY else hard):  # macOS may refuse the second
            if 0 <= soft < wanted:
                with suppress(OSError, ValueError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

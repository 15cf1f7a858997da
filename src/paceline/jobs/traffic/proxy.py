"""Record live traffic."""

from __future__ import annotations

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from paceline.facts.calls import JOURNAL_FOLDER, METRICS_FILE, Progress, Rule, given_rule, rule_of
from paceline.files import StrPath, write_whole
from paceline.jobs.traffic.carry_over import carry_over
from paceline.jobs.traffic.refresher import Refresher
from paceline.problems import Refused
from paceline.proxy.forwarder import Forwarder, listen
from paceline.proxy.journal import Segment
from paceline.proxy.target import Target, authority
from paceline.sources.traffic.journal import segments_in

if TYPE_CHECKING:
    from paceline.jobs.traffic.live_figures import LiveFigures
    from paceline.metrics.report import Report

DEFAULT_STATE = "paceline-state"
SYNC_INTERVAL_S = 1.0
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Proxy:
    """A running proxy, and afterwards its figures."""

    def __init__(self, url: str, forwarder: Forwarder, state: Path, metrics_file: Path, rule: Rule) -> None:
        self.url = url
        """Such as `http://127.0.0.1:40123`: the base URL for Anthropic's and Gemini's SDKs."""
        self.base_url = url + (forwarder.pool.target.base.decode() or "/v1")
        """The base URL for OpenAI's SDK."""
        self.upstream = forwarder.pool.target.origin
        self.state = state
        self.metrics_file = metrics_file
        self.finished = True
        """Set it to `False` if the work is left undone, and a later run will send some of it again."""
        self._forwarder, self._rule = forwarder, rule

    @property
    def progress(self) -> Progress | None:
        """The state folder's counts as of a moment ago; `None` until they are first known."""
        return self._forwarder.meters.progress

    @property
    def open_calls(self) -> int:
        return len(self._forwarder.open_calls)

    @property
    def idle(self) -> bool:
        """Whether no call has come yet."""
        return not (self._forwarder.open_calls or self._forwarder.segment.calls)

    def report(self) -> Report:
        """On the whole state folder, as of now. Raises `Refused` if it holds no call."""
        return _report(self._figures, self._forwarder.segment.lost)

    @cached_property
    def _figures(self) -> LiveFigures:
        from paceline.jobs.traffic.live_figures import LiveFigures

        return LiveFigures(self.state, self.metrics_file, self._rule)


@contextmanager
def record(
    upstream: str,
    state: StrPath = DEFAULT_STATE,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    metrics_file: StrPath | None = None,
    address_file: StrPath | None = None,
    ask_usage: bool = True,
    timeout_s: float | None = None,
    dedupe: str | None = None,
    repeats: int | None = None,
    tell: Callable[[str], None] = logging.getLogger("paceline").warning,  # noqa: B008
) -> Iterator[Proxy]:
    """Forward calls to `upstream` and record them in `state`, for as long as the block runs.

    A block that ends without an exception has finished its work: nothing in a later run is a retry of it.
    The options are those of `paceline proxy`; `tell` hears what the command would print as remarks.
    """
    target, rule = Target(upstream), rule_of(dedupe, repeats)
    folder, file = _places(state, metrics_file)
    if timeout_s is not None and not timeout_s > 0:
        raise Refused("--timeout must be above zero; leave it out for no limit")
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        address, port = listener.getsockname()[:2]
        local = _EVERY_INTERFACE.get(address, address)
        if port == target.port and target.host in (host, local, "localhost", socket.gethostname()):
            raise Refused(f"UPSTREAM is this proxy's own address, port {port}")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            nemo = carry_over(folder, file, tell)
            segment = Segment(folder, target.host, rule, tell)
        except OSError as error:
            raise Refused(f"{error.filename or folder}: {error.strerror}") from None
        nemo_keys = nemo is not None and nemo.has_keys
        forwarder = Forwarder(
            target, segment, ask_usage=ask_usage, nemo_keys=nemo_keys, timeout_s=timeout_s, complain=tell
        )
        proxy = Proxy(f"http://{authority(local, port)}", forwarder, folder, file, rule)
        stack.callback(_write_last, proxy, segment, tell)
        stack.enter_context(_synced(segment, proxy))
        forwarder.start(listener.dup())
        listener.close()
        stack.callback(forwarder.stop)
        if address_file is not None:
            reachable = socket.gethostname() if address in _EVERY_INTERFACE else address
            write_whole(address_file, f"http://{authority(reachable, port)}\n")
            stack.callback(_remove, Path(address_file).absolute())

        def hear(news: Progress | str) -> None:
            if isinstance(news, str):
                tell(news)
            else:
                forwarder.meters.progress = news

        stack.callback(Refresher(folder, file, rule, hear).stop)
        yield proxy


def rebuild(
    state: StrPath = DEFAULT_STATE,
    *,
    metrics_file: StrPath | None = None,
    dedupe: str | None = None,
    repeats: int | None = None,
) -> Report:
    """Write the metrics file again from the journal, as after a kill or with another rule."""
    from paceline.jobs.traffic.live_figures import LiveFigures

    folder, file = _places(state, metrics_file)
    if not segments_in(folder):
        raise Refused(f"{folder / JOURNAL_FOLDER}: no journal here")
    figures = LiveFigures(folder, file, given_rule(dedupe, repeats))
    figures.write_last()
    return _report(figures)


def _places(state: StrPath, metrics_file: StrPath | None) -> tuple[Path, Path]:
    if not str(state):
        raise Refused("--state is empty")
    folder = Path(state).expanduser().absolute()
    file = folder / METRICS_FILE if metrics_file is None else Path(metrics_file).expanduser().absolute()
    if file.is_dir():
        raise Refused(f"{file}: is a folder; --metrics-file names a file")
    return folder, file


@contextmanager
def _synced(segment: Segment, proxy: Proxy) -> Iterator[None]:
    done = threading.Event()

    def sync() -> None:
        while not done.wait(SYNC_INTERVAL_S):
            segment.sync()

    thread = threading.Thread(target=sync, daemon=True)
    thread.start()
    try:
        yield
    except BaseException as stop:
        proxy.finished &= isinstance(stop, SystemExit) and not stop.code
        raise
    finally:
        done.set()
        thread.join()
        segment.close(proxy.finished)


def _write_last(proxy: Proxy, segment: Segment, tell: Callable[[str], None]) -> None:
    try:
        proxy._figures.write_last(segment.lost)
    except (OSError, Refused) as error:
        tell(f"ERROR: {proxy.metrics_file} is out of date ({getattr(error, 'strerror', None) or error})")


def _report(figures: LiveFigures, lost_calls: int = 0) -> Report:
    from paceline.jobs.traffic.report_traffic import reported
    from paceline.metrics.report import report_of
    from paceline.sources.traffic.gather import has_calls, no_calls

    figures.catch_up()
    traffic = figures.traffic(lost_calls)
    if not has_calls(traffic.recording):
        raise no_calls(traffic.recording, figures.skipped)
    return report_of([], [reported(traffic)], None, figures.skipped)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            path.unlink()

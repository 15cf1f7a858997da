from contextlib import closing, contextmanager

import pytest
from builders.traffic import Upstream, journal

from paceline.facts.calls import Rule
from paceline.proxy.forwarder import Forwarder, listen
from paceline.proxy.journal import Segment
from paceline.proxy.target import Target


@pytest.fixture
def upstream():
    with closing(Upstream()) as server:
        yield server


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state é"


@pytest.fixture
def forwarding(state):
    """The server alone, without the process that refreshes figures."""

    @contextmanager
    def start(url, ask_usage=True, timeout_s=None):
        remarks = []
        segment = Segment(state, "localhost", Rule(), remarks.append)
        server = Forwarder(
            Target(url), segment, ask_usage=ask_usage, nemo_keys=False, timeout_s=timeout_s, complain=remarks.append
        )
        listener = listen("127.0.0.1", 0)
        server.url, server.remarks = f"http://127.0.0.1:{listener.getsockname()[1]}", remarks
        server.calls = lambda: journal(state)
        server.start(listener)
        try:
            yield server
        finally:
            server.stop()
            segment.close(finished=False)

    return start


@pytest.fixture
def proxy(upstream, forwarding):
    with forwarding(upstream.url) as server:
        yield server

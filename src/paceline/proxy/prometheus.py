"""This process's counters and the whole recording's figures, in Prometheus's text format."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from paceline.facts.calls import Call, Progress

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)


class Histogram:
    def __init__(self) -> None:
        self._counts = [0] * (len(BUCKETS_S) + 1)
        self._sum_ns = 0

    def add(self, nanoseconds: int) -> None:
        self._counts[bisect_left(BUCKETS_S, nanoseconds / 1e9)] += 1
        self._sum_ns += nanoseconds

    def series(self) -> dict[str, float]:
        edges = (f'_bucket{{le="{edge}"}}' for edge in (*BUCKETS_S, "+Inf"))
        below = dict(zip(edges, accumulate(self._counts), strict=True))
        return {**below, "_sum": self._sum_ns / 1e9, "_count": sum(self._counts)}


class Meters:
    def __init__(self) -> None:
        self.progress: Progress | None = None
        self._calls: defaultdict[tuple[int, bool], int] = defaultdict(int)
        self._prompt = self._completion = self._unknown = 0
        self._latency, self._ttft = Histogram(), Histogram()

    def add(self, call: Call) -> None:
        if call.api == "other":
            return
        self._calls[call.status, call.error is None] += 1
        if call.error:
            return
        self._latency.add(call.end_ns - call.start_ns)
        if call.ttft_ns >= 0:
            self._ttft.add(call.ttft_ns)
        if call.input_tokens < 0 or call.output_tokens < 0:
            self._unknown += 1
        self._prompt += max(call.input_tokens, 0) + max(call.cache_read_tokens, 0) + max(call.cache_write_tokens, 0)
        self._completion += max(call.output_tokens, 0)

    def text(self, open_calls: int, lost: int) -> bytes:
        calls = {
            f'{{status="{status}",outcome="{"success" if good else "failure"}"}}': number
            for (status, good), number in self._calls.items()
        }
        families = [
            _family("calls_total", "counter", "Model calls, retries included.", calls),
            _family("tokens_total", "counter", "Tokens of successes.", _by_kind(self._prompt, self._completion)),
            _family("unknown_usage_total", "counter", "Successes without token counts.", {"": self._unknown}),
            _family("journal_lost_total", "counter", "Calls that could not be written.", {"": lost}),
            _family("open_calls", "gauge", "Calls under way.", {"": open_calls}),
            _family("latency_seconds", "histogram", "Latency of successes.", self._latency.series()),
            _family("ttft_seconds", "histogram", "Time to first token of successes.", self._ttft.series()),
        ]
        if whole := self.progress:
            tokens = _by_kind(whole.prompt_tokens, whole.completion_tokens)
            families += [
                _family("samples", "gauge", "Counted successes in the state folder.", {"": whole.samples}),
                _family("retries", "gauge", "Retries in the state folder.", {"": whole.retries}),
                _family("sample_tokens", "gauge", "Tokens of the counted successes.", tokens),
            ]
        return "".join(families).encode()


def _by_kind(prompt: int, completion: int) -> dict[str, float]:
    return {'{kind="prompt"}': prompt, '{kind="completion"}': completion}


def _family(name: str, kind: str, meaning: str, series: Mapping[str, float]) -> str:
    lines = (f"paceline_{name}{rest} {value}\n" for rest, value in series.items())
    return f"# HELP paceline_{name} {meaning}\n# TYPE paceline_{name} {kind}\n{''.join(lines)}"

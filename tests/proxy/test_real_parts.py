"""Real SDKs against a mock; and, where they are installed, llama.cpp, lm-evaluation-harness and NeMo."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress

import anthropic
import openai
import pytest
from builders.traffic import ask, chunk, completion, journal, proxy_process, question, sse, stats, until, usage

from paceline.jobs.report import report
from paceline.jobs.traffic.proxy import record

ASKED = {
    "model": "smollm2",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "max_tokens": 4,
}
NEMO_WITH_CACHE = """
import sys
from nemo_evaluator.adapters.adapter_config import AdapterConfig
from nemo_evaluator.adapters.server import _run_adapter_server

url, out, port = sys.argv[1:]
cache = {"name": "caching", "config": {"cache_dir": out + "/cache", "reuse_cached_responses": True}}
counting = {"name": "response_stats", "config": {"cache_dir": out + "/response_stats_cache"}}
_run_adapter_server(url, out, AdapterConfig(interceptors=[cache, {"name": "endpoint"}, counting]), int(port))
"""


def installed(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return os.environ[variable]


@contextmanager
def serving(command_for, ready, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def up():
        assert child.poll() is None, "the server ended"
        with suppress(OSError):
            return ready(ask(url, path="/health", method="GET").status)

    with subprocess.Popen(
        command_for(str(port)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as child:
        try:
            until(up)
            yield url
        finally:
            child.kill()


@pytest.fixture(scope="module")
def llama():
    server, model = (
        installed("LLAMA_SERVER", "llama.cpp's llama-server"),
        installed("LLAMA_MODEL", "a small GGUF model"),
    )
    words = "--alias smollm2 --host 127.0.0.1 -c 1024 -np 2 -t 1 --offline --embeddings --pooling mean --metrics"
    with serving(
        lambda port: [server, "-m", model, "--port", port, *words.split()], lambda status: status == 200
    ) as url:
        yield url


def generated(llama):
    """By the server's own counter."""
    lines = ask(llama, path="/metrics", method="GET").body.decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("llamacpp:tokens_predicted_total"))


def test_the_openai_sdk_streams_without_seeing_the_usage_chunk(upstream, proxy):
    upstream.handle = lambda request: request.stream(
        sse(chunk("a"), chunk("b", "stop"), {"choices": [], "usage": usage(3, 2)}, "[DONE]"), b""
    )
    with openai.OpenAI(base_url=proxy.url + "/v1", api_key="k") as client:
        assert [part.choices[0].delta.content for part in client.chat.completions.create(**ASKED, stream=True)] == [
            "a",
            "b",
        ]
    assert proxy.calls()[0]["output_tokens"] == 2


def test_the_anthropic_sdk_gets_the_usage_that_is_recorded(upstream, proxy):
    message = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "content": [],
        "usage": {"input_tokens": 3, "output_tokens": 1},
    }
    events = [
        {"type": "message_start", "message": message},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 6}},
        {"type": "message_stop"},
    ]
    streamed = [f"event: {event['type']}\n".encode() + sse(event) for event in events]
    upstream.handle = lambda request: (
        request.stream(*streamed, b"") if request.json.get("stream") else request.reply(message)
    )
    with anthropic.Anthropic(base_url=proxy.url, api_key="k") as client, client.messages.stream(**ASKED) as stream:
        got = [stream.get_final_message(), client.messages.create(**ASKED)]
    assert [m.usage.output_tokens for m in got] == [call["output_tokens"] for call in proxy.calls()] == [6, 1]


def test_an_sdk_that_times_out_and_retries_makes_one_sample(upstream, proxy, state):
    def handle(request):
        if len(upstream.requests) == 1:
            request.reply({}, 429, {"retry-after-ms": "1"})
        elif b"retry-count: 1" not in request.head:
            request.reply(completion())

    upstream.handle = handle
    with openai.OpenAI(base_url=proxy.url + "/v1", api_key="k", timeout=0.5, max_retries=5) as client:
        client.chat.completions.create(**ASKED)
    assert (1, 499) in [(call.get("attempt"), call["status"]) for call in proxy.calls()]
    assert report(state).totals.requests == 1


def test_an_sdk_raises_on_a_cut_stream(upstream, proxy):
    upstream.handle = lambda request: (request.stream(sse(chunk("a"))), request.writer.close())
    with (
        openai.OpenAI(base_url=proxy.url + "/v1", api_key="k") as client,
        pytest.raises(Exception, match=r"incomplete|Connection"),
    ):
        list(client.chat.completions.create(**ASKED, stream=True))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_both_sdks_against_llama_cpp_total_what_the_server_sent(llama, tmp_path):
    with (
        record(llama, tmp_path) as proxy,
        openai.OpenAI(base_url=proxy.base_url, api_key="k", max_retries=0) as one,
        anthropic.Anthropic(base_url=proxy.url, api_key="k", max_retries=0) as other,
    ):
        before, chat = generated(llama), one.chat.completions.create
        shown = list(chat(**ASKED, stream=True, stream_options={"include_usage": True}))[-1].usage
        hidden = list(chat(**ASKED, stream=True))
        completing = {"model": "smollm2", "prompt": "One, two,", "max_tokens": 4}
        older = [shown, chat(**ASKED).usage, one.completions.create(**completing).usage]
        older.append(list(one.completions.create(**completing, stream=True))[-1].usage)
        asking = {"model": "smollm2", "input": "Count to ten.", "max_output_tokens": 4}
        newer = [
            one.responses.create(**asking).usage,
            list(one.responses.create(**asking, stream=True))[-1].response.usage,
        ]
        with other.messages.stream(**ASKED) as stream:
            theirs = [stream.get_final_message().usage, other.messages.create(**ASKED).usage]
        embedded = one.embeddings.create(model="smollm2", input="Paris is a city.").usage.prompt_tokens
        one.models.list()
    assert all(part.choices for part in hidden)
    prompt = sum(u.prompt_tokens for u in [*older, shown]) + sum(u.input_tokens for u in newer + theirs) + embedded
    prompt += sum(u.cache_read_input_tokens for u in theirs)
    expected = {
        "count": 10,
        "successful_count": 10,
        "total_prompt_tokens": prompt,
        "total_completion_tokens": generated(llama) - before,
    }
    assert expected.items() <= stats(tmp_path).items()
    assert len([call for call in journal(tmp_path) if "ttft_ns" in call]) == 5


def test_lm_evaluation_harness_against_llama_cpp(llama, tmp_path, process):
    python = installed("LM_EVAL_PYTHON", "a Python that has lm_eval[api]")
    (tmp_path / "sums.jsonl").write_text(
        "".join(json.dumps({"q": f"What is {n} + 1?", "a": str(n + 1)}) + "\n" for n in range(3))
    )
    task = {
        "task": "sums",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(tmp_path / "sums.jsonl")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "q",
        "doc_to_target": "a",
        "repeats": 2,
        "generation_kwargs": {"max_gen_toks": 4, "until": []},
        "metric_list": [{"metric": "exact_match"}],
    }
    (tmp_path / "sums.yaml").write_text(json.dumps(task))
    script = (
        '"$0" -m lm_eval --model local-chat-completions --apply_chat_template --tasks "$1" '
        '--model_args "model=smollm2,base_url=$OPENAI_BASE_URL/chat/completions"'
    )
    before, offline = generated(llama), {**os.environ, "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    done = process(
        "proxy",
        llama,
        "--state",
        tmp_path / "state",
        "--json",
        "--",
        "sh",
        "-c",
        script,
        python,
        tmp_path / "sums.yaml",
        env=offline,
    )
    assert (done.json["totals"]["requests"], done.json["totals"]["output_tokens"]) == (6, generated(llama) - before)


def test_nemos_cache_in_front_across_a_requeue(upstream, tmp_path):
    python = installed("NEMO_028_PYTHON", "a Python that has nemo-evaluator 0.2.8")
    out, state = tmp_path / "results", tmp_path / "results/paceline"
    out.mkdir()
    quiet = {**os.environ, "NEMO_EVALUATOR_TELEMETRY_LEVEL": "0", "ADAPTER_HOST": "127.0.0.1"}
    for prompts in (12, 20):
        with proxy_process(upstream.url, state) as proxy:
            command = [python, "-c", NEMO_WITH_CACHE, proxy.url + "/v1/chat/completions", out]
            with serving(lambda port, words=command: [*words, port], bool, env=quiet) as nemo:
                assert [ask(nemo, question(str(number))).status for number in range(prompts)] == [200] * prompts
            if prompts == 12:
                ask(proxy.url, question("12"))  # answered, but killed before NeMo had cached it
    (got,) = report(out).traffic
    assert [got.response_stats[key] for key in ("count", "successful_count", "retry_count")] == [21, 20, 1]
    assert (got.totals.output_tokens, len(upstream.requests)) == (100, 21)

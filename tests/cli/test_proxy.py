"""The command, as a process of its own."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from itertools import count

import pytest
from builders.traffic import (
    Journal,
    Upstream,
    ask,
    chunk,
    completion,
    dial,
    flood,
    journal,
    metrics,
    posted,
    proxy_process,
    question,
    sse,
    stats,
    until,
    usage,
)

from paceline.facts.calls import Progress
from paceline.jobs.traffic.proxy import record
from paceline.render.progress import progress_line

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

CLIENT = """
import os, sys, urllib.request
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{}").read()
print("asked")
sys.exit(int(sys.argv[1]))
"""
WAITER = """
import os, signal, sys, time, urllib.request
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{}").read()
print("waiting", flush=True)
for _ in range(600):  # Python 3.14 can sleep through a signal that came just before
    time.sleep(0.1)
"""


@pytest.fixture
def upstream():
    """Every reply has a completion count of its own: 1, 2, 3 and so on."""
    serial = count(1)

    def handle(request):
        made = next(serial)
        if request.json.get("stream"):
            return request.stream(
                sse(chunk("a", "stop", id=made)), sse({"choices": [], "usage": usage(3, made)}, "[DONE]"), b""
            )
        return request.reply(completion(3, made, id=made, asked=request.json))

    with closing(Upstream()) as server:
        server.handle = handle
        yield server


def stop(proxy, number=signal.SIGTERM):
    proxy.send_signal(number)
    return proxy.communicate(timeout=60)


@pytest.mark.parametrize(("prompts", "repeats", "killed_after", "again"), [(12_032, 1, 5000, 607), (454, 8, 2000, 100)])
def test_counts_are_exact_through_a_kill_and_a_requeue(upstream, tmp_path, prompts, repeats, killed_after, again):
    work = [question(str(prompt)) for prompt in range(prompts)] * repeats
    with proxy_process(upstream.url, tmp_path) as proxy:
        replies = flood(proxy.url, work[:killed_after])
    with proxy_process(upstream.url, tmp_path) as proxy:
        replies += flood(proxy.url, work[killed_after - again :])
        stop(proxy)
    answers = {}
    for reply in map(json.loads, replies):
        answers.setdefault(str(reply["asked"]), []).append(reply["id"])
    made, samples = sum(sum(ids[-repeats:]) for ids in answers.values()), prompts * repeats
    expected = {
        "count": samples + again,
        "successful_count": samples,
        "retry_count": again,
        "total_prompt_tokens": 3 * samples,
        "total_completion_tokens": made,
        "total_total_tokens": 3 * samples + made,
        "avg_completion_tokens": round(made / samples, 2),
        "run_id": 1,
    }
    assert expected.items() <= stats(tmp_path).items()


def test_no_reply_that_a_client_got_whole_is_lost_in_fifty_kills(upstream, tmp_path, cli):
    chance, received, port = random.Random(4), set(), 0

    def work(victim, moment):
        for number in count():
            if number == moment:
                threading.Timer(chance.random() / 500, victim.kill).start()
            yield question(str(chance.random()), stream=bool(number % 2))

    for _ in range(50):
        with proxy_process(upstream.url, tmp_path, "--port", port) as proxy:  # no orphan holds the port
            port = proxy.url.rpartition(":")[2]
            replies = flood(proxy.url, work(proxy, chance.randrange(20, 120)))
        received |= {int(reply.partition(b'"id": ')[2].split(b",")[0].split(b"}")[0]) for reply in replies}
    assert len(received) > 200
    assert received <= {call.get("output_tokens") for call in journal(tmp_path)}
    assert cli("proxy", "--state", tmp_path, "--rebuild").code == 0
    assert (stats(tmp_path)["count"], metrics(tmp_path)["paceline"]["incomplete"]) == (len(journal(tmp_path)), False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_an_unattended_proxy_says_where_it_is_and_keeps_its_file_fresh(upstream, tmp_path, name):
    address, out = tmp_path / "address", tmp_path / "out"
    words = ["--address-file", address, "--metrics-file", out / "eval_factory_metrics.json"]
    with proxy_process(upstream.url, tmp_path / "state", *words) as proxy:
        url = address.read_text().strip()
        assert ask(url, path="/paceline/ready", method="GET").status == 200
        for number in (1, 2):
            ask(url)
            until(
                lambda n=number: (
                    f"paceline_samples {n}".encode() in ask(url, path="/paceline/metrics", method="GET").body
                )
            )
            assert stats(out)["count"] == number
        ask(url)
        report, _ = stop(proxy, getattr(signal, name))
    assert (proxy.returncode, stats(out)["total_completion_tokens"], address.exists()) == (0, 6, False)
    assert report.startswith("3 samples, 2.00 completion tokens on average")


def test_two_nodes_share_a_state_folder(upstream, tmp_path):
    with proxy_process(upstream.url, tmp_path) as one, proxy_process(upstream.url, tmp_path) as two:
        for proxy in (one, two) * 3:
            ask(proxy.url)
        one.terminate()
        stop(two)
        one.wait()
    assert (stats(tmp_path)["successful_count"], stats(tmp_path)["retry_count"]) == (6, 0)


def test_a_command_gets_the_base_url_and_its_exit_code_says_whether_it_finished(upstream, tmp_path, process):
    for code, samples in ((7, 1), (0, 1), (0, 2)):
        done = process("proxy", upstream.url, "--state", tmp_path, "--", sys.executable, "-c", CLIENT, code)
        assert (done.code, done.out.split()[:2]) == (code, ["asked", str(samples)])
        assert "OPENAI_BASE_URL=http://127.0.0.1:" in done.err
    assert {request.target for request in upstream.requests} == {"/v1/chat/completions"}


def test_only_the_named_apis_variable_is_set_and_json_has_the_output_to_itself(upstream, tmp_path, process):
    script = "import os; print('set:', *[name for name in os.environ if name.endswith('_BASE_URL')])"
    clean = {name: value for name, value in os.environ.items() if not name.endswith("_BASE_URL")}
    done = process(
        "proxy",
        upstream.url,
        "--state",
        tmp_path,
        "--api",
        "anthropic",
        "--json",
        "--",
        sys.executable,
        "-c",
        script,
        env=clean,
    )
    assert (done.code, done.out) == (0, "")
    assert "set: ANTHROPIC_BASE_URL\n" in done.err
    assert "no call to a model was recorded" in done.err


def test_a_commands_calls_do_not_go_to_the_sites_http_proxy(upstream, tmp_path, process):
    with closing(Upstream()) as site:
        env = {**os.environ, "http_proxy": site.url, "no_proxy": "", "NO_PROXY": ""}
        done = process("proxy", upstream.url, "--state", tmp_path, "--", sys.executable, "-c", CLIENT, 0, env=env)
    assert (done.code, len(upstream.requests), site.connections) == (0, 1, 0)


def test_signals_reach_the_command_and_one_that_was_told_to_stop_has_not_finished(upstream, tmp_path):
    for number, code in ((signal.SIGTERM, 0), (signal.SIGUSR1, 128 + signal.SIGUSR1)):
        with proxy_process(upstream.url, tmp_path, "--", sys.executable, "-c", WAITER) as proxy:
            assert proxy.stdout.readline() == "waiting\n"
            stop(proxy, number)
        assert proxy.returncode == code
    assert (stats(tmp_path)["successful_count"], stats(tmp_path)["retry_count"]) == (1, 1)


INTERRUPTED = """
import os, signal, sys, time
if "own group" in sys.argv:
    os.setpgid(0, 0)
heard = []
signal.signal(signal.SIGINT, lambda *_: (heard.append(1), print("heard", flush=True)))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(len(heard)))
print("waiting", flush=True)
for _ in range(600):  # Python 3.14 can sleep through a signal that came just before
    time.sleep(0.1)
"""


@pytest.mark.parametrize("how", ["keyboard", "kill", "own group"])
def test_on_a_terminal_the_command_is_interrupted_once(upstream, tmp_path, how):
    import fcntl
    import pty
    import termios

    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY)}
    with proxy_process(upstream.url, tmp_path, "--", sys.executable, "-c", INTERRUPTED, how, **terminal) as proxy:
        assert proxy.stdout.readline() == "waiting\n"
        proxy.send_signal(signal.SIGINT) if how == "kill" else os.write(ours, b"\x03")
        assert proxy.stdout.readline() == "heard\n"
        stop(proxy, signal.SIGTERM)
    os.close(ours)
    os.close(theirs)
    assert proxy.returncode == 1


def test_a_job_requeued_on_a_node_whose_clock_is_behind_still_has_its_retries(upstream, tmp_path):
    with record(upstream.url, tmp_path / "first") as proxy:
        ask(proxy.url)
    killed, remarks = Journal(tmp_path / "state"), []
    killed.clock_ns = time.time_ns() - 10**9
    killed.run([{"key": journal(tmp_path / "first")[0]["key"]}, *range(600)])  # ends ten minutes from now
    with record(upstream.url, killed.state, tell=remarks.append) as proxy:
        ask(proxy.url)
    assert (stats(killed.state)["successful_count"], stats(killed.state)["retry_count"]) == (601, 1)
    assert "behind the journal's" in remarks[0]


def test_a_port_in_use_exits_2_and_leaves_nothing(upstream, tmp_path, process):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "is in use" in process("proxy", upstream.url, "--state", tmp_path, "--port", taken.getsockname()[1]).refusal
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "UPSTREAM is missing"),
        (["localhost:8000"], "must be a URL"),
        (["ftp://user:SECRET@localhost"], "must be a URL"),
        (["http://user:SECRET@localhost:port"], "invalid host or port"),
        (["URL", "--port", "70000"], "0 to 65535"),
        (["URL", "--host", ""], "--host is empty"),
        (["URL", "--expect", "0"], "--expect"),
        (["URL", "--timeout", "0"], "--timeout"),
        (["URL", "--metrics-file", "."], "is a folder"),
        (["URL", "--state", __file__], "test_proxy.py"),
        (["URL", "--"], "COMMAND is missing"),
        (["URL", "--", "no-such-program"], "no such command"),
        (["--rebuild"], "no journal here"),
    ],
)
def test_bad_arguments_get_one_line(upstream, cli, tmp_path, words, cause):
    line = cli("proxy", "--state", tmp_path, *(upstream.url if word == "URL" else word for word in words)).refusal
    assert cause in line
    assert "SECRET" not in line


def limited(name, soft, hard=None):
    import resource

    which = getattr(resource, name)
    return {"preexec_fn": lambda: resource.setrlimit(which, (soft, hard or resource.getrlimit(which)[1]))}


def test_a_journal_that_cannot_be_written_is_loud_and_stops_no_call(upstream, tmp_path, cli):
    with proxy_process(upstream.url, tmp_path, **limited("RLIMIT_FSIZE", 3000)) as proxy:
        assert len(flood(proxy.url, [question()] * 50)) == 50
        report, remarks = stop(proxy)
    assert remarks.count("cannot write the journal") == 1
    assert report.startswith("INCOMPLETE")
    facts = metrics(tmp_path)["paceline"]
    assert (facts["incomplete"], facts["lost_count"] + stats(tmp_path)["count"]) == (True, 50)
    assert cli("report", tmp_path).out.startswith("INCOMPLETE")


def test_a_low_open_file_limit_is_no_cap_on_connections(upstream, tmp_path):
    upstream.handle = lambda request: None
    with proxy_process(upstream.url, tmp_path, **limited("RLIMIT_NOFILE", 64)) as proxy, ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(dial(proxy.url)).sendall(posted(question()))
        until(lambda: len(upstream.requests) == 100)


def test_a_terminal_gets_a_live_line_with_progress(upstream, tmp_path):
    import pty
    import subprocess

    ours, theirs = pty.openpty()
    words = ["proxy", upstream.url, "--state", tmp_path, "--expect", "4", "--", sys.executable, "-c", WAITER]
    with subprocess.Popen(
        [sys.executable, "-m", "paceline", *words],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
    ) as child:
        os.close(theirs)
        seen = b""
        with suppress(OSError):
            while b"\r\x1b[K1 of 4 (25%)" not in seen and (more := os.read(ours, 999)):
                seen += more
        child.terminate()
    os.close(ours)
    assert b"1 of 4 (25%)" in seen


def test_time_left_follows_the_pace():
    line = progress_line(Progress(130, 100, 20, 10, 5000, 700), 8, 400, 2.0)
    assert line == "100 of 400 (25%), 2 min 30 s left, 2.00/s, 20 retries, 10 failed, 8 open, 5,000 tokens in, 700 out"


def test_from_python_a_block_that_raises_has_not_finished(upstream, tmp_path):
    with suppress(KeyError), record(upstream.url + "/v1", tmp_path) as proxy:
        ask(proxy.url)
        raise KeyError
    for samples in (1, 2):
        with record(upstream.url, tmp_path) as proxy:
            ask(proxy.url)
        assert proxy.report().totals.requests == stats(tmp_path)["successful_count"] == samples
    assert proxy.base_url == proxy.url + "/v1"
    with pytest.raises(ConnectionRefusedError):
        dial(proxy.url)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("own", "expected"), [(7, 7), (0, 2)])
def test_a_failed_commands_exit_code_outlives_a_report_that_cannot_be_printed(upstream, tmp_path, own, expected):
    words = ["proxy", upstream.url, "--state", tmp_path, "--json", "--", sys.executable, "-c", CLIENT, own]
    with open("/dev/full", "w") as full:
        done = subprocess.run([sys.executable, "-m", "paceline", *map(str, words)], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == expected
    assert b"No space left" in done.stderr.splitlines()[-1]

import json
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from builders.usage import claude_turn, ns
from hypothesis import given
from hypothesis import strategies as st

from paceline import Refused
from paceline.jobs.pricing import CACHE_FILE, price_requests
from paceline.records import Request
from paceline.tables import RequestTable

SONNET = "claude-sonnet-4-5-20250929"


def cost(model, when="2026-06-01T12:00", prices=None, **fields):
    request = Request(model=model, end_ns=when and ns(when), **{"input_tokens": 0, "output_tokens": 0, **fields})
    return price_requests(RequestTable.of([request]), prices).total


# Each expected cost is in millionths of a dollar, from the makers' published prices.
@pytest.mark.parametrize(
    ("model", "fields", "expected"),
    [
        (SONNET, {"input_tokens": 1000, "output_tokens": 100}, 1000 * 3 + 100 * 15),
        (SONNET, {"cache_read_tokens": 50_000}, 50_000 * 0.3),
        (SONNET, {"cache_write_tokens": 8000}, 8000 * 3.75),
        (SONNET, {"cache_write_tokens": 8000, "cache_write_1h_tokens": 3000}, 5000 * 3.75 + 3000 * 6),
        (SONNET, {"output_tokens": 100, "reasoning_tokens": 60}, 100 * 15),
        (SONNET, {"web_searches": 3}, 3 * 10_000),
        (SONNET, {"input_tokens": 1, "cache_read_tokens": 199_999, "output_tokens": 10}, 3 + 199_999 * 0.3 + 150),
        (SONNET, {"input_tokens": 2, "cache_read_tokens": 199_999, "output_tokens": 10}, 12 + 199_999 * 0.6 + 225),
        (SONNET, {"input_tokens": 1000, "service_tier": "batch", "when": "2026-11-01"}, 1000 * 1.5),
        (SONNET, {"input_tokens": 1000, "service_tier": "standard", "speed": "standard"}, 1000 * 3),
        ("claude-opus-4-6", {"input_tokens": 300_000, "when": "2026-03-12T23:59:59"}, 300_000 * 10),
        ("claude-opus-4-6", {"input_tokens": 300_000, "when": "2026-03-13T00:00:00"}, 300_000 * 5),
        ("claude-opus-4-8", {"input_tokens": 1000, "output_tokens": 100, "speed": "fast"}, 1000 * 10 + 100 * 50),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {"input_tokens": 1000}, 1000 * 3.3),
        ("gpt-5", {"input_tokens": 1000, "cache_read_tokens": 4000, "output_tokens": 100}, 1250 + 500 + 1000),
        ("gpt-5", {"input_tokens": 1000, "provider": "my-gateway"}, 1250),
        ("gpt-5.4", {"input_tokens": 1000, "service_tier": "flex", "when": "2026-11-01"}, 1250),
        ("gemini-2.5-pro", {"input_tokens": 250_000, "output_tokens": 100}, 250_000 * 2.5 + 100 * 15),
        ("deepseek-chat", {"input_tokens": 1000, "when": "2025-06-01T12:00"}, 270),
        ("deepseek-chat", {"input_tokens": 1000, "when": "2025-06-01T18:00"}, 135),
    ],
)
def test_each_kind_of_request_costs_its_published_price(model, fields, expected):
    assert cost(model, **fields).usd == pytest.approx(expected / 1e6, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "fields", "reason"),
    [
        ("our-own-model", {}, "no price"),
        (None, {}, "no price"),
        ("claude-opus-4-19", {}, "no price"),  # the library takes it for 4.1
        ("claude-opus-4-6-distill", {}, "no price"),
        ("claude-opus-4-6", {"speed": "fast"}, "no price"),
        ("gpt-5.4", {"service_tier": "priority", "when": "2026-04-01"}, "no price for that date"),
        ("gpt-oss-20b", {"provider": "ollama"}, "no price"),
        ("gpt-4o", {"provider": "github-copilot"}, "no price"),
        ("claude-opus-4-6", {"when": None}, "no date, and the price has changed"),
        (SONNET, {"output_tokens": None}, "no token counts"),
        ("o3-mini", {"web_searches": 1}, "no web_search price"),
    ],
)
def test_what_has_no_sure_price_is_unpriced_and_not_free(model, fields, reason):
    total = cost(model, input_tokens=1000, **fields)
    assert (total.usd, total.unpriced_requests) == (None, 1)
    assert [(entry.reason, entry.total_tokens) for entry in total.unpriced] == [(reason, 1000)]


counts = st.integers(0, 150_000)
models = [
    SONNET,
    "claude-opus-4-6",
    "claude-haiku-4-5",
    "gpt-5.4",
    "gpt-5.6-sol",
    "gemini-2.5-pro",
    "deepseek-reasoner",
]
moments = st.datetimes(datetime(2025, 1, 1), datetime(2027, 6, 1), timezones=st.just(UTC))  # noqa: DTZ001


@given(st.lists(st.tuples(st.sampled_from(models), moments, *[counts] * 6), min_size=1, max_size=8))
def test_columns_cost_what_the_library_says_of_each_request(drawn):
    requests, expected = [], []
    for model, moment, fresh, read, written, hour, answer, thought in drawn:
        hour *= model.startswith("claude")
        shared = {"cache_read_tokens": read, "cache_write_tokens": written + hour, "cache_write_1h_tokens": hour}
        shared["output_tokens"] = answer + thought
        requests.append(Request(model=model, end_ns=ns(moment), input_tokens=fresh, reasoning_tokens=thought, **shared))
        usage = genai_prices.Usage(
            input_tokens=fresh + read + written + hour, output_reasoning_tokens=thought, **shared
        )
        expected.append(float(genai_prices.calc_price(usage, model, genai_request_timestamp=moment).total_price))
    assert price_requests(RequestTable.of(requests)).request_usd.tolist() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", '{"My-Model": {"input": 1.5, "output": 6, "cache_read": 0.25}}'),
        ("p.json", '\ufeff{"my-model": {"input_mtok": "$1.50", "Output": 6, "cache_read_mtok": 0.25}}\r\n'),
        ("p.csv", "model,input,output,cache_read,cache_write\nmy-model,1.5,6,0.25,\n"),
        ("p.csv", "\ufeffOur prices;;;\r\n\r\n Model ;Cache Read;INPUT;Output\r\n;;;\r\nmy-model ;0,25;1,50 $;6\r\n"),
        ("p.txt", "model\tinput\toutput\tcache-read\tremarks\nmy-model\t$1.5\t6.00\t.25\tby contract\n"),
    ],
)
def test_own_prices_are_read_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    used = {"input_tokens": 10**6, "output_tokens": 10**6, "cache_read_tokens": 10**6}
    assert cost("my-model-20260101", prices=tmp_path / name, **used).usd == 7.75


def test_own_prices_cover_tiers_and_long_prompts_and_replace_the_default_file(home, tmp_path):
    (home / "paceline").mkdir()
    (home / "paceline/prices.csv").write_text("model,input,output\nlocal,0,0\ngpt-5,9,9\n")
    steps = [{"input": 1, "output": 1}, {"input": 2, "output": 2, "above_tokens": "200,000"}]
    given_file = tmp_path / "p.json"
    given_file.write_text(json.dumps({"gpt-5": steps, "gpt-5 (fast)": {"input": 30, "output": 30}}))
    assert cost("gpt-5", input_tokens=10**6).usd == 9
    assert cost("local", prices=given_file, input_tokens=10**6).usd == 0
    assert cost("gpt-5", prices=given_file, input_tokens=200_000).usd == 0.2
    assert cost("gpt-5", prices=given_file, input_tokens=10**6).usd == 2
    assert cost("gpt-5", prices=given_file, input_tokens=10**6, speed="fast").usd == 30
    assert cost("gpt-5", prices=given_file, cache_read_tokens=1).unpriced[0].reason == "no cache_read price"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"m": {"input": 1, "ouput": 2}}', "unknown price 'ouput'"),
        ('{"m": {"input": 1}}', "both an input and an output"),
        ('{"m": {"input": -1, "output": 2}}', "not a price"),
        ('{"m": {"input": NaN, "output": 2}}', "not a price"),
        ('{"m": {"input": "3 €", "output": 2}}', "not a price in US dollars"),
        ('{"m": {"input": 1, "input": 3, "output": 2}}', "given twice"),
        ('{"m": {"input": 1, "output": 2, "above_tokens": 9}}', "for shorter prompts"),
        ('{"m": {"input":\n}}', "p:2:1: not valid JSON"),
        ('{"m": 3}', "write prices as"),
        ("[" * 100_000, "not valid JSON"),
        ("model;input;output\nm;1,250;2\n", "p:2: input: the comma in 1,250 can be read two ways"),
        ("model,input,output\nm,1,5,2\n", "p:2: this row does not have the header's 3 cells"),
        ("model,input,output\nm,1,2\nM,1,3\n", "p:3: M is priced twice"),
        ("model;input;output\nm;0,5;1.500\n", "p:2: the point in 1.500 can be read two ways"),
        ("model,input,output,cach_read\nm,1,2,3\n", "unknown price 'cach_read'"),
        ("", "no header row"),
    ],
    ids=lambda value: value[:30],
)
def test_doubtful_prices_are_refused(tmp_path, content, cause):
    (tmp_path / "p").write_text(content, "utf-8")
    with pytest.raises(Refused, match=cause):
        cost("m", prices=tmp_path / "p")


def test_a_repeat_report_does_not_import_the_library_and_a_stale_cache_is_not_used(home, cli):
    claude_turn(home, "2026-01-05T10:00")
    assert cli("report", home, "--json").json["history"]["cost"]["usd"] == 0.0045
    assert not (home / "paceline").exists()
    cli("report")
    script = (
        "import sys; from paceline.jobs.report import report\n"
        "print(report().history.cost.usd, 'genai_prices' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0.0045", "False"]
    cache = home / "paceline" / CACHE_FILE
    for content in (cache.read_text().replace("15.0", "99.0").replace('"edition":"', '"edition":"old'), "{"):
        cache.write_text(content)
        assert cli("report", "--json").json["history"]["cost"]["usd"] == 0.0045


@pytest.mark.parametrize(
    "name", ["claude-code/claude-code-log", "claude-code/irrlicht", "codex/toolpath", "gemini-cli/toolpath"]
)
def test_real_histories_cost_what_ccusage_works_out_from_another_price_list(cli, shared_data, name):
    theirs = json.loads((shared_data / "histories" / name / "ccusage.json").read_text())["totals"]
    ours = cli("report", shared_data / "histories" / name, "--json").json["history"]["cost"]
    assert ours["usd"] == pytest.approx(theirs.get("totalCost") or theirs["costUSD"], abs=1e-6)

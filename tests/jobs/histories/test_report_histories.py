import shutil
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from builders.usage import claude_turn, codex_turn, ns, write_lines
from hypothesis import given
from hypothesis import strategies as st

from paceline import report
from paceline.files import paceline_home
from paceline.metrics.histories.history_report import KEYS
from paceline.metrics.histories.periods import calendar_labels
from paceline.words.moments import parse_span


@pytest.fixture
def history(home):
    claude_turn(home, "2026-03-28T22:30", 10, cache_read_input_tokens=3000)
    claude_turn(home, "2026-03-28T23:30", 20)
    claude_turn(home, "2026-03-29T22:30", 50, session="s2", project="/work/app/web", model="secret-model")
    claude_turn(home, "2026-03-29T22:30:05", 4, session="s2", project="/work/app/web", agent="a1")
    codex_turn(home, "2026-04-01T09:00", 40)
    return home


def grouped(cli, home, *flags):
    groups = cli("report", home, "--json", *flags).json["history"]["groups"]
    return [(*group["key"].values(), group["totals"]["requests"]) for group in groups]


def test_the_figures_are_those_worked_out_by_hand(cli, history):
    report = cli("report", history, "--json").json["history"]
    assert report["totals"]["total_tokens"] == 4 * 1100 + 3000 + 2200
    assert report["cache_hit_rate"] == 3000 / 9000
    assert report["cost"] == {
        "own_prices": [],
        "usd": 0.0189,
        "unpriced_requests": 1,
        "unpriced": [{"model": "secret-model", "reason": "no price", "requests": 1, "total_tokens": 1100}],
    }
    assert report["runs"] == {"turn": {"count": 4, "active_s": 120}, "subagent": {"count": 1, "active_s": 4}}
    assert (report["turn_s"]["p50"], report["sessions"]) == (30, 3)
    # Seconds a token are 0.04, 0.1, 0.2, 0.2 and 0.5.
    assert report["output_tokens_per_s"]["p50"] == pytest.approx(5)
    assert report["output_tokens_per_s"]["p90"] == pytest.approx(1 / 0.38)


def test_days_follow_the_zone_through_a_change_of_clocks(cli, history, process, monkeypatch):
    in_paris = [("2026-03-28", 1), ("2026-03-29", 1), ("2026-03-30", 2), ("2026-04-01", 1)]
    assert grouped(cli, history, "--by", "day", "--timezone", "Europe/Paris") == in_paris
    assert grouped(cli, history, "--by", "week", "--timezone", "UTC") == [("2026-W13", 4), ("2026-W14", 1)]
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    assert grouped(process, history, "--by", "day") == in_paris


@given(
    st.lists(st.integers(ns("2017-01-01") // 10**9, ns("2027-01-01") // 10**9), min_size=1, max_size=20),
    st.sampled_from(
        ["America/Sao_Paulo", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati", "America/Havana"]
    ),
)
def test_each_time_falls_on_the_day_that_datetime_gives(seconds, name):
    seconds += [ns("2018-11-04T03:00") // 10**9 + shift for shift in (-1, 0)]  # São Paulo had no midnight
    labels = calendar_labels(np.array(seconds) * 10**9, "day", ZoneInfo(name))
    assert labels.tolist() == [datetime.fromtimestamp(second, ZoneInfo(name)).date().isoformat() for second in seconds]


def test_several_keys_nest_with_time_in_order_and_the_rest_by_cost(cli, history):
    assert grouped(cli, history, "--by", "month", "--by", "Models", "--timezone", "UTC") == [
        ("2026-03", "claude-sonnet-4-5", 3),
        ("2026-03", "secret-model", 1),
        ("2026-04", "gpt-5", 1),
    ]


@pytest.mark.parametrize(
    ("flags", "requests"),
    [
        (["--since", "2026-03-29"], 3),
        (["--until", "2026-03-29"], 4),
        (["--since", "2026-03-28T23:00", "--until", "2026-03-28"], 1),
        (["--project", "APP"], 4),
        (["--project", "work"], 5),
        (["--project", "web", "--project", "api"], 3),
        (["--harness", "codex", "--harness", "claude"], 5),
        (["--harness", "codex,claude"], 5),
        (["--since", "April 2026"], 1),
        (["--until", "28 Mar 2026"], 2),
        (["--until", "March 28, 2026", "--timezone", "Paris"], 1),
        (["--since", "2026-03-29", "--timezone", "-05:00"], 3),
        (["--project", "/work/app"], 4),
        (["--project", "app/web"], 2),
        (["--harness", "Claude"], 4),
        (["--harness", "codex", "--since", "2026-04"], 1),
    ],
)
def test_filters(cli, history, flags, requests):
    assert cli("report", history, "--json", "--timezone", "UTC", *flags).json["totals"]["requests"] == requests


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--since", "2026-05"], "no usage in the time asked for; the history runs from 2026-03-2"),
        (["--until", "1950"], "no usage in the time"),
        (["--since", "2026-05", "--until", "2026-04"], "leaves no time"),
        (["--project", "ap"], "the history has api, app, web"),
        (["--harness", "cline"], "the history has claude-code, codex"),
        (["--by", "colour"], "choose from day"),
        (["--prices", "missing.json"], "missing.json"),
    ],
)
def test_a_filter_that_matches_nothing_is_no_report_of_zeros(cli, history, flags, cause):
    assert cause in cli("report", history, *flags).refusal


def test_python_takes_its_own_dates_zones_and_paths(history):
    def requests(**options):
        return report(history, **options).totals.requests

    assert requests(until=date(2026, 3, 28), timezone=ZoneInfo("Europe/Paris")) == 1
    assert requests(since=datetime(2026, 3, 28, 23, tzinfo=UTC)) == 4
    assert requests(since=datetime.now(UTC) - datetime(2026, 3, 31, tzinfo=UTC)) == 1
    assert requests(project=Path("/work/app/web"), harness=["claude"]) == 2


@pytest.mark.parametrize(
    ("typed", "first", "after"),
    [
        ("this week", "2026-12-28", "2027-01-04"),
        ("last week", "2026-12-21", "2026-12-28"),
        ("Last Month", "2026-12-01", "2027-01-01"),
        ("this-month", "2027-01-01", "2027-02-01"),
        ("last year", "2026-01-01", "2027-01-01"),
        ("now", "2027-01-02T12:00", "2027-01-02T12:00"),
    ],
)
def test_periods_near_today(typed, first, after):
    assert parse_span("--since", typed, UTC, ns("2027-01-02T12:00")) == (ns(first), ns(after))


def test_a_project_named_as_the_users_folder_is_only_that_project(cli, home):
    claude_turn(home, "2026-03-28T22:30", project="/home/ada/site")
    claude_turn(home, "2026-03-28T23:30", session="s2", project="/home/ada/ada")
    assert grouped(cli, home, "--project", "ada", "--by", "project") == [("/home/ada/ada", 1)]


def test_a_session_is_shown_with_its_day_and_a_worktree_with_its_repository(cli, history):
    claude_turn(history, "2026-04-02T10:00", session="s3", project="/work/app/.claude/worktrees/113")
    text = cli("report", history, "--by", "session", "--timezone", "Europe/Paris").out
    assert "s1  2026-03-28  app " in text
    assert "s3  2026-04-02  app (113) " in text


def test_it_says_whether_the_users_prices_were_used(cli, history, tmp_path):
    prices = tmp_path / "prices.csv"
    prices.write_text("model,input,output,cache_read\nsonnet,1,1,1")
    assert "names none of these models" in cli("report", history, "--prices", prices).out
    prices.write_text("model,input,output,cache_read\nclaude-sonnet-4.5,0.001,0.001,0.001")
    text = cli("report", history, "--prices", prices).out
    assert "at API prices and yours for 1 model" in text
    assert "<$0.0001" in text


def test_a_path_leaves_nothing_behind(cli, history):
    before = sorted(history.rglob("*"))
    assert cli("report", history).code == 0
    assert (sorted(history.rglob("*")), paceline_home().exists()) == (before, False)


def test_no_history_says_so(cli):
    assert "found no usage" in cli("report").refusal


def test_blocks_open_on_the_hour_unless_the_agent_recorded_its_reset(cli, home):
    for start in ("09:40", "13:59", "14:00", "23:10"):
        claude_turn(home, f"2026-01-05T{start}")
    for start, resets in (("09:40", "12:17"), ("12:10", "12:17:01"), ("12:29:58", "17:30")):
        codex_turn(home, f"2026-01-05T{start}", used_percent=5, resets=f"2026-01-05T{resets}")
    blocks = grouped(cli, home, "--by", "block", "--timezone", "UTC")
    assert [(start[11:16], harness, requests) for start, harness, requests in blocks] == [
        ("07:17", "codex", 2),
        ("09:00", "claude-code", 2),
        ("12:30", "codex", 1),
        ("14:00", "claude-code", 1),
        ("23:00", "claude-code", 1),
    ]
    later = grouped(cli, home, "--by", "block", "--timezone", "UTC", "--since", "2026-01-05T13:00")
    assert later[0] == ("2026-01-05T09:00:00+00:00", "claude-code", 1)


def test_only_an_agent_that_records_its_limit_is_given_one(cli, home):
    now = datetime.now(UTC)
    claude_turn(home, now - timedelta(minutes=30))
    codex_turn(home, now - timedelta(minutes=2), used_percent=60, resets=now + timedelta(hours=3))
    report = cli("report", "--json").json["history"]
    [limit] = report["limits"]
    assert (limit["harness"], limit["used_fraction"]) == ("codex", 0.6)
    assert (limit["resets_in_s"], limit["reached_in_s"]) == pytest.approx((3 * 3600, 80 * 60), abs=200)
    blocks = {block["harness"]: (block["total_tokens"], block["reset_recorded"]) for block in report["open_blocks"]}
    assert blocks == {"claude-code": (1100, False), "codex": (2200, True)}
    assert "60% used" in cli("report").out


def test_the_text_marks_a_cost_that_leaves_something_out(cli, history):
    lines = [" ".join(line.split()) for line in cli("report", history).out.splitlines()]
    assert lines[1] == "Cost $0.02+ at API prices, without 1 unpriced request"
    assert any(line.startswith("secret-model unpriced 1") for line in lines)


@pytest.mark.parametrize("by", [[], *(["--by", key] for key in KEYS), ["--by", ",".join(KEYS)]])
def test_the_text_fits_and_names_stay_text(cli, history, by):
    claude_turn(history, "2026-04-02T10:00", session="s3", project="/" + "long" * 60, model="\x1b[2J[bold]" + "m" * 90)
    claude_turn(history, datetime.now(UTC) - timedelta(minutes=20), session="s4", input_tokens=10**10)
    claude_turn(history, "2026-04-03T10:00", session="s5", project="/" + "語" * 60, model="語" * 60)
    text = cli("report", history, *by).out.replace("語", "..")
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 100, text


def test_the_groups_of_real_histories_add_up_to_the_totals(cli, shared_data, tmp_path):
    sets = ["claude-code/irrlicht", "codex/irrlicht", "gemini-cli/irrlicht", "cline/cline", "opencode/toolpath"]
    homes = [shutil.copytree(shared_data / "histories" / name, tmp_path / name) for name in sets]
    report = cli("report", *homes, "--json", "--by", "block,session,model").json["history"]
    for groups in (report["groups"], *report["overview"].values()):
        assert sum(group["totals"]["total_tokens"] for group in groups) == 40_636_905
        assert sum(group["cost_usd"] or 0 for group in groups) == pytest.approx(report["cost"]["usd"])
        active_s = sum(group["runs"]["turn"]["active_s"] for group in groups)
        assert active_s == pytest.approx(report["runs"]["turn"]["active_s"])


def test_sums_past_64_bits_stay_exact(cli, tmp_path):
    row = {"record": "request", "input_tokens": 2**53 - 1, "output_tokens": 1, "paceline_export": 1}
    file = write_lines(tmp_path / "huge.jsonl", [row | {"id": f"r{number}"} for number in range(1100)])
    assert cli("report", file, "--json").json["totals"]["total_tokens"] == 1100 * 2**53

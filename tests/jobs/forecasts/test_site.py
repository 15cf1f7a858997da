import statistics

import pytest
from builders.forecasts import sessions, weeks, write_rows
from builders.usage import claude_turn

import paceline


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_rows(tmp_path / "runs.jsonl", weeks(range(1, 5), kind="review", project="secret-project"))


def test_check_fails_until_the_page_is_built_and_again_when_the_data_moves(cli, rows, tmp_path):
    page, words = tmp_path / "site/index.html", ["site", "--data", rows]
    assert cli(*words, "--check").code == 1
    assert not page.parent.exists()
    assert cli(*words).code == cli(*words, "--check").code == 0
    built = page.read_bytes()
    write_rows(rows, weeks(range(1, 6), kind="review"))
    stale = cli(*words, "--check")
    assert (stale.code, stale.out, page.read_bytes()) == (1, "", built)
    assert "stale" in stale.err


@pytest.mark.parametrize(
    ("old", "new", "fresh"),
    [
        (b"\n", b"\r\n", True),
        (b'id="vega">', b'id="vega">/* a later release */', True),
        (b"<td>480", b"<td>481", False),
    ],
)
def test_check_minds_the_content_alone(rows, tmp_path, old, new, fresh):
    page = tmp_path / "ranges.html"
    paceline.site(rows, out=page)
    assert old in page.read_bytes()
    page.write_bytes(page.read_bytes().replace(old, new))
    assert paceline.site(rows, out=page, check=True).up_to_date is fresh


def test_a_range_is_what_estimate_says_beside_what_was_seen(rows):
    runs = [*sessions(5, 9, 100, kind="review"), *sessions(1, 4, 900, kind="review", risk="high", name="t")]
    usual, risky = paceline.site(write_rows(rows, runs)).units["subagent"].cells
    assert (usual.runs, usual.sessions, risky.runs, risky.seen) == (45, 5, 4, None)
    assert usual.seen.p50 == statistics.median(run.after.active_s for run in runs[:45])
    for cell in (usual, risky):
        forecast = paceline.estimate(data=rows, kind=cell.kind, risk=cell.risk, model=cell.model)
        assert (cell.forecast.p50, cell.forecast.p90) == pytest.approx((forecast.p50, forecast.p90))


def test_calibration_is_the_backtests(rows):
    found = paceline.site(rows).units["subagent"].calibration
    track = paceline.backtest(rows).units["subagent"].splits["time, all harnesses"].tracks["pre-run"]
    assert (found.weeks, found.runs) == (2, 240)
    assert found.coverage[1].by_session == pytest.approx(track.by_session["random effects"].coverage80, abs=1e-4)


def test_the_store_adds_to_the_prior_and_too_few_runs_claim_no_calibration(cli, rows, home, tmp_path):
    claude_turn(home, "2026-03-01", project="/work/secret-project", model="our-model")
    turns = cli("site", "--json").json["units"]["turn"]
    assert (turns["runs"], turns["cells"][0]["model"], turns["calibration"]) == (1, "our-model", None)
    assert turns["prior_runs"] > 100
    page = (tmp_path / "site/index.html").read_text("utf-8")
    assert "Not tested on this data" in page
    assert "secret-project" not in page


def test_someone_elses_page_is_not_replaced(cli, rows, tmp_path):
    (tmp_path / "index.html").write_text("<h1>Home</h1>")
    assert "did not write this" in cli("site", "--out", ".").refusal
    assert (tmp_path / "index.html").read_text() == "<h1>Home</h1>"


def test_out_may_not_be_another_file(cli, rows):
    assert "give a folder" in cli("site", "--out", rows).refusal


def test_data_with_no_completed_run_is_refused(cli, rows):
    write_rows(rows, sessions(1, 3, 100, outcome="interrupted"))
    assert "no completed run" in cli("site", "--data", rows).refusal

from datetime import timedelta

import pytest
from builders.forecasts import chain, sessions, weeks, write_rows
from builders.results import closed_loop, compact, record, write_json, write_run
from builders.traffic import Journal
from builders.usage import at, claude_turn

BLUE, ORANGE = '[fill="var(--c0)"]', '[fill="var(--c1)"]'
NAMES = ["</script><b>", "[bold]", "=1+1", "<!--<script>", "a.b[0]'\"", "__proto__", "constructor", "&amp; é 日本"]


def test_a_benchmark_shows_its_answer_distributions_and_load(visit, tmp_path):
    records = [record(start, latency=2, output=100) for start in range(0, 24, 2)]
    page = visit("report", write_run(tmp_path / "run", records))
    assert page.answer == "Nine requests in ten ran at 50.0 tokens/s or faster, end to end"
    assert [row[:4] for row in page.table("Load over time")] == [
        [start, "1.00", ended, "0"]
        for start, ended in (("0 s", "2"), ("6.00 s", "3"), ("12.0 s", "3"), ("18.0 s", "4"))
    ]
    assert page.press("First token").table("Latency") == [["99.5 ms to 100 ms", "12", "100.0%"]]
    page.try_every_button()


def test_columns_are_as_tall_as_their_counts(visit, tmp_path):
    records = [record(n, output=length) for n, length in enumerate([10] * 6 + [17] * 2)]
    page = visit("report", write_run(tmp_path / "run", records), width=1000)
    many, few = page.boxes("Tokens a request", BLUE)
    assert many["height"] == pytest.approx(3 * few["height"], abs=1)
    assert page.tip_on("Tokens a request", BLUE) == ["10", "Requests: 6", "Share: 75.0%"]


def test_several_runs_are_ranked_and_each_can_be_opened(visit, tmp_path):
    for name, slowdown in (("slow", 4), ("fast", 1)):
        write_run(tmp_path / "runs" / name, closed_loop(slowdown, 10 * slowdown, slowdown))
    page = visit("report", tmp_path / "runs")
    assert page.answer.startswith("Most throughput of 2 runs: fast,")
    for name, requests in (("slow", 40), ("fast", 10)):
        assert sum(int(row[1]) for row in page.press(name).table("Latency")) == requests


def test_one_choice_of_measure_moves_every_chart_of_a_history(visit, home):
    claude_turn(home, "2026-03-01T23:30", 30, project="/home/ann/shop")
    claude_turn(home, "2026-03-03T09:00", 20, session="s2", project="/home/ann/blog", input_tokens=4000)
    page = visit("report", "--timezone", "UTC", timezone_id="Pacific/Auckland")
    assert page.answer == "$0.02, 5.20K tokens and 50.0 s of work"
    assert [row[0] for row in page.table("By project")] == ["blog", "shop"]
    assert [row[:2] for row in page.press("Time").table("By project")] == [["shop", "30s"], ["blog", "20s"]]
    assert [row[:2] for row in page.table("By day")] == [["2026-03-01", "30s"], ["2026-03-03", "20s"]]
    assert "3 Mar" in page.labels("By day")
    assert "/home/ann" not in page.page.content()
    page.try_every_button()


def test_traffic_shows_finish_reasons_and_retries_by_allocation(visit, tmp_path):
    journal = Journal(tmp_path / "state")
    journal.run([{"prompt": name, "finish_reason": "length"} for name in "ab"])
    journal.run([{"prompt": name, "finish_reason": "stop"} for name in "bcd"], finished=True)
    page = visit("report", tmp_path / "state", "--repeats", 1)
    assert page.answer.startswith("4 samples")
    assert page.table("Finish reasons") == [["stop", "3", "75.0%"], ["length", "1", "25.0%"]]
    assert [row[3:6] for row in page.table("Retries by allocation")] == [["2", "1", "1"], ["3", "3", "0"]]
    assert page.table("Tokens a request") == [["1", "4", "100.0%"]]
    page.try_every_button()


def test_the_frontier_follows_the_chosen_percentile(visit, tmp_path):
    for name, p50, p90, rate in (("steady", 50, 40, 100), ("spiky", 80, 10, 200)):
        result = compact(p90, rate, hw=name)
        result["request_metrics"]["latency"]["e2e_norm_intvty"]["p50"] = p50
        write_json(tmp_path / "results" / f"{name}.json", result)
    page = visit("compare", tmp_path / "results")
    solid = '.mark-symbol [stroke="var(--card)"]'
    assert len(page.boxes("Pareto frontier", solid)) == 2
    assert len(page.press("P50").boxes("Pareto frontier", solid)) == 1
    assert [row[0] for row in page.table("Pareto frontier")] == ["* spiky", "steady"]
    assert "200 tokens/s per GPU at 80.0 tokens/s" in page.tip_on("Pareto frontier", solid)


def test_a_timeline_marks_the_critical_path(visit, tmp_path):
    tasks = [*chain(3, kind="feature"), {"id": "aside", "kind": "docs"}]
    page = visit("estimate", write_json(tmp_path / "plan.json", {"agent_cap": 2, "tasks": tasks}), "--deadline", "20m")
    solid = page.boxes("Timeline", f'{ORANGE}[opacity="1"]')
    assert len(solid) == 3
    assert [box["x"] for box in solid] == sorted({box["x"] for box in solid})
    assert "Critical path: 0 → 1 → 2" in page.section("Timeline").inner_text()
    assert {"aside", "Deadline"} <= set(page.labels("Timeline"))


def test_the_site_shows_ranges_by_kind_and_calibration(visit, tmp_path):
    runs = [*weeks(range(1, 5), kind="review"), *sessions(2, 4, 900, kind="feature", week="2026-W01")]
    page = visit("site", "--data", write_rows(tmp_path / "runs.jsonl", runs))
    title = "Ranges by model and kind"
    assert [(row[1], row[6]) for row in page.table(title)] == [("review", "480"), ("feature", "8")]
    assert [row[1] for row in page.press("feature").table(title)] == ["feature"]
    assert [row[0] for row in page.table("Calibration")] == ["P50", "P80", "P90"]


def test_a_menu_chooses_as_buttons_do(visit):
    page = visit("site").press("Sub-agent runs")
    page.page.locator("select:visible").select_option("docs")
    assert {row[1] for row in page.settle().table("Ranges by model and kind")} == {"docs"}


def test_dark_and_a_new_width_need_no_reload(visit):
    page = visit("estimate", "--example", width=1000)
    ink = "getComputedStyle(document.querySelector('svg .role-axis-label text')).fill"
    light = page.page.evaluate(ink)
    page.page.emulate_media(color_scheme="dark")
    assert page.page.evaluate(ink) != light
    page.page.set_viewport_size({"width": 360, "height": 800})
    page.page.wait_for_selector(".chart svg[width^='3']")
    page.settle()


def test_without_scripts_the_answer_and_tables_remain(visit):
    page = visit("estimate", "--example", java_script_enabled=False)
    assert page.answer.startswith("About ")
    page.page.locator("summary").first.click()
    assert page.page.locator("tbody tr:visible").count() == 10


def test_the_policy_stops_requests_and_foreign_scripts(visit):
    page = visit("estimate", "--kind", "docs")
    blocked = page.page.evaluate("""() => new Promise((done) => {
        const seen = [];
        addEventListener("securitypolicyviolation", (e) => seen.push(e.effectiveDirective) === 2 && done(seen.sort()));
        setTimeout(() => done(seen), 10000);
        fetch("data:,").catch(() => {});
        document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = 1" }));
    })""")
    assert blocked == ["connect-src", "script-src-elem"]


def test_models_and_projects_stay_text(visit, home):
    for number, name in enumerate(NAMES):
        claude_turn(
            home, f"2026-03-0{number + 1}", session=str(number), model=name, project=name, input_tokens=9 - number
        )
    page = visit("report", "--by", "model,project", width=1000)
    for title in ("By model", "By project"):
        assert set(NAMES) <= set(page.labels(title))
        assert [row[0] for row in page.table(title)] == NAMES
        assert page.tip_on(title, ORANGE)[0] == NAMES[0]
    assert not page.page.locator("b").count()


def test_tasks_stay_text(visit, tmp_path):
    tasks = [{"id": name, "kind": "other", "depends_on": NAMES[:at][-1:]} for at, name in enumerate(NAMES)]
    page = visit("estimate", write_json(tmp_path / "plan.json", {"tasks": tasks}), width=1000)
    assert set(NAMES) <= set(page.labels("Timeline"))
    assert [row[0] for row in page.table("Timeline")] == NAMES
    assert page.tip_on("Timeline", ORANGE)[0] == NAMES[0]
    assert not page.page.locator("b").count()


def test_configurations_stay_text(visit, tmp_path):
    results = [compact(10 + at, 100 - at, hw=name, model=NAMES[0]) for at, name in enumerate(NAMES)]
    page = visit("compare", write_json(tmp_path / "all.json", results), "--group-by", "hw", width=1000)
    assert page.page.locator(".legend:visible li").all_inner_texts() == NAMES
    assert NAMES[0] in page.tip_on("Pareto frontier", ".mark-symbol > path")
    assert not page.page.locator("b").count()


def test_the_sites_models_stay_text(visit, tmp_path):
    runs = [run for name in NAMES for run in sessions(1, 2, 100, name=name, model=name)]
    page = visit("site", "--data", write_rows(tmp_path / "runs.jsonl", runs), width=1000)
    assert set(NAMES) <= set(page.labels("Ranges by model and kind"))


def test_one_request_of_each_kind_is_a_page(visit, tmp_path):
    write_run(tmp_path / "all/run", [record(output=0, prompt=0)])
    Journal(tmp_path / "all/state").run(["a"])
    claude_turn(tmp_path / "all/home", "2026-03-01")
    page = visit("report", *(tmp_path / "all").iterdir()).try_every_button()
    assert page.page.locator(".subject").all_text_contents() == ["Benchmark", "Recorded traffic", "Agent work"]
    assert page.answer == "End-to-end latency at P90: 1.00 s, from 1 answer"


def test_absurd_figures_still_fit(visit, tmp_path):
    records = [
        record(0, output=2**62),
        record(86_400 * 900, metrics={"request_latency": {"value": 1e99, "unit": "ms"}}),
    ]
    visit("report", write_run(tmp_path / "run", records)).try_every_button()


def test_one_result_is_a_page(visit, tmp_path):
    page = visit("compare", write_json(tmp_path / "only.json", compact(10, 100)))
    assert page.answer == "only is the only point: 100 tokens/s per GPU at 10.0 tokens/s."


def test_years_of_days_and_hundreds_of_models_stay_readable(visit, home):
    for day in range(1095):
        claude_turn(home, at("2023-01-01") + timedelta(day), model=f"{'long-' * 30}{day % 200}")
    page = visit("report", "--timezone", "UTC")
    assert len(page.table("By day")) == 1095
    assert min(box["width"] for box in page.boxes("By day", BLUE)) >= 1
    assert (len(page.boxes("By model", BLUE)), len(page.table("By model"))) == (10, 200)


def test_a_long_plan_draws_its_ends_and_lists_all(visit, tmp_path):
    page = visit("estimate", write_json(tmp_path / "plan.json", {"tasks": chain(2000)}), "--draws", 100)
    assert {"0", "1999"} <= set(page.labels("Timeline"))
    assert page.section("Timeline").locator("tbody tr").count() == 2000
    assert page.boxes("Timeline", "svg")[0]["height"] < 1000


@pytest.mark.parametrize(
    "words",
    [
        "report aiperf/real-agentx-kimi-mi355x-c1",
        "report histories/claude-code",
        "report nemo/legacy_state",
        "compare aiperf/compact-agentx-sweep/results",
        "site --data durations/agentpace",
    ],
)
def test_real_data_draws_in_every_view(visit, shared_data, words):
    *command, path = words.split()
    page = visit(*command, shared_data / path, color_scheme="dark").try_every_button()
    assert page.page.locator(".chart:visible svg").count()
    assert str(shared_data) not in page.page.content()

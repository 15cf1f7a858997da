"""A forecast for the terminal."""

from paceline.forecast.estimate import Estimate, TaskEstimate
from paceline.render.ranges import chance_text, range_text, rough
from paceline.render.remarks import short, wrapped
from paceline.render.terminal import counted, paragraphs, shown, skipped_block, table

MOST_TASKS = 25


def estimate_text(estimate: Estimate) -> str:
    left = [task for task in estimate.tasks if task.status != "done"]
    if not left:
        return "Every task is done."
    warnings = [wrapped(warning, "  ", "    ") for warning in estimate.warnings]
    return paragraphs(
        table(summary_rows(estimate, left), left=2, indent=""),
        _tasks(estimate, left) if len(estimate.tasks) > 1 else "",
        basis(estimate),
        "\n".join(["Warnings", *warnings]) if warnings else "",
        skipped_block(estimate.skipped, estimate.skipped_first_at),
    )


def summary_rows(estimate: Estimate, left: list[TaskEstimate]) -> list[tuple[str, str]]:
    tasks, cap = estimate.tasks, estimate.agent_cap
    begun = any(task.status != "todo" for task in tasks)
    if len(tasks) == 1:
        subject = short(shown(tasks[0].cell), 70)
    else:
        subject = f"{len(left):,} of " * (len(left) < len(tasks)) + f"{len(tasks):,} tasks, {counted(cap, 'agent')}"
    rows = [("Time left" if begun else "Time", range_text(estimate)), ("For", subject)]
    if deadline := estimate.deadline:
        rows.append(
            ("Deadline", f"{chance_text(deadline.chance)} chance of finishing within {rough(deadline.seconds)}")
        )
    if len(left) > 1:
        eased = estimate.one_more_agent
        saved = 1 - eased.p50 / estimate.p50
        gain = f"{range_text(eased)}   ({saved:.0%} sooner)" if saved >= 0.005 else "no sooner"
        if deadline and saved >= 0.005:
            gain = f"{gain[:-1]}; deadline {chance_text(deadline.chance_with_one_more_agent)})"
        rows.append((f"With {cap + 1:,} agents", gain))
    if estimate.tokens:
        rows.append(("Tokens", range_text(estimate.tokens, _tokens) + "   (without cache reads)"))
    if estimate.cost_usd:
        rows.append(("Cost", range_text(estimate.cost_usd, _dollars) + "   (at API prices)"))
    return rows


def _tasks(estimate: Estimate, left: list[TaskEstimate]) -> str:
    ranked = sorted(left, key=lambda task: (-task.criticality, -task.p50))
    listed = {task.id for task in ranked[:MOST_TASKS]}
    rows = [["Task", "Work", "P50", "P80", "P90", "Critical", "Runs"]]
    for task in (task for task in left if task.id in listed):
        name = short(shown(task.id), 14) + " (running)" if task.status == "running" else short(shown(task.id), 24)
        times = map(rough, (task.p50, task.p80, task.p90))
        work = short(shown(task.cell).replace(" x normal", "").replace(" x ", ", ").replace("claude-", ""), 28)
        rows.append([name, work, *times, f"{task.criticality:.0%}", f"{task.n + task.n_prior:,}"])
    path = [short(name, 24) for name in critical_chain(estimate)]
    more = f"\n  and {len(left) - len(listed):,} that are less often critical; --json lists all"
    chain = wrapped(f"Critical path: {' > '.join(path)}", "", "  ")
    return table(rows, left=2) + more * (len(left) > len(listed)) + f"\n\n{chain}"


def critical_chain(estimate: Estimate) -> list[str]:
    path = estimate.critical_path
    return [*path[:8], f"({len(path) - 11:,} more)", *path[-3:]] if len(path) > 12 else path


def basis(estimate: Estimate) -> str:
    own, public = counted(estimate.rows_used, "completed run"), counted(estimate.prior_rows, "public run")
    if not estimate.prior_rows:
        source = f"From {own} in the given data."
    elif estimate.rows_used:
        source = f"From {own} of yours, on top of {public}."
    else:
        source = f"From {public}. It learns from your own once your agents have some."
    human = estimate.human
    if human.per_turn_p50 is None or human.per_turn_p90 is None:
        return f"{source}\nYour own time (review, decisions) is not included, and was not measured."
    waits = f"P50 {rough(human.per_turn_p50)}, P90 {rough(human.per_turn_p90)}"
    return f"{source}\nYour own time is not included. After a turn you take {waits}."


def _tokens(number: float) -> str:
    size, suffix = next(step for step in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (1, "")) if max(number, 1) >= step[0])
    return f"{number / size:,.{int(size > 1 and number < 10 * size)}f}{suffix}"


def _dollars(amount: float) -> str:
    return f"${amount:,.{0 if amount >= 10 else 2 if amount >= 0.01 else 4}f}"

"""A forecast for the terminal."""

from paceline.forecast.estimate import Estimate, TaskEstimate
from paceline.render.ranges import chance_text, range_text, rough
from paceline.render.remarks import short, wrapped
from paceline.render.terminal import counted, paragraphs, skipped_block, table

MOST_TASKS = 25


def estimate_text(estimate: Estimate) -> str:
    left = [task for task in estimate.tasks if task.status != "done"]
    if not left:
        return "Every task is done."
    return paragraphs(
        table(summary_rows(estimate, left), left=2, indent=""),
        _tasks(estimate, left) if len(estimate.tasks) > 1 else "",
        basis(estimate),
        warnings_block(estimate.warnings),
        skipped_block(estimate.skipped, estimate.skipped_first_at),
    )


def summary_rows(estimate: Estimate, left: list[TaskEstimate]) -> list[tuple[str, str]]:
    tasks, cap = estimate.tasks, estimate.agent_cap
    begun = any(task.status != "todo" for task in tasks)
    if len(tasks) == 1:
        subject = short(tasks[0].description, 70)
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
    rows = [["Task", "Work", "P50", "P80", "P90", "Critical"]]
    for task in (task for task in left if task.id in listed):
        name = short(task.id, 14) + " (running)" if task.status == "running" else short(task.id, 24)
        times = map(rough, (task.p50, task.p80, task.p90))
        rows.append([name, short(task.description, 34), *times, f"{task.criticality:.0%}"])
    path = [short(name, 24) for name in critical_chain(estimate)]
    more = f"\n  and {len(left) - len(listed):,} that are less often critical; --json lists all"
    notes = [wrapped(f"Critical path: {' > '.join(path)}", "", "  ")] * (len(path) > 1)
    if estimate.agent_cap > 1 and len(left) > 1:
        notes.append("Tasks run side by side wherever the plan allows, so a missing dependency makes this too short.")
    return paragraphs(table(rows, left=2) + more * (len(left) > len(listed)), "\n".join(notes))


def critical_chain(estimate: Estimate) -> list[str]:
    path = estimate.critical_path
    return [*path[:8], f"({len(path) - 11:,} more)", *path[-3:]] if len(path) > 12 else path


def basis(estimate: Estimate) -> str:
    human, own_time = estimate.human, "Your own time (review, decisions) is not included."
    if human.per_turn_p50 is not None and human.per_turn_p90 is not None:
        own_time += f" Per turn it is P50 {rough(human.per_turn_p50)}, P90 {rough(human.per_turn_p90)}."
    return f"{source_sentence(estimate.rows_used, estimate.prior_rows)}\n{own_time}"


def source_sentence(rows_used: int, prior_rows: int) -> str:
    own, public = counted(rows_used, "completed run"), counted(prior_rows, "public run")
    if not prior_rows:
        return f"From {own} in the given data."
    return f"From {own} of yours, on top of {public}." if rows_used else f"From {public}; none of yours yet."


def warnings_block(warnings: list[str]) -> str:
    return "\n".join(["Warnings", *(wrapped(warning, "  ", "    ") for warning in warnings)]) if warnings else ""


def _tokens(number: float) -> str:
    size, suffix = next(step for step in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (1, "")) if max(number, 1) >= step[0])
    return f"{number / size:,.{int(size > 1 and number < 10 * size)}f}{suffix}"


def _dollars(amount: float) -> str:
    return f"${amount:,.{0 if amount >= 10 else 2 if amount >= 0.01 else 4}f}"

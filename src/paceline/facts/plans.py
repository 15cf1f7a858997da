"""Work that is still to be forecast: one run, or a plan of them."""

from msgspec import Struct

from paceline.records import Before, Kind, Risk, Size, Unit

MAX_TASKS = 20_000
MAX_DEPENDENCIES = 1_000_000
MAX_SORTS = 1_000
"""How many different descriptions of work one plan may hold."""


class Work(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is known of a run before it begins. `None` is averaged over; empty text is a run that records none."""

    unit: Unit = "subagent"
    kind: Kind | None = None
    risk: Risk | None = None
    model: str | None = None
    effort: str | None = None
    harness: str | None = None
    agent_type: str | None = None
    project: str | None = None
    """Has no effect of its own: it says whose habits fill in what is not given."""
    session: str | None = None
    """`None` is a session that has not begun."""
    size: Size | None = None
    contributor: str | None = None
    """`None` is this user."""

    @classmethod
    def of(cls, before: Before, size: Size | None = None) -> "Work":
        """A recorded run's own description, in which nothing is left to average over."""
        return cls(
            before.unit,
            before.kind,
            before.risk,
            before.model or "",
            before.effort or "",
            before.harness or "",
            before.agent_type or "",
            before.project,
            before.session,
            size,
            before.contributor,
        )


class Task(Struct, gc=False, omit_defaults=True):
    id: str
    work: Work
    depends_on: tuple[int, ...] = ()
    """Places in the plan's list of tasks."""
    done: bool = False
    elapsed_s: float | None = None
    """How long it has been running or, if it is done, how long it took."""


class Plan(Struct):
    tasks: list[Task]
    agent_cap: int = 1
    warnings: list[str] = []


def dependency_order(tasks: list[Task]) -> list[int]:
    """The places of the tasks, each after those it depends on. Tasks in or behind a cycle are left out."""
    waiting = [len(task.depends_on) for task in tasks]
    followers: list[list[int]] = [[] for _ in tasks]
    for place, task in enumerate(tasks):
        for earlier in task.depends_on:
            followers[earlier].append(place)
    order = [place for place, count in enumerate(waiting) if not count]
    for place in order:
        for follower in followers[place]:
            waiting[follower] -= 1
            if not waiting[follower]:
                order.append(follower)
    return order

"""Goals and follow-ups."""

from datetime import UTC, datetime, timedelta

from clients import Calls
from inputs import fresh, prose
from stage import Stage
from wakeloop import Goal

from .spelling import feature, listing


@feature("List goals", 5, "goals")
def _(stage: Stage, n: int) -> Calls:
    return listing("goals", stage.goals(n), "goal-")


@feature("Edit a goal", 5, "goals")
def _(stage: Stage, n: int) -> Calls:
    entity, notes = stage.goals(n), prose(100)
    return Calls(
        "goal-0",
        took_effect=lambda: any(goal.scratchpad == notes for goal in stage.handle.goals(entity)),
        binary=f"goals edit {entity} goal-0 --scratchpad '{notes}'",
        http=(f"PATCH entities/{entity}/goals/goal-0", {"scratchpad": notes}),
        mcp=("update_goal", {"entity": entity, "key": "goal-0", "scratchpad": notes}),
        python=lambda handle: handle.update_goal(entity, "goal-0", scratchpad=notes),
        typescript=f"handle.updateGoal('{entity}', 'goal-0', {{ scratchpad: '{notes}' }})",
    )


@feature("Add a goal", 40, "words")
def _(stage: Stage, n: int) -> Calls:
    entity, title, objective = stage.entity(), fresh(), prose(n)
    goal: dict[str, object] = {"title": title, "objective": objective}
    return Calls(
        title,
        binary=f"goals add {entity} {title} '{objective}'",
        http=(f"POST entities/{entity}/goals", goal),
        mcp=("add_goal", goal | {"entity": entity}),
        python=lambda handle: handle.add_goal(entity, Goal(title, objective)),
        typescript=f"handle.addGoal('{entity}', {goal})",
    )


@feature("Complete a goal", 5, "goals")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.new_goals(n)
    return Calls(
        "completed",
        binary=f"goals complete {entity} goal-0",
        http=(f"PATCH entities/{entity}/goals/goal-0", {"status": "completed"}),
        mcp=("update_goal", {"entity": entity, "key": "goal-0", "status": "completed"}),
        python=lambda handle: handle.complete_goal(entity, "goal-0"),
        typescript=f"handle.completeGoal('{entity}', 'goal-0')",
    )


@feature("List follow-ups", 4, "follow-ups")
def _(stage: Stage, n: int) -> Calls:
    return listing("follow-ups", stage.follow_ups(n), "promise", mcp=False)


@feature("Add a follow-up", 4, "follow-ups")
def _(stage: Stage, n: int) -> Calls:
    entity, promise, due = stage.new_follow_ups(n), prose(12), datetime.now(UTC) + timedelta(days=3)
    return Calls(
        promise,
        binary=f"follow-ups add {entity} '{promise}' --due 3d",
        http=(f"POST entities/{entity}/follow-ups", {"promise": promise, "due": due.isoformat()}),
        python=lambda handle: handle.add_follow_up(entity, promise, due),
        typescript=f"handle.addFollowUp('{entity}', '{promise}', new Date('{due.isoformat()}'))",
    )


@feature("Close a follow-up", 4, "follow-ups")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.follow_ups(n)
    added = stage.handle.add_follow_up(entity, prose(12), timedelta(days=3))
    return Calls(
        added.promise,
        binary=f"follow-ups close {entity} {added.number}",
        http=f"DELETE entities/{entity}/follow-ups/{added.number}",
        python=lambda handle: handle.close_follow_up(entity, added.number),
        typescript=f"handle.closeFollowUp('{entity}', {added.number})",
    )

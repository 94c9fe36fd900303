"""Entities."""

import json
from dataclasses import replace

from clients import Calls
from inputs import fresh, records
from stage import Stage

from .spelling import feature, verb


@feature("Start an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    entity = fresh()
    return Calls(
        "asleep",
        binary=f"start {entity}",
        http=f"PUT entities/{entity}",
        python=lambda handle: handle.start(entity),
        typescript=f"handle.start('{entity}')",
    )


@feature("Show the agent", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(
        "false",
        http="GET /v1/agents/bench",
        python=lambda it: json.dumps(it.is_paused()),
        typescript="handle.isPaused()",
    )


@feature("Status of one", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.crowd(n)
    return Calls(
        entity,
        binary=f"status {entity}",
        http=f"GET entities/{entity}",
        python=lambda handle: handle.status(entity),
        typescript=f"handle.status('{entity}')",
    )


@feature("List entities", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls(
        stage.crowd(n),
        http="GET entities",
        mcp=("list_entities", {}),
        python=lambda handle: handle.entities(limit=50),
        typescript="handle.entities({ limit: 50 })",
    )


@feature("List all entities", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls(
        stage.crowd(n), binary="status", python=lambda it: it.entities(), typescript="handle.entities()"
    )


@feature("List the goals of all entities", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(stage.goals(1), binary="goals")


@feature("List the follow-ups of all entities", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(stage.follow_ups(1), binary="follow-ups")


@feature("List the troubled entities", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(
        stage.troubled(),
        binary="status --troubled",
        http="GET entities?troubled=true",
        python=lambda handle: handle.entities(troubled=True),
        typescript="handle.entities({ troubled: true })",
    )


@feature("Verify all ledgers", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(stage.history(1), binary="verify")


@feature("Verify all ledgers against a witness", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    entity = stage.history(1)
    return Calls(entity, binary=f"verify --witnessed {stage.file(stage.clients.binary('verify'))}")


@feature("Show the agent's spending", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls("month", http="GET budget", python=lambda it: it.spending(), typescript="handle.spending()")


@feature("Count the overdue", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls("0", http="GET overdue", python=lambda it: it.overdue(), typescript="handle.overdue()")


@feature("Pause an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    entity = stage.entity()
    return replace(verb("pause", entity, entity), took_effect=lambda: stage.handle.status(entity).paused)


@feature("Unpause an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return verb("unpause", stage.entity(paused=True), "asleep")


@feature("Pause the agent", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)

    def took_effect() -> bool:
        was_paused = stage.handle.is_paused()
        stage.handle.unpause_all()
        return was_paused

    return Calls(
        "",
        binary="pause --all",
        http="POST pause",
        python=lambda handle: handle.pause_all(),
        typescript="handle.pauseAll()",
        took_effect=took_effect,
    )


@feature("Unpause the agent", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    stage.handle.pause_all()
    return Calls(
        "",
        binary="unpause --all",
        http="POST unpause",
        python=lambda handle: handle.unpause_all(),
        typescript="handle.unpauseAll()",
        took_effect=lambda: not stage.handle.is_paused(),
    )


@feature("Stop an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return verb("stop", stage.entity(), "stopped")


@feature("Start many", 100, "at once")
def _(stage: Stage, n: int) -> Calls:
    ids = [fresh() for _ in range(n)]
    return Calls(
        "",
        binary="start --file " + stage.file("\n".join(ids)),
        http=("POST entities", {"entities": [{"id": it} for it in ids]}),
        python=lambda handle: handle.start_many(ids),
        typescript=f"handle.startMany({ids})",
        took_effect=lambda: stage.handle.status(ids[-1]).started,
    )


@feature("Edit an entity's data", 50, "records")
def _(stage: Stage, n: int) -> Calls:
    entity, data = stage.entity(), records(n)
    return Calls(
        entity,
        binary=f"start {entity} --data @{stage.file(json.dumps(data))}",
        http=(f"PATCH entities/{entity}", {"data": data}),
        python=lambda handle: handle.edit(entity, data=data),
        typescript=f"handle.edit('{entity}', {json.dumps({'data': data})})",
        took_effect=lambda: stage.handle.data(entity) == data,
    )


@feature("Read an entity's data", 50, "records")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.handle.start(fresh(), data=records(n)).id
    return Calls(
        "title",
        http=f"GET entities/{entity}/data",
        python=lambda handle: handle.data(entity),
        typescript=f"handle.data('{entity}')",
    )


@feature("Upcoming wakes", 10, "wakes")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.history(1)
    return Calls(
        "reason",
        http=f"GET entities/{entity}/upcoming?limit={n}",
        python=lambda handle: handle.upcoming(entity, n),
        typescript=f"handle.upcoming('{entity}', {n})",
    )

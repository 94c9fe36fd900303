"""Entities."""

import json

from clients import Calls
from inputs import fresh, records
from stage import Stage
from wakeloop import Handle

from .spelling import feature, verb


@feature("Open a package's agent, and shut it down")
def _(stage: Stage, n: int) -> Calls:
    def python(_: Handle) -> object:
        with stage.clients.open("opened.db") as handle:
            return handle.start("one")

    return Calls(
        "asleep",
        python=python,
        typescript="open('opened.db').then((it) => it.start('one').finally(() => it.shutdown()))",
    )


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
        "alse", http="GET /v1/agents/bench", python=lambda it: it.is_paused(), typescript="handle.isPaused()"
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


@feature("Verify all ledgers", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(stage.history(1), binary="verify")


@feature("Count the overdue", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls("0", http="GET overdue", python=lambda it: it.overdue(), typescript="handle.overdue()")


@feature("Pause an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return verb("pause", stage.entity(), "paused")


@feature("Unpause an entity", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return verb("unpause", stage.entity(paused=True), "asleep")


@feature("Pause the agent, and unpause it", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls(
        "",
        binary=lambda: [stage.clients.binary(f"{it} --all") for it in ("pause", "unpause")],
        http=lambda: [stage.clients.http(f"POST {it}") for it in ("pause", "unpause")],
        python=lambda handle: [it() for it in (handle.pause_all, handle.unpause_all)],
        typescript="handle.pauseAll().then(() => handle.unpauseAll())",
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

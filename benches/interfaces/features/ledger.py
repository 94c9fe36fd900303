"""The ledger."""

from dataclasses import replace
from urllib.parse import quote

from clients import Calls
from stage import Stage
from stand_in import ANSWER

from .spelling import feature, listing, verb


@feature("List wakes", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    return listing("wakes", stage.history(n), "succeeded", paged=True)


@feature("List actions", 50, "actions")
def _(stage: Stage, n: int) -> Calls:
    return listing("actions", stage.history(n), "post", paged=True)


@feature("Show a wake", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.long_wake(n)
    return Calls(
        ANSWER,
        binary=f"wakes {entity} 1",
        http=f"GET entities/{entity}/wakes/1",
        python=lambda handle: handle.wake_record(entity, 1),
        typescript=f"handle.wakeRecord('{entity}', 1)",
    )


@feature("Show a wake's receipt", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("signature", http=f"GET entities/{stage.long_wake(n)}/wakes/1/receipt")


@feature("Show an action", 50, "actions")
def _(stage: Stage, n: int) -> Calls:
    action = stage.handle.actions(stage.history(n))[0].id
    return Calls(
        "done",
        http=f"GET actions/{quote(action, safe='')}",
        python=lambda handle: handle.action(action),
        typescript=f"handle.action('{action}')",
    )


@feature("Show spending", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.history(n)
    return Calls(
        "month",
        http=f"GET entities/{entity}/budget",
        python=lambda handle: handle.spending(entity),
        typescript=f"handle.spending('{entity}')",
    )


@feature("Verify a ledger", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    return verb("verify", stage.history(n), "signature", method="GET")


@feature("Export", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    return verb("export", stage.history(n), ANSWER, method="GET")


@feature("Verify an export", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    export = stage.file(stage.clients.http(f"GET entities/{stage.history(n)}/export"))
    return Calls("signature", binary=f"verify --file {export}")


@feature("Forget", 5, "wakes")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.new_history(n)
    return replace(
        verb("forget", entity, ""),
        binary=f"forget {entity} --yes",
        http=f"DELETE entities/{entity}",
        took_effect=lambda: not stage.handle.entities(prefix=entity),
    )

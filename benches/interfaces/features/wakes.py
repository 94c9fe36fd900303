"""Signals and wakes."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

from clients import Calls, rpc
from inputs import prose, records
from stage import Stage
from stand_in import ANSWER, order
from wakeloop import Handle, Signal

from .spelling import feature, listing, verb


def signal(stage: Stage, entity: str, payload: object) -> Calls:
    body = {"kind": "push", "payload": payload}
    return Calls(
        entity,
        binary=f"wake {entity} --signal push --payload @{stage.file(json.dumps(payload))}",
        http=(f"POST entities/{entity}/signals", body),
        mcp=("wake", {"entity": entity, "signal": payload}),
        python=lambda handle: handle.wake(entity, Signal("push", payload)),
        typescript=f"handle.wake('{entity}', {json.dumps(body)})",
    )


def awaited(stage: Stage, entity: str, payload: object) -> Calls:
    sent = signal(stage, entity, payload)

    def http() -> str:
        ticket = stage.clients.json(f"POST entities/{entity}/signals", {"kind": "push", "payload": payload})
        return stage.clients.http(
            f"GET entities/{entity}/outcome?wake={ticket['wake']}&signal={ticket['signal']}"
        )

    return Calls(
        ANSWER,
        binary=f"{sent.binary} --wait",
        http=http,
        python=lambda handle: handle.outcome(handle.wake(entity, Signal("push", payload))),
        typescript=f"handle.outcome(await {sent.typescript})",
    )


@feature("Send a signal", 100, "records")
def _(stage: Stage, n: int) -> Calls:
    return signal(stage, stage.inbox(0), records(n))


@feature("Send a signal to a full inbox", 100, "signals")
def _(stage: Stage, n: int) -> Calls:
    return signal(stage, stage.inbox(n), records(10))


@feature("List signals", 100, "signals")
def _(stage: Stage, n: int) -> Calls:
    return listing("signals", stage.inbox(n), "waiting", paged=True, mcp=False)


@feature("Retry parked signals", 3, "signals")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.parked(n)
    return Calls(
        "",
        binary=f"signals {entity} --retry",
        http=f"POST entities/{entity}/signals/retry",
        python=lambda handle: handle.retry_parked(entity),
        typescript=f"handle.retryParked('{entity}')",
        took_effect=lambda: stage.handle.status(entity).signals_waiting == n,
    )


@feature("Take a webhook: GitHub's", 100, "records")
def _(stage: Stage, n: int) -> Calls:
    body, headers = stage.delivery(n)
    return Calls("stored", http=lambda: stage.clients.http("POST /hooks/github", body, headers))


@feature("Take a webhook: a standard one", 100, "records")
def _(stage: Stage, n: int) -> Calls:
    body, headers = stage.standard_delivery(n)
    return Calls("stored", http=lambda: stage.clients.http("POST /hooks/standard", body, headers))


@feature("Take a webhook: a bearer's", 100, "records")
def _(stage: Stage, n: int) -> Calls:
    return Calls("stored", http=("POST /hooks/bearer", stage.standard_delivery(n)[0]))


@feature("Ask for a wake", 50, "earlier wakes")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.history(n)
    before = stage.handle.status(entity).wakes
    return replace(
        verb("wake", entity, entity),
        mcp=("wake", {"entity": entity}),
        took_effect=lambda: stage.handle.finished(entity, before + 1, timeout=10),
    )


@feature("Wake the kernel, and wait", 50, "earlier wakes")
def _(stage: Stage, n: int) -> Calls:
    return awaited(stage, stage.history(n), order("post", 1))


@feature("Wake the kernel for actions", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return awaited(stage, stage.entity(), order("post", n))


@feature("Hear a wake's events", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    entity, word = stage.entity(), order("post", n)

    def heard(stream: Iterable[object]) -> object:
        stage.handle.wake(entity, Signal("push", word))
        return list(takewhile(lambda event: "wake_finished" not in str(event), stream))

    def http() -> object:
        with closing(stage.clients.stream(f"GET /v1/events?entity={entity}")) as stream:
            return heard(stream)

    def python(handle: Handle) -> object:
        with handle.events(entity) as events:
            return heard(event.type for event in events)

    return Calls("acted", http=http, python=python, typescript=f"heard('{entity}', '{word}')")


@feature("Hear them with the browser's client", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("acted", typescript=f"shown('{stage.entity()}', '{order('post', n)}')")


@feature("Preview a wake", 50, "earlier wakes")
def _(stage: Stage, n: int) -> Calls:
    return replace(verb("preview", stage.history(n), ANSWER), binary=None)


@feature("Get the report", 50, "earlier wakes")
def _(stage: Stage, n: int) -> Calls:
    call: dict[str, object] = {"entity": stage.history(n)}
    over_http = rpc("tools/call", {"name": "get_report", "arguments": call})
    return Calls(ANSWER, http=("POST /mcp/bench", over_http), mcp=("get_report", call))


@feature("Call a governed tool", 50, "earlier wakes")
def _(stage: Stage, n: int) -> Calls:
    return Calls("done", mcp=("post", {"entity": stage.history(n), "text": prose(12)}))

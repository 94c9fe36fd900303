"""The Python side: agents in this process, each on a binary of its own. `package.mjs` has their twin."""

import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from inputs import fresh
from stand_in import ANSWER
from wakeloop import Goal, Handle, Model, Pending, Seen, Signal, Wake, governed, proactive

REFLECTION = {"entry": ANSWER, "changed": True, "next_wake": "suggested", "next_wake_reason": "as usual"}


@governed
def post(text: str) -> str:
    return "done"


def plan(wake: Wake, text: str) -> bool:
    wake.note("Watch", text)
    wake.add_goal(fresh(), text)
    wake.promise(text, timedelta(days=3))
    wake.next_in("13h", text)
    return not wake.flush()


def ask(wake: Wake, text: str) -> bool:
    try:
        wake.ask(text)
    except Pending:
        return True
    return False


# What the agent does with each text of a signal of that kind. Each says whether it went well.
DEEDS: dict[str, Callable[[Wake, str], bool]] = {
    "post": lambda _, text: post(text) == "done",
    "plan": plan,
    "ask": ask,
    "call": lambda wake, text: not wake.call("relay", {"text": text}).failed,
}


def agent(wake: Wake) -> str:
    return f"did {sum(DEEDS[it.kind](wake, text) for it in wake.signals for text in it.payload)}."


async def async_agent(wake: Wake) -> str:
    texts = [text for signal in wake.signals for text in signal.payload]
    results = [await wake.perform.aio("post", {"text": text}, lambda _: "done") for text in texts]
    return f"did {results.count('done')}."


def open_agent(store: Path, outside: str, *, is_async: bool = False) -> Handle:
    relay = {"name": "relay", "description": "Passes a text on.", "url": f"http://{outside}/relay"}
    return proactive(
        "own",
        async_agent if is_async else agent,
        goals=[Goal("Watch", "Keep watch.", pinned=True)],
        sources={"quiet": lambda _: Seen(cursor=0)},
        reflect_with=Model("instant", lambda _: json.dumps(REFLECTION)),
        server_tools=[relay | {"parameters": {"properties": {"text": {"type": "string"}}}}],
        store=f"sqlite://{store}",
        limits={"actions_per_wake": 100},
        quiet=True,
    )


def does(handle: Handle, kind: str, texts: list[str]) -> object:
    """Starts an entity, wakes it, and gives what the wake did."""
    entity = handle.start(fresh()).id
    return handle.wake_record(entity, handle.outcome(handle.wake(entity, Signal(kind, texts))).number).detail


async def does_async(handle: Handle, texts: list[str]) -> object:
    entity = (await handle.start.aio(fresh())).id
    record = await handle.outcome.aio(await handle.wake.aio(entity, Signal("post", texts)))
    return (await handle.wake_record.aio(entity, record.number)).detail

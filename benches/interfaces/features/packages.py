"""Agents that run in a package's process. Each wake is an entity's first, with a source and reflection."""

from clients import Calls
from inputs import prose
from package import does, does_async, open_agent
from stage import Stage
from wakeloop import Handle

from .spelling import feature


def deed(stage: Stage, kind: str, times: int) -> Calls:
    texts = [prose(12) for _ in range(times)]
    return Calls(
        f"did {times}.",
        python=lambda _: does(stage.clients.own, kind, texts),
        typescript=f"does('{kind}', {texts})",
    )


@feature("A package's agent: open it, and shut it down")
def _(stage: Stage, n: int) -> Calls:
    def python(_: Handle) -> object:
        with open_agent(stage.folder / "opened.db", stage.outside) as handle:
            return handle.start("one")

    return Calls(
        "asleep",
        python=python,
        typescript="open('opened.db').then((it) => it.start('one').finally(() => it.shutdown()))",
    )


@feature("A package's agent acts", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return deed(stage, "post", n)


@feature("A package's agent acts, under asyncio", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    clients, texts = stage.clients, [prose(12) for _ in range(n)]
    return Calls(f"did {n}.", python=lambda _: clients.loop.run(does_async(clients.own_async, texts)))


@feature("A package's agent calls the server's tool", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return deed(stage, "call", n)


@feature("A package's agent asks a person", 1, "questions")
def _(stage: Stage, n: int) -> Calls:
    return deed(stage, "ask", n)


@feature("A package's agent changes its goals, promises and pace", 1, "times")
def _(stage: Stage, n: int) -> Calls:
    return deed(stage, "plan", n)

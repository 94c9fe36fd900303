"""The kernel's runs."""

from urllib.parse import quote

from clients import Calls
from stage import Stage
from stand_in import ANSWER, order

from .spelling import feature


@feature("Run a task to its end", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=lambda: stage.clients.http(f"GET runs/{stage.run(n)}"))


@feature("Resume a run after an approval", 3, "earlier actions")
def _(stage: Stage, n: int) -> Calls:
    run = stage.run(n, then=order("refund", 1))
    [request] = stage.clients.json(f"GET runs/{run}")["ending"]["requests"]
    stage.clients.http(f"POST /v1/agents/bench%2Fruns/actions/{quote(request, safe='')}/approve")

    def http() -> str:
        stage.clients.http(f"POST runs/{run}/resume")
        return stage.clients.http(f"GET runs/{run}/events")

    return Calls(ANSWER, http=http)


@feature("List runs", 10, "runs")
def _(stage: Stage, n: int) -> Calls:
    stage.runs(n)
    return Calls("answered", http="GET runs")


@feature("Show a wake's runs", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=f"GET entities/{stage.long_wake(n)}/wakes/1/runs")


@feature("Replay a wake", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("same", binary=f"replay {stage.long_wake(n)}")

"""A2A, the dashboard and metrics."""

from clients import Calls, rpc
from stage import Stage
from stand_in import ANSWER

from .spelling import feature


@feature("A2A: send a message", 9, "earlier tasks")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=("POST /a2a/bench", stage.task(stage.tasks(n))))


@feature("A2A: stream a task", 9, "earlier tasks")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=("POST /a2a/bench", stage.task(stage.tasks(n), "SendStreamingMessage")))


@feature("A2A: list tasks", 30, "contexts")
def _(stage: Stage, n: int) -> Calls:
    stage.contexts(n)
    return Calls("COMPLETED", http=("POST /a2a/bench", rpc("ListTasks", {})))


@feature("Dashboard: the overview", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls(stage.crowd(n), http="GET /")


@feature("Dashboard: what waits", 20, "approvals")
def _(stage: Stage, n: int) -> Calls:
    return Calls(stage.waiting("refund", n), http="GET /waiting?agent=bench&kind=requests")


@feature("Dashboard: an entity", 50, "wakes")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=f"GET /entity?agent=bench&id={stage.history(n)}")


@feature("Dashboard: a wake", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=f"GET /wake?agent=bench&entity={stage.long_wake(n)}&number=1")


@feature("Dashboard: runs", 10, "runs")
def _(stage: Stage, n: int) -> Calls:
    stage.runs(n)
    return Calls("order-", http="GET /runs?agent=bench%2Fruns")


@feature("Dashboard: a run", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls(ANSWER, http=f"GET /run?agent=bench%2Fruns&id={stage.long_run(n)}")


@feature("Metrics", 500, "entities")
def _(stage: Stage, n: int) -> Calls:
    stage.crowd(n)
    return Calls('wakeloop_store_up{agent="bench"} 1', http="GET /metrics")

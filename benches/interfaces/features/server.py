"""A2A, the dashboard and metrics."""

from contextlib import closing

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


@feature("A2A: get a task", 9, "earlier tasks")
def _(stage: Stage, n: int) -> Calls:
    task = stage.clients.json("POST /a2a/bench", stage.task(stage.tasks(n)))["result"]["task"]["id"]
    return Calls(ANSWER, http=("POST /a2a/bench", rpc("GetTask", {"id": task})))


@feature("A2A: subscribe to a task", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    request = rpc("SubscribeToTask", {"id": stage.waiting_task(n)})

    def first_event() -> bytes:
        with closing(stage.clients.stream("POST /a2a/bench", request)) as stream:
            return next(line for line in stream if line.startswith(b"data:"))

    return Calls("_REQUIRED", http=first_event)


@feature("A2A: cancel a task", 3, "actions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("CANCELED", http=("POST /a2a/bench", rpc("CancelTask", {"id": stage.waiting_task(n)})))


@feature("A2A: list tasks", 30, "contexts")
def _(stage: Stage, n: int) -> Calls:
    stage.contexts(n)
    return Calls("COMPLETED", http=("POST /a2a/bench", rpc("ListTasks", {})))


@feature("Describe the API")
def _(stage: Stage, n: int) -> Calls:
    return Calls("retry_parked", http="GET /openapi.json")


@feature("Dashboard: log in")
def _(stage: Stage, n: int) -> Calls:
    def cookie() -> object:
        with closing(stage.clients.stream("POST /session")) as response:
            return response.headers["set-cookie"]

    return Calls("HttpOnly", http=cookie)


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

"""What waits for a person."""

from urllib.parse import quote

from clients import Calls
from stage import Stage

from .spelling import feature, verb


@feature("List all approvals", 20, "approvals")
def _(stage: Stage, n: int) -> Calls:
    return Calls(
        stage.waiting("refund", n),
        binary="approvals",
        http="GET approvals?limit=1000",
        python=lambda handle: handle.approvals(),
        typescript="handle.approvals()",
    )


@feature("List all questions", 20, "questions")
def _(stage: Stage, n: int) -> Calls:
    stage.waiting("ask_a_person", n)
    return Calls(
        "question",
        binary="approvals --kind question",
        http="GET questions?limit=1000",
        python=lambda handle: handle.questions(),
        typescript="handle.questions()",
    )


@feature("List all unknown actions", 20, "actions")
def _(stage: Stage, n: int) -> Calls:
    stage.unknown(n)
    return Calls(
        "broken",
        binary="approvals --kind unknown",
        http="GET unknown-actions?limit=1000",
        python=lambda handle: handle.unknown_actions(),
        typescript="handle.unknownActions()",
    )


@feature("Approve", 20, "approvals")
def _(stage: Stage, n: int) -> Calls:
    return verb("approve", stage.request(stage.waiting("refund", n)), "approved", of="actions")


@feature("Approve, and wait for the action", 20, "approvals")
def _(stage: Stage, n: int) -> Calls:
    stage.wake(entity := stage.entity(), stage.waiting("refund", n), 1)
    action = stage.handle.actions(entity)[0].id

    def http() -> str:
        stage.clients.http(f"POST actions/{quote(action, safe='')}/approve")
        return stage.clients.http(f"GET entities/{entity}/wakes/2?wait=30")

    return Calls(
        "succeeded",
        binary=lambda: [stage.clients.binary(it) for it in (f"approve {action}", f"wake {entity} --wait")],
        http=http,
        python=lambda handle: (handle.approve(action), handle.finished(entity, 2)),
        typescript=f"handle.approve('{action}').then(() => handle.finished('{entity}', 2))",
        took_effect=lambda: any(it.state == "done" for it in stage.handle.actions(entity)),
    )


@feature("Deny", 20, "approvals")
def _(stage: Stage, n: int) -> Calls:
    return verb("deny", stage.request(stage.waiting("refund", n)), "rejected", of="actions")


@feature("Answer a question", 20, "questions")
def _(stage: Stage, n: int) -> Calls:
    action = stage.request(stage.waiting("ask_a_person", n))
    return Calls(
        "answered",
        binary=f"answer {action} Yes",
        http=(f"POST actions/{quote(action, safe='')}/answer", {"answer": "Yes"}),
        python=lambda handle: handle.answer(action, "Yes"),
        typescript=f"handle.answer('{action}', 'Yes')",
    )


@feature("Resolve an unknown action")
def _(stage: Stage, n: int) -> Calls:
    action = stage.request("broken")
    return Calls(
        "done",
        binary=f"resolve {action} --done",
        http=(f"POST actions/{quote(action, safe='')}/resolve", {"happened": True}),
        python=lambda handle: handle.resolve(action, happened=True),
        typescript=f"handle.resolve('{action}', {{ happened: true }})",
    )

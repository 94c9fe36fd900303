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

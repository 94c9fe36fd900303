"""Keys and delegations."""

import json

from clients import Calls
from inputs import fresh
from stage import Stage

from .spelling import feature


@feature("Make a key")
def _(stage: Stage, n: int) -> Calls:
    return Calls("public_key", binary=f"identity new {fresh()}")


@feature("Show a key")
def _(stage: Stage, n: int) -> Calls:
    return Calls(stage.keys["ops"], binary="identity show ops.key")


@feature("Delegate rights", 10, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls("delegation", binary=stage.delegating(n))


@feature("Make a token", 10, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls(
        "token", binary=f"identity token --key bot.key --under {stage.delegation(n)} --audience bench"
    )


@feature("Call as a delegate", 10, "revocations")
def _(stage: Stage, n: int) -> Calls:
    stage.revocations(n)
    command = f"identity token --key bot.key --under {stage.delegation(10)} --audience bench"
    bearer = {"authorization": "Bearer " + json.loads(stage.clients.binary(command))["token"]}
    return Calls("bench", http=lambda: stage.clients.http("GET /v1/agents", None, bearer))


@feature("Revoke a delegation", 10, "revocations")
def _(stage: Stage, n: int) -> Calls:
    stage.revocations(n)
    return Calls("revoked", binary=f"identity revoke @{stage.delegation(10)}")

"""Skills. Among ten, the one that is meant has two versions, and among a hundred it has twenty."""

from clients import Calls
from inputs import prose
from stage import Stage

from .spelling import feature


def refined(stage: Stage, skills: int) -> str:
    name = stage.skills(skills)
    stage.clients.http(f"DELETE skills/{name}/versions")
    stage.wake(stage.entity(), "refine_skill", skills // 5 - 1, skill=name, old="", reason=prose(8))
    return name


@feature("List skills", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    return Calls(stage.skills(n), binary="skills", http="GET skills?limit=1000")


@feature("List a skill's versions", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    name = refined(stage, n)
    return Calls(f'"number":{n // 5}', binary=f"skills versions {name}", http=f"GET skills/{name}/versions")


@feature("Show a skill", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    return Calls(f'"number":{n // 5}', binary=f"skills show {refined(stage, n)}")


@feature("Compare a skill's versions", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    name = refined(stage, n)
    return Calls("@@", binary=f"skills diff {name}", http=f"GET skills/{name}/diff")


@feature("Roll a skill back", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    name = refined(stage, n)
    return Calls(
        "version 1, the file's",
        binary=f"skills roll-back {name} 1",
        http=f"POST skills/{name}/versions/1/roll-back",
    )


@feature("Forget a skill's versions", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    name = refined(stage, n)
    return Calls(
        "",
        binary=f"skills forget {name} --yes",
        http=f"DELETE skills/{name}/versions",
        took_effect=lambda: len(stage.clients.json(f"GET skills/{name}/versions")["items"]) == 1,
    )

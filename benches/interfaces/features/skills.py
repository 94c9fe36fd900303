"""Skills and their versions."""

from clients import Calls
from stage import Stage

from .spelling import feature


@feature("List skills", 10, "skills")
def _(stage: Stage, n: int) -> Calls:
    return Calls(stage.skills(n), binary="skills", http="GET skills?limit=1000")


@feature("List a skill's versions", 2, "versions")
def _(stage: Stage, n: int) -> Calls:
    name = stage.refined(n)
    return Calls("number", binary=f"skills versions {name}", http=f"GET skills/{name}/versions")


@feature("Show a skill", 2, "versions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("instructions", binary=f"skills show {stage.refined(n)}")


@feature("Compare a skill's versions", 2, "versions")
def _(stage: Stage, n: int) -> Calls:
    name = stage.refined(n)
    return Calls("@@", binary=f"skills diff {name}", http=f"GET skills/{name}/diff")


@feature("Roll a skill back", 2, "versions")
def _(stage: Stage, n: int) -> Calls:
    name = stage.newly_refined(n)
    return Calls(name, binary=f"skills roll-back {name} 1", http=f"POST skills/{name}/versions/1/roll-back")


@feature("Forget a skill's versions", 2, "versions")
def _(stage: Stage, n: int) -> Calls:
    name = stage.newly_refined(n)
    return Calls("", binary=f"skills forget {name} --yes", http=f"DELETE skills/{name}/versions")

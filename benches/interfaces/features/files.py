"""Commands that read a file."""

from clients import Calls
from inputs import times
from stage import Stage

from .spelling import feature


@feature("Check a configuration", 300, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls("model", binary=f"check --config {stage.large_configuration(n)}")


@feature("Run a new configuration once", 300, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls("", binary=f"run --once --config {stage.large_configuration(n)}")


@feature("Backtest", 300, "events")
def _(stage: Stage, n: int) -> Calls:
    return Calls("rhythm", binary=f"backtest {stage.file(times(n))} --min 15m --max 24h")

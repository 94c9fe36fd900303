"""Commands that read or write a file."""

import json

from clients import Calls
from inputs import fresh, times
from stage import Stage

from .spelling import feature


@feature("Write a starter file")
def _(stage: Stage, n: int) -> Calls:
    name = f"{fresh()}.toml"
    return Calls("", binary=f"init --config {name}", took_effect=(stage.folder / name).exists)


@feature("Write a shell's completions")
def _(stage: Stage, n: int) -> Calls:
    return Calls("follow-ups", binary="completions bash")


@feature("Check a configuration", 300, "entities")
def _(stage: Stage, n: int) -> Calls:
    return Calls("model", binary=f"check --config {stage.large_configuration(n)}")


@feature("Run a new configuration once", 300, "entities")
def _(stage: Stage, n: int) -> Calls:
    file = f"--config {stage.large_configuration(n)}"
    return Calls(
        "",
        binary=f"run --once {file}",
        took_effect=lambda: len(json.loads(stage.clients.binary(f"status {file}"))) == n,
    )


@feature("Backtest", 300, "events")
def _(stage: Stage, n: int) -> Calls:
    return Calls("rhythm", binary=f"backtest {stage.file(times(n))} --min 15m --max 24h")

"""What any call costs."""

import sqlite3

from clients import Calls
from stage import Stage

from .spelling import feature


@feature("Baseline: a call that does nothing")
def _(stage: Stage, n: int) -> Calls:
    return Calls("", binary="--version", http="GET /health")


@feature("Baseline: a durable commit by Python's `sqlite3`")
def _(stage: Stage, n: int) -> Calls:
    database = sqlite3.connect(stage.folder / "baseline.db", isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE IF NOT EXISTS rows (text); INSERT INTO rows VALUES ('')"
    )
    return Calls("1", python=lambda _: database.execute("INSERT INTO rows VALUES ('')").rowcount)

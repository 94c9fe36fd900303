"""What the tests share."""

import time
from pathlib import Path

from wakeloop import WakeRecord

PACKAGE = Path(__file__).parents[1]
PATIENCE = 40


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return found


def woken(handle, signal=None, *, status="succeeded") -> WakeRecord:
    """Wakes the entity `e`, and waits."""
    record = handle.outcome(handle.wake("e", signal), timeout=PATIENCE)
    assert record.outcome.status == status, record.outcome
    return record


def states(handle):
    return [action.state for action in reversed(handle.actions("e"))]


def calls(record):
    return [(move.tool, move.result, move.failed) for move in record.detail.moves if move.type == "called"]


def caught(function, *args, **kwargs):
    """The result, or the error."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return error

"""The envelope around Hermes's tools."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from wakeloop import ActionError, Move, NotDone, Rules, Stored, Tool, Wake, WakeloopError, ungoverned

from .turns import Turns

log = logging.getLogger(__name__)

Run = Callable[[dict[str, Any]], Any]
CallId = tuple[str, str, str]
"""The tool, the task and the model's id for the call."""

_admitted: ContextVar[CallId | None] = ContextVar("admitted", default=None)
"""The call that is running. Hermes passes a parallel call through middleware twice."""


class Guard:
    """The middleware `tool_execution`."""

    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self.turns: Turns | None = None
        """`None` in a process that takes no wakes, where every call is part of a person's chat."""

    def govern(self, rules: Mapping[str, Rules]) -> None:
        self.tools = {name: Tool(name, partial(_carry_out, name), it) for name, it in rules.items()}

    def __call__(self, *, tool_name: str, args: dict[str, Any], next_call: Run, **ids: Any) -> Any:
        call = (tool_name, ids.get("task_id", ""), ids.get("tool_call_id", ""))
        if _admitted.get() == call or (self.turns is None and tool_name not in self.tools):
            return next_call(args)
        run = partial(_admit, call, next_call)
        # Hermes runs the tool if middleware raises, so nothing may get out of here.
        try:
            if self.turns is None:
                with ungoverned():
                    return self.tools[tool_name].call(args, run)
            turn = self.turns.find(ids["task_id"], ids["session_id"])
            if turn is None or turn.wake.is_over:
                return refusal("Not done: this call's wake is over. Stop now.")
            return self._in_wake(turn.wake, tool_name, args, run)
        except ActionError as error:
            return refusal(str(error))
        except Exception as error:
            log.exception("a call of %s failed", tool_name)
            return refusal(f"{tool_name} failed with {type(error).__name__}.")

    def _in_wake(self, wake: Wake, name: str, arguments: dict[str, Any], run: Run) -> Any:
        with wake.active():
            result = self._governed(name, arguments, run) if name in self.tools else run(arguments)
        if all(it["name"] != name for it in wake.server_tools):  # The server records the calls of its own.
            wake.record(Move.called(name, arguments, result, failed=bool(_failure(result))))
        return result

    def _governed(self, name: str, arguments: dict[str, Any], run: Run) -> Any:
        from model_tools import coerce_tool_args

        try:
            # Hermes makes "7" into 7 after this for a parallel call, and before it for any other.
            result = self.tools[name].call(coerce_tool_args(name, arguments), lambda it: _outcome(run(it)))
        except ActionError as error:
            return refusal(str(error))
        if isinstance(result, Stored):
            return result.result if isinstance(result.result, str) else json.dumps(result.result)
        return result


def refusal(message: str) -> str:
    """A tool's error, in Hermes's form."""
    return json.dumps({"error": message}, ensure_ascii=False)


def _admit(call: CallId, run: Run, arguments: dict[str, Any]) -> Any:
    context = copy_context()
    context.run(_admitted.set, call)
    return context.run(run, arguments)


def _carry_out(name: str, arguments: dict[str, Any]) -> Any:
    """Runs a call that a person has approved, outside any turn."""
    from model_tools import handle_function_call

    task = "wakeloop_approved"
    return _outcome(_admit((name, task, ""), partial(handle_function_call, name, task_id=task), arguments))


def _outcome(result: Any) -> Any:
    """Hermes's tools return their errors, and the envelope wants them raised."""
    if failure := _failure(result):
        is_blocked = failure.get("status") == "blocked"  # By the terminal's own checks, before it ran.
        raise (NotDone if is_blocked or failure.get("not_done") is True else WakeloopError)(failure["error"])
    return result


def _failure(result: Any) -> dict[str, Any] | None:
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(fields := json.loads(result), dict) and fields.get("error"):
            return fields
    return None

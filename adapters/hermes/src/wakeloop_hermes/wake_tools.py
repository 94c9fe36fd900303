"""The tools that a wake adds to Hermes's own: goals, the pace, and those of the server."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from tools.registry import registry
from wakeloop import ConfigError, Wake, WakeloopError

from .guard import refusal
from .turns import Turns

TOOLSET = "wakeloop"

_PARAMETERS: dict[str, dict[str, Any]] = {
    "key": {"description": "The goal's key, as list_goals gives it."},
    "title": {"description": "A few words."},
    "objective": {"description": "What to achieve."},
    "done_when": {"description": "How to tell that it is complete."},
    "priority": {"enum": ["low", "normal", "high"]},
    "scratchpad": {"description": "All that a later wake needs to know about the goal."},
    "wait": {"description": "Such as 45m, 6h or 2d."},
    "reason": {"description": "Why that long."},
}


def list_goals(wake: Wake) -> str:
    """Lists your open goals, with their keys and scratchpads."""
    fields = ("key", "title", "objective", "done_when", "priority", "status", "pinned", "scratchpad")
    goals = [{name: getattr(goal, name) for name in fields} for goal in wake.goals]
    return json.dumps({"goals": goals}, ensure_ascii=False)


def add_goal(wake: Wake, title: str, objective: str, done_when: str = "", priority: Any = "normal") -> str:
    """Adds a goal, which you will be shown at each wake until it is complete."""
    wake.add_goal(title, objective, done_when=done_when, priority=priority)
    return _sent(wake)


def note_goal(wake: Wake, key: str, scratchpad: str) -> str:
    """Replaces a goal's scratchpad, which you will be shown at your next wakes."""
    wake.note(key, scratchpad)
    return _sent(wake)


def complete_goal(wake: Wake, key: str) -> str:
    """Closes a goal that has been achieved. A pinned one can't be closed."""
    wake.edit_goal(key, status="completed")
    return _sent(wake)


def set_cadence(wake: Wake, wait: str, reason: str) -> str:
    """Sets how long to sleep after this wake, within the window that you were given."""
    wake.next_in(wait, reason)
    return _sent(wake)


def _sent(wake: Wake) -> str:
    warnings = wake.flush()
    return json.dumps({"warnings": warnings} if warnings else {"success": True}, ensure_ascii=False)


class WakeTools:
    def __init__(self, plugin: Any, turns: Turns) -> None:
        self._plugin, self._turns = plugin, turns
        self._offered: dict[str, dict[str, Any]] = {}
        for function in (list_goals, add_goal, note_goal, complete_goal, set_cadence):
            self._offer(_spec(function), partial(_call_own, function))

    def offer_those_of_the_server(self, wake: Wake) -> None:
        for spec in wake.server_tools:
            if self._offered.get(spec["name"]) != spec:
                self._offer(spec, partial(_call_server, spec["name"]))

    def _offer(self, spec: dict[str, Any], call: Callable[[Wake, dict[str, Any]], str]) -> None:
        def handler(arguments: dict[str, Any], *, task_id: str, **_: Any) -> str:
            turn = self._turns.find(task_id)
            return call(turn.wake, arguments) if turn else refusal("Not done: this works only in a wake.")

        name = spec["name"]
        if registry.get_toolset_for_tool(name) not in (None, TOOLSET):
            raise ConfigError(f"Hermes has a tool named {name} already")
        self._plugin.register_tool(name, TOOLSET, spec, handler)
        self._offered[name] = spec


def _spec(function: Callable[..., str]) -> dict[str, Any]:
    _, *parameters = inspect.signature(function).parameters.values()
    schema = {
        "type": "object",
        "properties": {it.name: {"type": "string", **_PARAMETERS[it.name]} for it in parameters},
        "required": [it.name for it in parameters if it.default is it.empty],
    }
    return {"name": function.__name__, "description": function.__doc__, "parameters": schema}


def _call_own(function: Callable[..., str], wake: Wake, arguments: dict[str, Any]) -> str:
    try:
        return function(wake, **arguments)
    except (TypeError, WakeloopError) as error:
        return refusal(f"Not done: {error}")


def _call_server(name: str, wake: Wake, arguments: dict[str, Any]) -> str:
    result = wake.call(name, arguments)
    return refusal(result.text) if result.failed else result.text

"""Finding what a compiled graph is made of, down through its subgraphs and the agents that its tools call."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel


def parts_of(graph: object) -> list[Any]:
    found, seen = [graph], {id(graph)}
    for part in found:
        for inner in _within(part):
            if id(inner) not in seen and (
                callable(inner) or isinstance(inner, (Runnable, list, tuple, dict))
            ):
                seen.add(id(inner))
                found.append(inner)
    return found


def _within(part: Any) -> list[Any]:
    match part:
        case BaseLanguageModel() | type():
            return []
        case Pregel():
            return [node.bound for node in part.nodes.values()]
        case dict():
            return list(part.values())
        case list() | tuple():
            return list(part)
        case functools.partial():
            return [part.func, *part.args, *part.keywords.values()]
        case MethodType():
            return [part.__func__, *_attributes(part.__self__).values()]
        case FunctionType():
            return list(_referred_to(part))
    methods = [vars(type(part)).get(name) for name in ("__call__", "_run", "_arun")]
    return [*_attributes(part).values(), *methods]


def _referred_to(function: FunctionType) -> Iterator[Any]:
    names = _names(function.__code__)
    values = [function.__globals__.get(name) for name in names]
    values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            values.append(cell.cell_contents)
    for value in values:
        yield value
        attributes = _attributes(value)  # As in `team.agent.invoke(...)`.
        yield from (attributes[name] for name in names if name in attributes)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(it) for it in code.co_consts if isinstance(it, CodeType)))


def _attributes(value: object) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def is_async_only(part: Any) -> bool:
    if isinstance(part, Pregel):
        return type(part.checkpointer).__name__.startswith("Async")
    asynchronous = "coroutine" if isinstance(part, BaseTool) else "afunc"
    return isinstance(part, Runnable) and bool(
        getattr(part, asynchronous, None) and not getattr(part, "func", None)
    )

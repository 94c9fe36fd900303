"""Logic that is written once, and then either blocks or is awaited.

Such logic is an `async def` that awaits only the steps of this module. Each step has a blocking form and an
async one, and `block` or `drive` picks between them.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
import inspect
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._threads import schedule, spawn

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

Steps = Coroutine[Any, Any, T]


@types.coroutine
def either(blocking: Callable[[], T], awaiting: Callable[[], Awaitable[T]]) -> Generator[Any, T, T]:
    return (yield blocking, awaiting)


def wait(function: Callable[[], T]) -> Awaitable[T]:
    """Calls a function that blocks."""
    return either(function, lambda: _in_thread(function))


async def call(function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
    """Calls a user's function, sync or async. Only an async one can be stopped at the timeout."""
    bound = functools.partial(function, *arguments)

    def blocking() -> Any:
        result = bound()
        return schedule(_within(result, timeout)).result() if inspect.isawaitable(result) else result

    async def awaiting() -> Any:
        result = bound() if inspect.iscoroutinefunction(function) else await _in_thread(bound)
        return await _within(result, timeout) if inspect.isawaitable(result) else result

    return await either(blocking, awaiting)


def alike(
    model: object, function: Callable[[T], Any], then: Callable[[Any], Any] = lambda result: result
) -> Callable[[T], Any]:
    """`function` followed by `then`, and async if `model` is, so that `call` needs no thread for it."""

    async def awaiting(argument: T) -> Any:
        return then(await function(argument))

    return awaiting if inspect.iscoroutinefunction(model) else lambda argument: then(function(argument))


def _in_thread(function: Callable[[], T]) -> Awaitable[T]:
    return asyncio.wrap_future(spawn(function, contextvars.copy_context()))


async def _within(awaitable: Awaitable[T], timeout: float | None) -> T:
    return await asyncio.wait_for(awaitable, timeout)


def block(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            blocking, _ = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            resume, value = steps.send, blocking()
        except BaseException as error:
            resume, value = steps.throw, error


async def drive(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            _, awaiting = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            resume, value = steps.send, await awaiting()
        except GeneratorExit:
            raise
        except BaseException as error:
            resume, value = steps.throw, error


class Method(Generic[P, T]):
    """Call it to block, or await its `aio`."""

    def __init__(self, steps: Callable[P, Steps[T]]) -> None:
        self.steps = steps
        self.__doc__ = steps.__doc__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return block(self.steps(*args, **kwargs))

    async def aio(self, *args: P.args, **kwargs: P.kwargs) -> T:
        """The same call, for async code."""
        return await drive(self.steps(*args, **kwargs))

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.steps)


class twin(Generic[S, P, T]):
    """Makes a `Method` of a method that is written in steps."""

    def __init__(self, steps: Callable[Concatenate[S, P], Steps[T]]) -> None:
        self._steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type[Any], /) -> twin[S, P, T]: ...
    @overload
    def __get__(self, instance: S, owner: type[Any], /) -> Method[P, T]: ...
    def __get__(self, instance: S | None, owner: type[Any], /) -> twin[S, P, T] | Method[P, T]:
        return self if instance is None else Method(types.MethodType(self._steps, instance))

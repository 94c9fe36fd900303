"""Where work runs. Every thread is a daemon, so that an agent that hangs can't keep the process alive."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

IDLE_SECONDS = 60

home: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar("home", default=None)
"""The program's own event loop, if its async functions are to run there."""


class _Pool:
    """Grows as needed. The standard executor has a ceiling, and is joined at exit."""

    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Callable[[], object]]] = []

    def run(self, task: Callable[[], object]) -> None:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="wakeloop", daemon=True).start()
        inbox.put(task)

    def _serve(self, inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
        while True:
            try:
                task = inbox.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                try:
                    return self._idle.remove(inbox)
                except ValueError:
                    continue  # It was picked just now.
            task()
            del task
            self._idle.append(inbox)

    def forget(self) -> None:
        self._idle.clear()


_pool = _Pool()


def spawn(function: Callable[[], T], context: contextvars.Context | None = None) -> Future[T]:
    """Calls a function on another thread, with no context variables unless they are given."""
    future: Future[T] = Future()

    def task() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result((context or contextvars.Context()).run(function))
            except BaseException as error:
                future.set_exception(error)

    _pool.run(task)
    return future


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def schedule(awaitable: Awaitable[T]) -> Future[T]:
    """Awaits something on behalf of a thread that is going to block."""

    async def awaited() -> T:
        try:
            return await awaitable
        except SystemExit as error:
            raise RuntimeError("it called sys.exit()") from error  # Or the event loop would end.

    loop = home.get()
    if loop is None or not loop.is_running():
        with _starting:
            loop = _own_loop()
    if loop is running_loop():
        return spawn(lambda: asyncio.run(awaited()), contextvars.copy_context())
    return asyncio.run_coroutine_threadsafe(awaited(), loop)


_starting = threading.Lock()


@functools.cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """One loop for all wakes, since an async client's connections belong to the loop that made them."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            # Raised in any task, these end the loop, and every later wake would wait on it in vain.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name="wakeloop-async", daemon=True).start()
    return loop


def after_fork(callback: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=callback)


after_fork(_pool.forget)
after_fork(_own_loop.cache_clear)

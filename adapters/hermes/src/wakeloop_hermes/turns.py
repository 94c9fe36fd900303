"""Which wake each of Hermes's calls belongs to."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wakeloop import Wake


@dataclass(eq=False)
class Turn:
    """A wake's turn of the agent, with those of its subagents."""

    wake: Wake
    interrupt: Callable[[], object]
    model_calls: int = 0
    model_error: BaseException | None = None
    """What the last call of the model raised. Hermes reports that only as text."""


class Turns:
    """The turns that are underway, by the ids of their tasks and sessions."""

    def __init__(self) -> None:
        self._by_id: dict[str, Turn] = {}
        self._lock = threading.Lock()

    @contextmanager
    def underway(self, task_id: str, turn: Turn) -> Iterator[None]:
        with self._lock:
            self._by_id[task_id] = turn
        try:
            yield
        finally:
            with self._lock:
                self._by_id = {name: it for name, it in self._by_id.items() if it is not turn}

    def find(self, task_id: str, session_id: str | None = None) -> Turn | None:
        """A session gets a new id when it is compressed. Its task does not, so this learns the new one."""
        with self._lock:
            turn = self._by_id.get(task_id)
            if turn and session_id:
                self._by_id[session_id] = turn
            return turn

    def adopt(self, *, parent_session_id: str, child_subagent_id: str, **_: Any) -> None:
        """The hook `subagent_start`. A subagent's id is that of its task."""
        with self._lock:
            if turn := self._by_id.get(parent_session_id):
                self._by_id[child_subagent_id] = turn

"""What the parts of the handle share."""

from __future__ import annotations

import asyncio
from typing import Any, TypeVar
from urllib.parse import urlencode

from ._http import PATIENCE, Client, path
from ._json import decode, given
from ._steps import either, wait
from ._worker import Worker

T = TypeVar("T")

MAX_PAGE = 1_000


class Calls:
    def __init__(self, name: str, client: Client, worker: Worker | None) -> None:
        self.name = name
        """The agent's name."""
        self._client, self._worker = client, worker

    async def _send(
        self,
        method: str,
        *segments: object,
        body: Any = None,
        query: dict[str, Any] | None = None,
        patience: float = PATIENCE,
        repeatable: bool = True,
    ) -> Any:
        target = path("v1", "agents", self.name, *segments)
        if query:
            target += "?" + urlencode({name: "true" if it is True else it for name, it in query.items()})
        return await wait(
            lambda: self._client.request(method, target, body, patience=patience, repeatable=repeatable)
        )

    async def _one(self, kind: type[T], method: str, *segments: object, **rest: Any) -> T:
        found: T = decode(kind, await self._send(method, *segments, **rest))
        return found

    async def _list(
        self, kind: type[T], *segments: object, limit: int | None = None, **query: Any
    ) -> list[T]:
        """Follows the pages, up to `limit` items or to the end."""
        found: list[T] = []
        while (wanted := MAX_PAGE if limit is None else min(limit - len(found), MAX_PAGE)) > 0:
            page = await self._send("GET", *segments, query=given(limit=wanted, **query))
            found += (decode(kind, item) for item in page["items"])
            query["after"] = page["next"]
            if page["next"] is None:
                break
        return found

    async def _work(self) -> None:
        """Sets this process working. If the caller is async, so that is where async functions will run."""

        async def callers_loop() -> asyncio.AbstractEventLoop | None:
            return asyncio.get_running_loop()

        if worker := self._worker:
            loop = await either(lambda: None, callers_loop)
            await wait(lambda: worker.start(loop))

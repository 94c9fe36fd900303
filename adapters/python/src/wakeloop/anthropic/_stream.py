"""Putting a streamed reply together, as its reader reads it."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from .._json import given


class Tap:
    """Hands on the reply when it is whole, or as far as it got when its stream is closed."""

    def __init__(self, on_reply: Callable[[dict[str, Any]], None]) -> None:
        self._on_reply = on_reply
        self._rest = b""
        self._usage: dict[str, Any] | None = None
        self._blocks: dict[int, dict[str, Any]] = {}

    def attach(self, response: Any) -> None:
        read, aread, close, aclose = (
            response.iter_bytes,
            response.aiter_bytes,
            response.close,
            response.aclose,
        )

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            yield from map(self._feed, read(*args, **kwargs))

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            async for chunk in aread(*args, **kwargs):
                yield self._feed(chunk)

        def then(closing: Callable[[], Any]) -> Callable[[], Any]:
            def end_and_close() -> Any:
                self._end()
                return closing()

            return end_and_close

        response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes
        response.close, response.aclose = then(close), then(aclose)

    def _feed(self, chunk: bytes) -> bytes:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                # It is for the SDK to complain of a malformed event.
                with suppress(ValueError, LookupError, TypeError):
                    self._take(json.loads(line[5:]))
        return chunk

    def _take(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "message_start":
                self._usage = event["message"]["usage"]
            case "message_delta":
                self._usage = (self._usage or {}) | given(**event["usage"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block = self._blocks[event["index"]]
                for part in event["delta"].keys() & {"text", "partial_json"}:
                    block[part] = block.get(part, "") + event["delta"][part]
            case "content_block_stop":
                block = self._blocks[event["index"]]
                block["input"] = json.loads(block["partial_json"])
            case "message_stop":
                self._end()

    def _end(self) -> None:
        usage, self._usage = self._usage, None
        if usage is not None:
            self._on_reply({"usage": usage, "content": list(self._blocks.values())})

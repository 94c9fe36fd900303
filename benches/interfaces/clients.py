"""One client for each interface. Each raises an error if its call is refused."""

import asyncio
import json
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from package import open_agent
from wakeloop import Handle, connect

INTERFACES = {
    "binary": "Binary",
    "http": "HTTP",
    "mcp": "MCP",
    "python": "Python",
    "typescript": "TypeScript",
}
TOKEN = "a-token-for-the-benchmark"
HEADERS = {
    "authorization": f"Bearer {TOKEN}",
    "content-type": "application/json",
    "accept": "application/json, text/event-stream",
    "a2a-version": "1.0",
}


@dataclass
class Calls:
    """One operation, as each interface that offers it spells it. Every reply must hold `expect`."""

    expect: str
    binary: str | Callable[[], object] | None = None
    http: str | tuple[str, object] | Callable[[], object] | None = None
    mcp: tuple[str, dict[str, object]] | None = None
    python: Callable[[Handle], object] | None = None
    typescript: str | None = None
    took_effect: Callable[[], object] = lambda: True
    """Asked afterwards and not timed, where the reply does not show it."""


class Clients:
    def __init__(self, binary: Path, folder: Path, address: str, outside: str, stack: ExitStack) -> None:
        def child(*command: str | Path, stderr: int | None = None) -> subprocess.Popen[str]:
            process = subprocess.Popen(command, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=stderr, text=True)
            return stack.enter_context(process)

        self._binary, self._folder, self._address = binary, folder, address
        self._connection = stack.enter_context(closing(HTTPConnection(address)))
        self._opened = time.monotonic()
        self._node = child(
            "node", Path(__file__).resolve().with_name("package.mjs"), f"http://{address}", TOKEN, outside
        )
        self._mcp = child(binary, "mcp", stderr=DEVNULL)
        client = {"name": "bench", "version": "1"}
        self._rpc("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.handle = stack.enter_context(connect("bench", url=f"http://{address}", token=TOKEN))
        self.own = stack.enter_context(open_agent(folder / "python.db", outside))
        self.loop = stack.enter_context(asyncio.Runner())
        self.own_async = open_agent(folder / "asyncio.db", outside, is_async=True)
        stack.callback(lambda: self.loop.run(self.own_async.shutdown.aio()))

    def timed(self, interface: str, call: Any) -> tuple[float, str]:
        """The seconds that one of `Calls` took, and its reply as text."""
        if interface == "typescript":
            seconds, text = _exchange(self._node, call)
            return seconds, text
        began = time.perf_counter()
        match interface, call:
            case "binary", str():
                reply: object = self.binary(call)
            case "http", str():
                reply = self.http(call)
            case "http", tuple():
                reply = self.http(*call)
            case "binary" | "http", _:
                reply = call()
            case "mcp", _:
                reply = self._rpc("tools/call", {"name": call[0], "arguments": call[1]})
            case _:
                reply = call(self.handle)
        return time.perf_counter() - began, str(reply)

    def binary(self, line: str) -> str:
        command = [str(self._binary), "--json", *shlex.split(line)]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{line}: {done.stdout[-1000:]}{done.stderr}"
        return done.stdout

    def http(self, line: str, body: object = None, headers: dict[str, str] | None = None) -> str:
        """A path with no leading slash is under the agent's."""
        method, path = line.split()
        target = path if path.startswith("/") else f"/v1/agents/bench/{path}"
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        if time.monotonic() > self._opened + 30:  # The server closes a connection that is idle for long.
            self._connection.close()
            self._opened = time.monotonic()
        self._connection.request(method, target, content, HEADERS | (headers or {}))
        response = self._connection.getresponse()
        text = response.read().decode()
        assert response.status < 300, f"{line}: {response.status} {text}"
        return text

    def json(self, line: str, body: object = None) -> Any:
        return json.loads(self.http(line, body))

    def stream(self, line: str, body: object = None) -> HTTPResponse:
        """On a connection of its own."""
        method, path = line.split()
        content = None if body is None else json.dumps(body)
        connection = HTTPConnection(self._address)
        connection.request(method, path, content, HEADERS | {"connection": "close"})
        return connection.getresponse()

    def _rpc(self, method: str, params: object) -> object:
        reply = _exchange(self._mcp, json.dumps(rpc(method, params)))
        assert "result" in reply and not reply["result"].get("isError"), reply
        return reply["result"]


def rpc(method: str, params: object) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _exchange(process: subprocess.Popen[str], line: str) -> Any:
    assert process.stdin and process.stdout
    print(line, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())

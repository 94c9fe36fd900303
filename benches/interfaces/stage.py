"""A running server, and the set-ups that fill its store. A cached one is made once for each size."""

# A stage lasts as long as the process, so its caches leak nothing.
# ruff: noqa: B019

import hmac
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from datetime import timedelta
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path
from string import Template

from clients import TOKEN, Clients, rpc
from inputs import fresh, prose, records
from stand_in import POISON, StandIn, order
from wakeloop import Goal, Signal

os.environ.update(BENCH_TOKEN=TOKEN, BENCH_SIGNING_KEY="07" * 32)


class Stage:
    def __init__(self, binary: Path, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        outside = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._blanks = {"address": f"127.0.0.1:{port}", "outside": f"127.0.0.1:{outside.server_port}"}
        for name in ("ops", "bot"):
            made = subprocess.check_output([binary, "identity", "new", f"{name}.key"], cwd=folder, text=True)
            self._blanks[name] = made.strip()
        self.file(self._configuration(), "wakeloop.toml")
        self.skill()

        server = subprocess.Popen([binary, "run"], cwd=folder, stderr=subprocess.DEVNULL)
        stack.enter_context(server)
        stack.callback(server.terminate)
        while not _is_open(port):
            assert server.poll() is None, "the server did not start"
            time.sleep(0.02)
        self.clients = Clients(binary, folder, self._blanks["address"], stack)
        self.handle = self.clients.handle

    def _configuration(self) -> str:
        return Template(Path(__file__).with_name("wakeloop.toml").read_text()).substitute(self._blanks)

    def file(self, text: str, name: str = "input") -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return name

    def large_configuration(self, entities: int) -> str:
        """With a store of its own, and a tool for each ten entities."""
        listed = (f'{{ id = "{fresh()}", data = {{ note = "{prose(8)}" }} }}' for _ in range(entities))
        tool = '[[tools]]\nname = "{}"\ndescription = "{}"\ncommand = ["true"]\n'
        tools = "".join(tool.format(fresh(), prose(20)) for _ in range(entities // 10))
        top = f'store = "sqlite://{fresh()}.db"\nentities = [\n' + ",\n".join(listed) + "]\n"
        return self.file(top + self._configuration() + tools, "large.toml")

    def embedding_configuration(self) -> str:
        embedder = f'provider = "openai"\nname = "instant"\nbase_url = "http://{self._blanks["outside"]}"\n'
        return self.file(f"{self._configuration()}[embedder]\n{embedder}", "embedding.toml")

    def entity(self, *, paused: bool = False) -> str:
        entity = self.handle.start(fresh()).id
        return self.handle.pause(entity).id if paused else entity

    def wake(self, entity: str, tool: str, calls: int, **fixed: str) -> int:
        """Runs a wake in which the model calls a tool, and gives its number."""
        record = self.handle.outcome(
            self.handle.wake(entity, Signal("push", [order(tool, calls, **fixed), prose(40)]))
        )
        assert record.outcome.status == "succeeded" and record.actions == calls, record
        return record.number

    def new_history(self, wakes: int) -> str:
        entity = self.entity()
        for _ in range(wakes):
            self.wake(entity, "post", 1)
        return entity

    def request(self, tool: str) -> str:
        """The id of a new action that waits for a person. Its entity is paused, so a yes runs nothing."""
        self.wake(entity := self.entity(), tool, 1)
        self.handle.pause(entity)
        return self.handle.actions(entity)[0].id

    def parked(self, signals: int) -> str:
        """A new entity with that many parked signals. It is paused, so a retry runs nothing."""
        entity = self.handle.start(fresh(), cadence=("1ms", "24h"), limits={"signal_failures": 1}).id
        for _ in range(signals):
            self.handle.wake(entity, Signal("push", [POISON, prose(40)]))
        while self.handle.status(entity).signals_parked < signals:
            self.handle.outcome(self.handle.wake(entity))
        self.handle.edit(entity, cadence=("12h", "24h"))
        return self.handle.pause(entity).id

    def delegating(self, entities: int) -> str:
        """The command that delegates rights over that many entities."""
        rights = "--roles operator --entities " + ",".join(fresh() for _ in range(entities))
        return f"identity delegate bot --key ops.key --to {self._blanks['bot']} --for 1h {rights}"

    def delegation(self, entities: int) -> str:
        return self.file(json.loads(self.clients.binary(self.delegating(entities)))["delegation"])

    @cache
    def revocations(self, count: int) -> None:
        for _ in range(count):
            self.clients.binary(f"identity revoke @{self.delegation(10)}")

    def delivery(self, size: int) -> tuple[bytes, dict[str, str]]:
        body = json.dumps({"repository": {"full_name": self.inbox(0)}, "commits": records(size)}).encode()
        signature = "sha256=" + hmac.new(TOKEN.encode(), body, "sha256").hexdigest()
        return body, {
            "x-github-event": "push",
            "x-github-delivery": fresh(),
            "x-hub-signature-256": signature,
        }

    def run(self, calls: int, then: str = "") -> str:
        """Has a standalone run made, follows it to its end, and gives its id."""
        run: str = self.clients.json("POST runs", {"task": f"{order('post', calls)} {then}"})["id"]
        assert "run_ended" in self.clients.http(f"GET runs/{run}/events")
        return run

    def task(self, context: str, method: str = "SendMessage") -> dict[str, object]:
        message = {
            "messageId": fresh(),
            "role": "ROLE_USER",
            "contextId": context,
            "parts": [{"text": prose(40)}],
        }
        return rpc(method, {"message": message})

    @cache
    def history(self, wakes: int) -> str:
        return self.new_history(wakes)

    @cache
    def long_wake(self, calls: int) -> str:
        self.wake(entity := self.entity(), "post", calls)
        return entity

    @cache
    def crowd(self, entities: int) -> str:
        """Starts that many entities, and names the first in order of id."""
        self.handle.start_many(ids := [f"a-{fresh()}" for _ in range(entities)])
        return min(ids)

    @cache
    def waiting(self, tool: str, requests: int) -> str:
        for _ in range(requests // 10):
            self.wake(self.entity(), tool, 10)
        return tool

    @cache
    def unknown(self, actions: int) -> None:
        for _ in range(actions):
            self.request("broken")

    @cache
    def inbox(self, signals: int) -> str:
        entity = self.entity(paused=True)
        for _ in range(signals):
            self.handle.wake(entity, Signal("push", records(10), id=fresh()))
        return entity

    @cache
    def goals(self, count: int) -> str:
        entity = self.entity()
        for number in range(count):
            self.handle.add_goal(entity, Goal(prose(4), prose(40), key=f"goal-{number}"))
        return entity

    def new_follow_ups(self, count: int) -> str:
        entity = self.entity()
        for day in range(count):
            self.handle.add_follow_up(entity, prose(12), timedelta(days=day + 1))
        return entity

    @cache
    def follow_ups(self, count: int) -> str:
        return self.new_follow_ups(count)

    def memory(self, entity: str, text: str) -> int:
        return int(self.clients.json(f"POST entities/{entity}/memories", {"text": text})["number"])

    def new_memories(self, count: int) -> str:
        entity = self.entity()
        for _ in range(count):
            self.memory(entity, prose(20))
        self.memory(entity, "Releases go out on Tuesdays.")
        return entity

    @cache
    def memories(self, count: int) -> str:
        return self.new_memories(count)

    def skill(self) -> str:
        head = f"---\nname: {(name := fresh())}\ndescription: {prose(20)}.\n---\n"
        self.file(head + "\n".join(prose(12) for _ in range(30)), f"skills/{name}/SKILL.md")
        return name

    @cache
    def skills(self, count: int) -> str:
        return max(self.skill() for _ in range(count))

    def newly_refined(self, versions: int) -> str:
        name = self.skill()
        self.wake(self.entity(), "refine_skill", versions - 1, skill=name, old="", reason=prose(8))
        return name

    @cache
    def refined(self, versions: int) -> str:
        return self.newly_refined(versions)

    @cache
    def runs(self, count: int) -> None:
        for _ in range(count):
            self.run(3)

    @cache
    def long_run(self, calls: int) -> str:
        return self.run(calls)

    @cache
    def tasks(self, count: int) -> str:
        """An A2A context that has had that many tasks."""
        context = fresh()
        for _ in range(count):
            self.clients.http("POST /a2a/bench", self.task(context))
        return context

    @cache
    def contexts(self, count: int) -> None:
        for _ in range(count):
            self.clients.http("POST /a2a/bench", self.task(fresh()))


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

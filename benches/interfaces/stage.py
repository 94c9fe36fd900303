"""The set-ups that fill a server's store. A cached one is made once for each size."""

# A stage lasts as long as the process, so its caches leak nothing.
# ruff: noqa: B019

import hmac
import json
import time
from base64 import b64encode
from datetime import timedelta
from functools import cache

from clients import rpc
from inputs import fresh, prose, records
from running import HOOK_KEY, Running
from stand_in import POISON, order
from wakeloop import Goal, Signal


class Stage(Running):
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
        return f"identity delegate bot --key ops.key --to {self.keys['bot']} --for 1h {rights}"

    def delegation(self, entities: int) -> str:
        return self.file(json.loads(self.clients.binary(self.delegating(entities)))["delegation"])

    @cache
    def revocations(self, count: int) -> None:
        for _ in range(count):
            self.clients.binary(f"identity revoke @{self.delegation(10)}")

    def delivery(self, size: int) -> tuple[bytes, dict[str, str]]:
        body = json.dumps({"repository": {"full_name": self.inbox(0)}, "commits": records(size)}).encode()
        signature = "sha256=" + hmac.new(HOOK_KEY, body, "sha256").hexdigest()
        return body, {
            "x-github-event": "push",
            "x-github-delivery": fresh(),
            "x-hub-signature-256": signature,
        }

    def standard_delivery(self, size: int) -> tuple[bytes, dict[str, str]]:
        """It is good for the bearer's webhook too, since every request has the token."""
        body = json.dumps({"entity": self.inbox(0), "type": "push", "commits": records(size)}).encode()
        name, now = fresh(), str(int(time.time()))
        signature = b64encode(hmac.digest(HOOK_KEY, f"{name}.{now}.".encode() + body, "sha256")).decode()
        return body, {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}

    def run(self, calls: int, then: str = "") -> str:
        """Has a standalone run made, follows it to its end, and gives its id."""
        run: str = self.clients.json("POST runs", {"task": f"{order('post', calls)} {then}"})["id"]
        assert "run_ended" in self.clients.http(f"GET runs/{run}/events")
        return run

    def task(self, context: str, method: str = "SendMessage", orders: str = "") -> dict[str, object]:
        message = {
            "messageId": fresh(),
            "role": "ROLE_USER",
            "contextId": context,
            "parts": [{"text": f"{prose(40)} {orders}"}],
        }
        return rpc(method, {"message": message})

    def waiting_task(self, calls: int) -> str:
        """The id of an A2A task that has made that many calls, and waits for an approval."""
        task = self.task(fresh(), orders=f"{order('post', calls)} {order('refund', 1)}")
        return str(self.clients.json("POST /a2a/bench", task)["result"]["task"]["id"])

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
    def troubled(self) -> str:
        return self.parked(1)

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

    def new_goals(self, count: int) -> str:
        entity = self.entity()
        for number in range(count):
            self.handle.add_goal(entity, Goal(prose(4), prose(40), key=f"goal-{number}"))
        return entity

    @cache
    def goals(self, count: int) -> str:
        return self.new_goals(count)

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

    @cache
    def skills(self, count: int) -> str:
        return max(self.skill() for _ in range(count))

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

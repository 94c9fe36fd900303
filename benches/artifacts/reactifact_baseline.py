"""For each size of context, prints the median seconds that reactifact takes for a reaction, then for a branch.

The first argument is `memory`, or the path of a SQLite file in which each commit and branch is saved.
"""

import asyncio
import statistics
import sys
import time

from pydantic import BaseModel
from reactifact import Consume, Context, ProduceCall, Runtime, SessionStore, create_agent, produce
from reactifact.checkpoints import SQLiteKVBackend
from reactifact.session import Session


class Order(BaseModel):
    cents: int


class Tax(BaseModel):
    cents: int


@produce(Tax)
async def tax(call: ProduceCall) -> None:
    assert call.trigger is not None
    call.effects.create(Tax(cents=call.trigger.data.cents // 5), id=f"tax-{call.trigger.id}")


async def measure(size: int, store: SessionStore | None) -> tuple[float, float]:
    context = Context()
    for number in range(size):
        context.create(Order(cents=number), id=str(number))
    # Reacting to all of these would take it minutes, so its context has no taxes or history for them.
    context.drain_events()
    session = Session(f"main-{size}", context, store, loaded=False) if store else None
    agent = create_agent("tax", consumes=[Consume(Order)], produces=[tax])
    runtime = Runtime(context, agents=[agent], session=session)

    # Branches come first, since each reaction adds a read of every order to the history that a branch copies.
    branches = []
    for number in range(5):
        began = time.perf_counter()
        branch = context.branch(name=f"b{number}")
        if store:
            await store.save_session(f"b{number}-{size}", branch)
        branches.append(time.perf_counter() - began)
        assert branch.get("0") is not None

    reactions = []
    for number in range(size, size + (5 if store else 21)):
        began = time.perf_counter()
        context.create(Order(cents=number), id=str(number))
        runs = await runtime.arun()
        reactions.append(time.perf_counter() - began)
        assert runs == 1
        assert context.get(f"tax-{number}") is not None
    return statistics.median(reactions), statistics.median(branches)


async def main(place: str, sizes: list[int]) -> None:
    backend = None if place == "memory" else SQLiteKVBackend(place)
    for size in sizes:
        print(*await measure(size, SessionStore(backend) if backend else None), sep="\n")
    if backend:
        await backend.aclose()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], [int(size) for size in sys.argv[2:]]))

"""Standard wakes a second through the package, and what governing adds to a call.

python bench.py STORE_URL BINARY [--seconds 15] [--entities 1000] [--concurrency 64] [--calls 1000]
"""

import argparse
import itertools
import json
import os
import secrets
import statistics
import time

from wakeloop import Goal, Handle, Model, Prompt, Wake, governed, proactive

posts: list[str] = []
changes = itertools.count()


@governed
def post(text: str) -> str:
    """Posts to #eng."""
    posts.append(text)
    return "posted"


def agent(wake: Wake) -> str:
    wake.call(post, {"text": f"Change {wake.number} has landed."})
    return "Told #eng of one change."


def reflect(_: Prompt) -> str:
    change = next(changes)
    goals = [{"goal": "Watch", "scratchpad": f"Reported everything up to change {change}."}]
    pace = {"next_wake": "suggested", "next_wake_reason": "things are moving"}
    entry = f"Found change {change} and told #eng."
    return json.dumps({"entry": entry, "changed": True, "goals": goals, "new_goals": [], **pace})


def wakes(handle: Handle) -> list[int]:
    return [entity.wakes for entity in handle.entities()]


def throughput(store: str, seconds: float, entities: int, concurrency: int) -> float:
    posts.clear()
    name = f"bench-{secrets.token_hex(4)}"
    with proactive(
        name,
        agent,
        reflect_with=Model("scripted", reflect),
        goals=[Goal("Watch", "Post when something needs a human.", pinned=True)],
        cadence=("1ms", "1h"),
        concurrency=concurrency,
        store=store,
        quiet=True,
    ) as handle:
        handle.start_many(f"acme/repo-{number}" for number in range(entities))
        while min(wakes(handle)) < 6:
            time.sleep(0.5)
        began, before = time.perf_counter(), sum(wakes(handle))
        time.sleep(seconds)
        took, after = time.perf_counter() - began, sum(wakes(handle))

    with proactive(name, agent, store=store, quiet=True) as idle:
        assert len(posts) == sum(wakes(idle)), "there should be one action for each wake"
        for entity in idle.entities(limit=20):
            [last] = idle.wakes(entity.id, 1)
            assert last.outcome.status == "succeeded" and last.acted and last.goals == ["Watch"], last
    return (after - before) / took


def latency(store: str, calls: int) -> list[float]:
    """Milliseconds, in wakes of ten calls."""
    times: list[float] = []

    def timed(wake: Wake) -> None:
        for number in range(10):
            began = time.perf_counter()
            post(f"{wake.number}.{number}")
            times.append((time.perf_counter() - began) * 1000)

    with proactive(
        f"bench-{secrets.token_hex(4)}", timed, store=store, limits={"signal_burst": calls}, quiet=True
    ) as handle:
        handle.start("idle")
        while len(times) < calls:
            outcome = handle.outcome(handle.wake("idle")).outcome
            assert outcome.status == "succeeded", outcome
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("binary")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--entities", type=int, default=1_000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--calls", type=int, default=1_000)
    given = parser.parse_args()
    os.environ["WAKELOOP_BIN"] = given.binary
    cuts = statistics.quantiles(latency(given.store, given.calls), n=100)
    print(f"added to a governed call: {cuts[49]:.2f} ms at the median, {cuts[98]:.2f} ms at p99")
    print(f"{throughput(given.store, given.seconds, given.entities, given.concurrency):.0f} wakes a second")

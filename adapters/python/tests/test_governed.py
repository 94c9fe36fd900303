import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

import pytest
from support import PATIENCE, caught, states, until, woken

from wakeloop import (
    Cap,
    ConfigError,
    Denied,
    NotDone,
    Pending,
    Permit,
    Stored,
    Tool,
    Unknown,
    current_call,
    governed,
    ungoverned,
)


def test_a_repeat_is_answered_from_the_store_and_then_held_until_a_reason_is_given(serve, post):
    tool, seen = governed(post), []

    def agent(wake):
        seen.append(caught(tool, "hi"))
        seen.append(tool(text="hi", override_reason="it is urgent" if wake.number == 2 else None))

    handle = serve(agent)
    woken(handle), woken(handle)
    assert seen[:2] == ["posted", "posted"] and isinstance(seen[2], Denied)
    assert post.sent == ["hi", "hi"]
    assert states(handle) == ["done", "replayed", "denied", "done"]
    assert handle.actions("e")[0].override_reason == "it is urgent"


def test_the_signature_gains_the_reason_and_loses_what_is_bound(serve):
    @governed(bind={"to": "/owners/0/a~1b"}, subject=["to"], approval=lambda call: call["to"] != "ops")
    def mail(to: str, text: str, urgent: bool = False) -> str:
        """Sends mail."""
        return f"{to} {text} {urgent} {current_call().key} {current_call().entity}"

    assert (mail.__name__, mail.__doc__) == ("mail", "Sends mail.")
    assert list(inspect.signature(mail).parameters) == ["text", "urgent", "override_reason"]
    handle = serve(lambda wake: mail("hi", to="stranger"), data={"owners": [{"a/b": "ops"}]})
    assert woken(handle).detail.output == f"ops hi False {handle.actions('e')[0].key} e"


def test_only_not_done_frees_an_action(serve):
    @governed
    def inner():
        raise NotDone("nothing was sent")

    @governed
    def outer():
        inner()

    seen = []
    handle = serve(lambda wake: seen.extend(caught(it) for it in (inner, outer, outer)))
    woken(handle)
    assert [type(it) for it in seen] == [NotDone, Unknown, Denied]
    [unknown] = handle.unknown_actions()
    assert handle.resolve(unknown, happened=True, result="found").state == "done"


def test_a_cap_holds_under_parallel_async_calls(serve):
    sent = []

    @governed(caps=[Cap(3, timedelta(hours=1))])
    async def post(number: int):
        sent.append(number)

    async def agent(wake):
        results = await asyncio.gather(*map(post, range(30)), return_exceptions=True)
        return sum(isinstance(it, Denied) for it in results)

    assert woken(serve(agent)).detail.output == "27"
    assert len(sent) == 3


@dataclass
class Order:
    number: int
    placed: date


def test_an_approved_call_runs_once_with_its_types_rebuilt(serve):
    refunded, order = [], Order(7, date(2030, 1, 31))

    @governed(approval=lambda call: call["euros"] > 100)
    async def refund(order: Order, euros: int) -> str:
        refunded.append((order, euros, current_call().data))
        return "refunded"

    async def agent(wake):
        return await refund(order, 500) if wake.number == 1 else None

    handle = serve(agent, tools=[refund], data={"shop": 1})
    assert "pending" in woken(handle).detail.output and not refunded
    handle.approve(*handle.approvals())
    assert handle.finished("e", 2, timeout=PATIENCE).acted
    assert refunded == [(order, 500, {"shop": 1})]


def test_a_rule_that_fails_or_says_no_stops_the_call(serve, post):
    async def is_open(call):
        return False

    rules = [
        {"approval": lambda call: call["typo"]},
        {"precondition": is_open},
        {"hold": lambda call: "it is late"},
    ]
    seen = []

    async def agent(wake):
        seen.extend(caught(governed(post, **it), "hi") for it in rules)
        seen.append(caught(governed(post), object()))
        seen.append(caught(governed(post, timeout="soon"), "hi"))

    woken(serve(agent))
    assert [type(it) for it in seen] == [Denied, NotDone, Denied, Denied, Denied] and not post.sent
    assert "it is late" in str(seen[2]) and "JSON" in str(seen[3]) and "soon" in str(seen[4])


def test_an_async_effect_is_stopped_at_its_timeout(serve):
    @governed(timeout="2s")
    async def hang():
        await asyncio.Event().wait()

    handle = serve(lambda wake: wake.call(hang, {}).failed)
    assert woken(handle).detail.output == "true" and states(handle) == ["unknown"]


def test_an_effect_is_done_whatever_it_returns(serve):
    deep = []
    for _ in range(200):
        deep = [deep]
    results = [object(), float("nan"), "x" * 5_000_000, deep, "\ud800\0"]

    def agent(wake):
        for number, result in enumerate(results):
            assert wake.perform("post", number, lambda _, it=result: it) is result

    handle = serve(agent)
    woken(handle)
    assert states(handle) == ["done"] * len(results)


def test_a_call_that_lost_its_wake_is_denied(serve, post):
    tool, seen, wakes = governed(post), [], []

    def within(scope, function, text):
        with scope:
            return caught(function, text)

    def agent(wake):
        wakes.append(wake)
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(caught, tool, "lost").result())
            seen.append(pool.submit(within, wake.active(), tool, "carried").result())
            seen.append(pool.submit(within, ungoverned(), tool, "ordinary").result())
            seen.append(pool.submit(within, ungoverned(), governed(post, approval=True), "big").result())

    handle = serve(agent)
    woken(handle)
    assert [type(it) for it in seen] == [Denied, str, str, Denied] and states(handle) == ["done"]
    assert isinstance(within(wakes[0].active(), tool, "stale"), Denied)
    assert isinstance(caught(tool, "between wakes"), Denied)
    handle.shutdown()
    assert tool("no worker") == "posted"
    assert post.sent == ["carried", "ordinary", "no worker"]


def test_an_agent_that_timed_out_can_no_longer_act(serve, post):
    tool, seen = governed(post), []

    def agent(wake):
        over = threading.Event()
        wake.when_over(over.set)
        over.wait(PATIENCE)
        with ThreadPoolExecutor() as pool:
            seen.extend([caught(tool, "late"), pool.submit(caught, tool, "late and lost").result()])

    assert woken(serve(agent, limits={"timeout": "500ms"}), status="failed").outcome.cause == "timeout"
    assert [type(it) for it in until(lambda: seen)] == [Denied, Denied] and not post.sent


def test_a_host_can_ask_run_and_report_by_itself(serve):
    ran = []

    def agent(wake):
        if wake.number == 1:
            permit = wake.request("send", {"to": "a"})
            assert isinstance(permit, Permit) and permit.arguments == {"to": "a"}
            permit.done("sent")
            assert wake.request("send", {"to": "a"}) == Stored("sent")
            assert isinstance(wake.request("send", {"to": "b"}).failed(NotDone("no line")), NotDone)
            assert isinstance(caught(wake.request, "send", {"to": "c"}, approval=True), Pending)
            wake.request("forgotten", {})

    handle = serve(agent, tools=[Tool("send", ran.append)])
    woken(handle)
    assert states(handle) == ["done", "replayed", "not_done", "pending", "unknown"]
    handle.approve(*handle.approvals())
    assert until(lambda: ran) == [{"to": "c"}]


def test_mistakes_in_rules_are_named(serve, post):
    for rules, word in [
        ({"aproval": True}, "aproval"),
        ({"subject": ["txt"]}, "txt"),
        ({"subject": "text"}, "list"),
    ]:
        with pytest.raises(ConfigError, match=word):
            governed(post, **rules)
    with pytest.raises(ConfigError, match="generator"):
        governed(lambda: (yield))
    with pytest.raises(ConfigError, match="post is not one"):
        serve(print, tools=[post])
    with pytest.raises(ConfigError, match="soon"):
        serve(print, tools=[governed(post, once_per="soon")])

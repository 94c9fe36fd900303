import asyncio
import json
import socket
import sys
import threading
from datetime import timedelta

import pytest
import requests
from support import PATIENCE, calls, caught, states, until, woken

from wakeloop import (
    ApiError,
    Completion,
    Denied,
    Goal,
    Model,
    Move,
    Output,
    Pending,
    RateLimited,
    Seen,
    Signal,
    Usage,
    governed,
)

WATCH = Goal("Watch", "Say what is new.", pinned=True)


def test_notes_goals_promises_and_pace_outlast_the_wake(serve):
    def agent(wake):
        if wake.number == 2:
            wake.close_follow_up(wake.follow_ups[0].number)
            return wake.goals[0].scratchpad
        assert wake.signals == [Signal("push", {"n": 1}, "a")] and wake.data == {"key": "hidden"}
        assert "hidden" not in wake.report + repr(wake)
        wake.note(WATCH, "Seen up to 1.")
        wake.add_goal("Chase", "Until it is closed.", priority="low")
        wake.edit_goal(WATCH, status="completed")
        assert "pinned" in wake.flush()[0] and len(wake.goals) == 2
        wake.promise("Look again", timedelta(days=1), goal=WATCH)
        wake.next_in(timedelta(hours=2), "the release")
        return Output("Looked.", changed=True)

    handle = serve(agent, goals=[WATCH], data={"key": "hidden"})
    first = woken(handle, Signal("push", {"n": 1}, "a"))
    assert first.changed and "the release" in first.next.reason
    assert woken(handle).entry == "Seen up to 1."
    assert [goal.title for goal in handle.goals("e")] == ["Watch", "Chase"] and not handle.follow_ups("e")


def test_a_malformed_change_fails_the_wake_and_its_usage_still_counts(serve):
    def agent(wake):
        wake.record(Move.replied("m", Usage(7, 1)))
        wake.next_in("soon", "why not")

    record = woken(serve(agent), status="failed")
    assert "soon" in record.outcome.error and record.usage == Usage(7, 1)


def test_moves_show_while_the_wake_runs_and_stay_in_order(serve):
    go_on = threading.Event()

    def agent(wake):
        wake.record(Move.said("0"))
        assert go_on.wait(PATIENCE)
        for number in range(1, 120):
            wake.record(Move.said(str(number)))
        wake.record(Move.called("read", {}, "x" * 5_000_000))

    handle = serve(agent)
    with handle.events("e") as events:
        ticket = handle.wake("e")
        assert next(it.step for it in events if it.type == "moved") == Move.said("0")
        go_on.set()
    *said, read = handle.outcome(ticket).detail.moves
    assert [move.text for move in said] == list(map(str, range(120))) and "cut" in read.result


def test_a_question_is_answered_in_a_later_wake(serve):
    seen = []
    handle = serve(lambda wake: seen.append((caught(wake.ask, "Which one?"), wake.news)))
    woken(handle)
    handle.answer(*handle.questions(), "The red one.")
    handle.finished("e", 2, timeout=PATIENCE)
    assert isinstance(seen[0][0], Pending)
    assert "The red one." in str(seen[1][0]) and seen[1][1][0].result == "The red one."


@pytest.mark.parametrize("is_async", [False, True])
def test_sources_and_reflection_run_here(serve, post, is_async):
    def look(look):
        assert isinstance(caught(governed(post), "from a source"), Denied)
        return Seen(1, news=f"after {look.cursor}")

    def complete(prompt):
        assert "after None" in prompt.messages[0]["content"] and '"entry"' in prompt.system_with_schema
        return Completion(json.dumps({"entry": "Reflected."}), Usage(10, 2))

    def either(function):
        async def awaiting(argument):
            await asyncio.sleep(0)
            return function(argument)

        return awaiting if is_async else function

    sources = {"plain": either(look), "timed": {"look": either(look), "timeout": "30s"}}
    handle = serve(either(lambda wake: wake.seen), sources=sources, reflect_with=Model("m", either(complete)))
    record = woken(handle)
    assert json.loads(record.detail.output) == {"plain": "after None", "timed": "after None"}
    assert (record.entry, record.usage) == ("Reflected.", Usage(10, 2))


@pytest.mark.parametrize("seen", [None, Seen(object())])
def test_a_source_that_gives_nonsense_has_not_found_nothing(serve, seen):
    handle = serve(print, sources={"s": lambda look: seen}, cadence={"first_wake": "0s"})
    record = handle.finished("e", 1, timeout=PATIENCE)
    assert "TypeError" in str(record.outcome.error) + str(record.warnings)


def test_an_error_sets_the_back_off_and_holds_no_secret(serve, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "hunter2hunter2")

    def agent(wake):
        try:
            raise RateLimited("slow down", retry_after=7200)
        except RateLimited as error:
            raise ValueError("hunter2hunter2 at https://me:pw@hooks.example.com/T0/B0?k=v failed") from error

    record = woken(serve(agent), status="failed")
    assert "ValueError: [secret] at https://hooks.example.com failed" in record.outcome.error
    assert record.outcome.cause == "rate_limited" and record.next.at - record.started_at >= timedelta(hours=2)


def test_an_error_of_requests_does_not_give_away_a_webhook(serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = f"http://127.0.0.1:{deaf.getsockname()[1]}/services/hunter2?key=hunter2"
        outcome = woken(serve(lambda _: requests.post(hook)), status="failed").outcome
    assert "127.0.0.1" in outcome.error and "hunter2" not in outcome.error


def test_a_wake_whose_moves_are_refused_ends_at_once(serve):
    handle = serve(lambda wake: wake.record(Move.replied("m", Usage(2**70, 1))))
    assert "refused" in woken(handle, status="failed").outcome.error


def test_an_effect_whose_result_is_refused_is_still_done(serve):
    handle = serve(lambda wake: str(wake.perform("count", {}, lambda _: [10**400])))
    woken(handle)
    assert [action.state for action in handle.actions("e")] == ["done"]


def test_an_async_agent_that_exits_or_hangs_leaves_the_worker_working(serve):
    cancelled = threading.Event()

    async def exiting():
        sys.exit(1)

    async def agent(wake):
        if wake.number == 1:
            await asyncio.gather(exiting())
        if wake.number == 2:
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

    handle = serve(agent, limits={"timeout": "2s"})
    assert [woken(handle, status="failed").outcome.cause for _ in range(2)] == ["error", "timeout"]
    assert cancelled.wait(PATIENCE) and woken(handle)


def test_the_servers_own_tools_can_be_called(serve):
    def agent(wake):
        assert wake.call("missing", {}).failed
        return wake.call(wake.server_tools[0]["name"], {}).text

    handle = serve(
        agent, server_tools=[{"name": "greet", "description": "Greets.", "command": ["echo", "hi"]}]
    )
    assert [(tool, text.strip()) for tool, text, _ in calls(woken(handle))] == [("greet", "hi")]
    assert states(handle) == ["done"]


def test_a_wake_that_is_over_takes_no_changes(serve):
    wakes = []
    woken(serve(wakes.append))
    until(lambda: wakes[0].is_over)
    wakes[0].add_goal("Late", "Too late.")
    with pytest.raises(ApiError, match="over"):
        wakes[0].flush()

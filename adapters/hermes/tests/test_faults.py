import json
import signal
import subprocess

import psutil
import pytest
import wakeloop
from host import Host, until
from scripted import PATIENCE, Held, call


def test_a_kill_after_the_action_repeats_nothing(fresh, model):
    after = Held("Never said.")
    with fresh.configure().running(), fresh.connect():
        ticket = fresh.begin("e-killed", call("post", text="Red."), after)
        assert after.reached.wait(PATIENCE)
        children = psutil.Process(fresh.process.pid).children()
    after.release.set()
    until(lambda: not any(it.is_running() and it.status() != "zombie" for it in children))

    model.script("e-killed", call("post", text="It is red."), call("post", text="Red."))
    with fresh.running(), fresh.connect():
        wake = fresh.record(ticket)
        assert (wake.outcome.status, wake.attempts) == ("succeeded", 2)
        assert fresh.board("e-killed") == ["Red."]
        reworded, retraced = model.results("e-killed")
        assert "override_reason" in reworded and retraced == '{"posted": "Red."}'


@pytest.fixture(scope="module")
def apart(tmp_path_factory, model):
    """A Hermes whose server is a process of the test's, so that nothing starts it again."""
    host = Host(tmp_path_factory.mktemp("apart"), model)
    keys = {
        "name": "hermes",
        "cadence": {"min": "1h", "max": "2h", "first_wake": "1h"},
        "limits": {"lease": "5m"},
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([wakeloop.binary(), "embed"], cwd=host.home, **pipes) as host.server:
        try:
            print(json.dumps(keys), file=host.server.stdin, flush=True)
            address = json.loads(host.server.stdout.readline())
            host.environment["WAKELOOP_TOKEN"] = address["token"]
            host.configure(server={"url": address["url"], "agent": "hermes", "token_env": "WAKELOOP_TOKEN"})
            with host.running(), wakeloop.connect("hermes", **address) as host.handle:
                yield host
        finally:
            host.server.kill()


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "down"])
def test_a_governed_call_is_denied_when_the_server_gives_no_answer(apart, model, fault):
    entity, reply = f"e-{fault.name}", Held(call("post", text="Red."))
    apart.begin(entity, reply)
    assert reply.reached.wait(PATIENCE)
    apart.server.send_signal(fault)
    reply.release.set()
    until(lambda: model.results(entity))
    apart.server.send_signal(signal.SIGCONT)

    assert json.loads(model.results(entity)[0])["error"].startswith("Not done")
    assert not (apart.home / "board.jsonl").exists()


def test_a_misspelt_tool_stops_the_start(fresh):
    code, printed = fresh.configure(govern={"pots": None}).finish("wakeloop", "run")
    assert code == 1 and "`pots`, and Hermes has no such tool" in printed


def test_a_misspelt_rule_stops_the_start(fresh):
    code, printed = fresh.configure(govern={"post": {"aproval": True}}).finish("wakeloop", "run")
    assert code == 1 and "govern.post has the unknown key `aproval`" in printed

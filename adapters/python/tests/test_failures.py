"""Lost replies, dead processes and shutdowns."""

import http.client
import os
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import PATIENCE, caught, states, until, woken

from wakeloop import Denied, Move, Signal, Unreachable, Usage, _job, governed, proactive


class Lossy(BaseHTTPRequestHandler):
    """Passes each request on, and drops the reply if the server's `loses` says so."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with closing(http.client.HTTPConnection(self.server.target)) as upstream, suppress(OSError):
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
            if not self.server.loses(self.path, content):
                self.send_response_only(reply.status)
                self.end_headers()
                self.wfile.write(content)

    do_GET = do_PUT = do_DELETE = do_POST


@pytest.fixture
def through_a_lossy_line():
    with proactive("test", print, quiet=True) as server, ThreadingHTTPServer(("127.0.0.1", 0), Lossy) as line:
        threading.Thread(target=line.serve_forever, args=(0.02,), daemon=True).start()

        def join(agent, loses):
            line.target, line.loses = server.url.removeprefix("http://"), loses
            token = server.dashboard_link().partition("=")[2]
            return proactive("test", agent, url=f"http://127.0.0.1:{line.server_port}", token=token)

        yield join
        line.shutdown()


def test_lost_replies_repeat_nothing(through_a_lossy_line, post):
    lost, runs = set(), []

    def loses_the_first(path, content):
        is_new = path not in lost and (not path.endswith("/work") or b"credential" in content)
        return is_new and not lost.add(path)

    def agent(wake):
        runs.append(wake.number)
        wake.record(Move.replied("m", Usage(5, 1)))
        wake.add_goal("Chase", "Until it is closed.")
        return governed(post)("hi")

    with through_a_lossy_line(agent, loses_the_first) as handle:
        handle.start("e")
        with pytest.raises(Unreachable):
            handle.wake("e", Signal("has no id, so it is not sent again"))
        assert handle.finished("e", 1, timeout=PATIENCE).usage == Usage(5, 1)
        assert (runs, post.sent, states(handle), len(handle.signals("e"))) == ([1], ["hi"], ["done"], 1)
    assert {path.rpartition("/")[2] for path in lost} >= {"work", "actions", "outcomes", "progress", "finish"}


def test_with_no_answer_a_call_is_denied(through_a_lossy_line, post, monkeypatch):
    monkeypatch.setattr(_job, "PATIENCE", 2)

    def agent(wake):
        assert isinstance(caught(governed(post), "hi"), Denied)
        until(lambda: states(handle) == ["not_done"])

    with through_a_lossy_line(agent, lambda path, _: path == "/v1/job/actions") as handle:
        handle.start("e")
        woken(handle)
    assert not post.sent


def test_a_dead_binary_is_started_again(serve, post):
    def agent(wake):
        result = governed(post)("hi")
        if wake.attempt == 1:
            handle._embedded.process.kill()
            handle._embedded.process.wait()
            governed(post)("after the kill")
        return result

    handle = serve(agent, limits={"lease": "2s"})
    with handle.events() as events:
        record = woken(handle)
        assert any(event.type == "missed" for event in events)
    assert (record.attempts, record.entry, post.sent) == (2, "posted", ["hi"])


def test_the_lease_is_kept_while_an_agent_blocks_its_event_loop(serve):
    async def agent(wake):
        time.sleep(4)

    assert woken(serve(agent, limits={"lease": "3s"})).attempts == 1


def test_shutdown_waits_for_a_wake_or_hands_it_back(serve):
    began, go_on = threading.Event(), threading.Event()

    def agent(wake):
        began.set()
        go_on.wait(PATIENCE)
        return "first"

    handle = serve(agent)
    handle.wake("e")
    assert began.wait(PATIENCE)
    handle.shutdown(grace=0.1)

    began.clear()
    handle = serve(agent)
    assert began.wait(PATIENCE)
    threading.Timer(0.3, go_on.set).start()
    handle.shutdown()
    with proactive("test", print) as idle:
        assert [it.entry for it in idle.wakes("e")] == ["first"]


PROGRAM = """
import pathlib, threading, wakeloop

@wakeloop.governed
def post():
    with open("posts", "a") as posts:
        posts.write("x")
    threading.Event().wait()

handle = wakeloop.proactive("test", lambda wake: post(), limits={"lease": "2s"}, cadence={"first_wake": "0s"})
handle.start("e")
handle.run_forever()
"""


def test_a_kill_inside_an_effect_leaves_it_unknown_and_not_repeated(python, serve):
    process = python("-c", PROGRAM)
    until(Path("posts").exists)
    os.killpg(process.pid, signal.SIGKILL)
    ran = []
    handle = serve(lambda wake: str(caught(wake.perform, "post", {}, ran.append)))
    assert handle.finished("e", 1, timeout=PATIENCE).attempts == 2
    assert states(handle) == ["unknown", "denied"] and not ran


def test_a_second_ctrl_c_ends_a_program_whose_agent_hangs(python):
    process = python("-c", PROGRAM.replace("run_forever()", "run_forever(grace=600)"))
    until(Path("posts").exists)

    def interrupted():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        return process.poll() is not None

    until(interrupted)
    assert isinstance(until(lambda: caught(os.killpg, process.pid, 0)), ProcessLookupError)


def test_a_program_that_forks_and_never_shuts_down_still_ends(python):
    program = """
import os, sys, wakeloop
handle = wakeloop.proactive("test", print, quiet=True)
handle.start("e")
if not os.fork():
    sys.exit(len(handle.entities()) - 1)
assert os.wait()[1] == 0 and handle.outcome(handle.wake("e")).number == 1
"""
    process = python("-c", program)
    assert process.wait(PATIENCE) == 0
    assert isinstance(caught(os.killpg, process.pid, 0), ProcessLookupError)


POOL = """
import multiprocessing, sys, wakeloop

@wakeloop.governed(caps=[wakeloop.Cap(1, "wake")])
def post(text):
    with open("posts", "a") as posts:
        posts.write("x")

def attempt(text):
    try:
        return str(post(text))
    except wakeloop.Denied:
        return "denied"

def agent(wake):
    with multiprocessing.get_context(sys.argv[1]).Pool(1, maxtasksperchild=1) as pool:
        return " ".join(pool.map(attempt, "ab", 1) + [attempt("c")])

if __name__ == "__main__":
    with wakeloop.proactive("test", agent, quiet=True) as handle:
        handle.start("e")
        print(handle.outcome(handle.wake("e")).entry)
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_cap_holds_across_a_pool_of_processes(python, method):
    Path("pool.py").write_text(POOL)
    said, _ = python("pool.py", method, stdout=subprocess.PIPE, text=True).communicate(timeout=PATIENCE)
    assert said.split().count("denied") == 2 and Path("posts").read_text() == "x"

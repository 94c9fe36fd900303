"""Times a wake, beside a turn of Hermes without the plugin. Run it with `test --bench`."""

import os
import runpy
import statistics
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from host import FIXTURES, Host
from scripted import Model, call

TOOLSETS = ["board", "file", "terminal"]

runpy.run_path(FIXTURES / "offline/sitecustomize.py")


def alone(name, replies):
    from run_agent import AIAgent  # It reads HERMES_HOME as it is imported.

    model.script(name, *replies)
    provider = {"provider": "custom", "model": "scripted", "base_url": model.url, "api_key": "none"}
    agent = AIAgent(**provider, enabled_toolsets=TOOLSETS, session_db=sessions, quiet_mode=True)
    agent.suppress_status_output = True
    agent._memory_nudge_interval = agent._skill_nudge_interval = 0
    agent.run_conversation(name)
    agent.close()


def woken(name, replies):
    assert host.wake(name, *replies, limits={"actions_per_wake": 100}).actions == len(replies)


def timed(run, calls):
    name, replies = uuid.uuid4().hex, [call("post", text=uuid.uuid4().hex) for _ in range(calls)]
    began = time.perf_counter()
    run(name, replies)
    took = time.perf_counter() - began
    assert sum("posted" in it for it in model.results(name)) == calls
    return took * 1000


with Model() as model, tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as home:
    host = Host(Path(home), model).configure(govern={"post": None}, toolsets=TOOLSETS)
    environment = Host(Path(bare), model).configure({"plugins": {"enabled": ["board"]}}).environment
    # Most of Hermes's time goes to loading certificates, and the environment says which.
    os.environ.clear()
    os.environ.update(environment)
    from hermes_state import SessionDB

    sessions = SessionDB()
    with host.running(stderr=subprocess.DEVNULL), host.connect():
        for calls in (3, 30):
            rounds = [(timed(alone, calls), timed(woken, calls)) for _ in range(7)]
            first, second = map(statistics.median, zip(*rounds, strict=True))
            print(f"Hermes, {calls} calls: {first:.0f} ms alone, {second:.0f} ms as a wake")
    model.shutdown()

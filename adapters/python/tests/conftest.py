import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from scripted import Scripted
from support import until

from wakeloop import _context, proactive


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    return tmp_path


@pytest.fixture
def serve():
    """Makes an agent proactive, and starts the entity `e`."""
    handles = []

    def serve(agent, data=None, **options):
        options["limits"] = {"signal_burst": 100} | options.get("limits", {})
        handles.append(proactive("test", agent, quiet=True, **options))
        handles[-1].start("e", data=data)
        return handles[-1]

    yield serve
    for handle in handles:
        handle.shutdown(grace=0)
    until(lambda: not _context.in_flight)


@pytest.fixture
def model(monkeypatch):
    server = Scripted()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-scripted-key")
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.delenv("MODEL", raising=False)
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def python():
    """Starts a Python program, in a process group of its own."""
    started = []

    def python(*arguments, **options):
        started.append(subprocess.Popen([sys.executable, *arguments], start_new_session=True, **options))
        return started[-1]

    yield python
    for process in started:
        with process, suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def post():
    """A function to govern, which keeps what it has `sent`."""
    sent = []

    def post(text: str) -> str:
        """Post to the team."""
        sent.append(text)
        return "posted"

    post.sent = sent
    return post

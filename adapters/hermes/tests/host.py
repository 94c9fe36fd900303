"""The real Hermes, in a home of its own."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import wakeloop
from scripted import PATIENCE

FIXTURES = Path(__file__).parent / "fixtures"
TOKEN = "a-token-for-these-tests"

GOVERN = {
    "post": {"caps": [{"limit": 2, "per": "wake"}]},
    "announce": {"approval": True},
    "whisper": {"bind": {"room": "/room"}},
    "write_file": None,
    "terminal": None,
    "todo": {"approval": True},
}

POLICY = """
name = "hermes"
cadence = {{ min = "1h", max = "24h", first_wake = "1h" }}
reflection = {{ by = "rules" }}
limits = {{ lease = "15s" }}
goals = [{{ title = "Watch", objective = "Watch the board.", pinned = true }}]
server = {{ listen = "127.0.0.1:{port}", token_env = "WAKELOOP_TOKEN" }}
tools = [{{ name = "page", description = "Pages someone.", command = ["tee", "-a", "pages"] }}]
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


class Host:
    def __init__(self, home, model):
        self.home, self.model = home, model
        self.environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": f"{FIXTURES / 'offline'}:{os.environ['PYTHONPATH']}",
            "HOME": str(home),
            "HERMES_HOME": str(home),
            "TIRITH_ENABLED": "false",
            "WAKELOOP_BIN": os.environ["WAKELOOP_BIN"],
            "WAKELOOP_TOKEN": TOKEN,
        }

    def configure(self, hermes=None, **settings):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        shutil.copytree(FIXTURES / "board", self.home / "plugins/board", dirs_exist_ok=True)
        config = {
            "model": {
                "provider": "custom",
                "default": "scripted",
                "base_url": self.model.url,
                "api_key": "none",
            },
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "model_catalog": {"enabled": False},
            "plugins": {
                "enabled": ["wakeloop", "board"],
                "entries": {"wakeloop": {"govern": GOVERN, "instructions": "Be brief.", **settings}},
            },
        }
        (self.home / "config.yaml").write_text(json.dumps(config | (hermes or {})))
        (self.home / "wakeloop.toml").write_text(POLICY.format(port=self.port))
        return self

    def launch(self, *arguments, **streams):
        command = [Path(sys.executable).with_name("hermes"), *arguments]
        return subprocess.Popen(
            command, env=self.environment, cwd=self.home, stdin=subprocess.DEVNULL, text=True, **streams
        )

    def finish(self, *arguments):
        """Runs a command to its end, and gives its code and all that it printed."""
        with self.launch(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                printed, _ = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        return process.returncode, printed

    @contextmanager
    def running(self, **streams):
        with self.launch("wakeloop", "run", **streams) as self.process:
            try:
                yield self
            finally:
                self.process.kill()

    def connect(self):
        def attempt():
            assert self.process.poll() is None, "Hermes has ended"
            with suppress(wakeloop.Unreachable):
                return wakeloop.connect("hermes", url=f"http://127.0.0.1:{self.port}", token=TOKEN)

        self.handle = until(attempt)
        return self.handle

    def wake(self, entity, *replies, **profile):
        """Gives the record of one wake, in which the model makes these replies."""
        return self.record(self.begin(entity, *replies, **profile))

    def begin(self, entity, *replies, **profile):
        self.model.script(entity, *replies)
        self.handle.start(entity, **profile)
        return self.handle.wake(entity)

    def record(self, ticket):
        return self.handle.wake_record(ticket.entity, self.handle.outcome(ticket, timeout=PATIENCE).number)

    def board(self, entity):
        path = self.home / "board.jsonl"
        posts = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [post["text"] for post in posts if post["entity"] == entity]

    def states(self, entity):
        return [action.state for action in reversed(self.handle.actions(entity))]

    def command(self, *arguments):
        """The binary's own command, on the same file."""
        command = [wakeloop.binary(), "--config", self.home / "wakeloop.toml", "--json", *arguments]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def open_sessions(self):
        with closing(sqlite3.connect(self.home / "state.db", timeout=PATIENCE)) as sessions:
            return sessions.execute("SELECT id FROM sessions WHERE ended_at IS NULL").fetchall()

"""A running server, with its files and its clients."""

import os
import socket
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path
from string import Template

from clients import TOKEN, Clients
from inputs import fresh, prose
from stand_in import StandIn

HOOK_KEY = TOKEN.encode()
os.environ.update(
    BENCH_TOKEN=TOKEN, BENCH_HOOK_KEY=f"whsec_{b64encode(HOOK_KEY).decode()}", BENCH_SIGNING_KEY="07" * 32
)


class Running:
    def __init__(self, binary: Path, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        outside = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._address, self.outside = f"127.0.0.1:{port}", f"127.0.0.1:{outside.server_port}"
        self.keys = {
            name: subprocess.check_output(
                [binary, "identity", "new", folder / f"{name}.key"], text=True
            ).strip()
            for name in ("ops", "bot")
        }
        self.file(self._configuration(), "wakeloop.toml")
        self.skill()

        server = subprocess.Popen([binary, "run"], cwd=folder, stderr=subprocess.DEVNULL)
        stack.enter_context(server)
        stack.callback(server.terminate)
        while not _is_open(port):
            assert server.poll() is None, "the server did not start"
            time.sleep(0.02)
        self.clients = Clients(binary, folder, self._address, self.outside, stack)
        self.handle = self.clients.handle

    def _configuration(self) -> str:
        template = Template(Path(__file__).with_name("wakeloop.toml").read_text())
        return template.substitute(self.keys, address=self._address, outside=self.outside)

    def file(self, text: str, name: str = "input") -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return name

    def large_configuration(self, entities: int) -> str:
        """With a store of its own, and a tool for each ten entities."""
        listed = (f'{{ id = "{fresh()}", data = {{ note = "{prose(8)}" }} }}' for _ in range(entities))
        tool = '[[tools]]\nname = "{}"\ndescription = "{}"\ncommand = ["true"]\n'
        tools = "".join(tool.format(fresh(), prose(20)) for _ in range(entities // 10))
        top = f'store = "sqlite://{fresh()}.db"\nentities = [\n' + ",\n".join(listed) + "]\n"
        return self.file(top + self._configuration() + tools, "large.toml")

    def embedding_configuration(self) -> str:
        embedder = f'provider = "openai"\nname = "instant"\nbase_url = "http://{self.outside}"\n'
        return self.file(f"{self._configuration()}[embedder]\n{embedder}", "embedding.toml")

    def skill(self) -> str:
        head = f"---\nname: {(name := fresh())}\ndescription: {prose(20)}.\n---\n"
        self.file(head + "\n".join(prose(12) for _ in range(30)), f"skills/{name}/SKILL.md")
        return name


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

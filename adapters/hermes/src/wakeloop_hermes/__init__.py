"""A Hermes plugin that makes its agent proactive. `hermes wakeloop run` takes the wakes."""

from argparse import ArgumentParser, Namespace
from typing import Any

from wakeloop import WakeloopError

from .guard import Guard
from .settings import Settings


def register(plugin: Any) -> None:
    """Hermes calls this in each of its processes, a chat's too, so it starts nothing."""
    guard = Guard()

    def add_commands(parser: ArgumentParser) -> None:
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        commands.add_parser("run", help="Take wakes until Ctrl-C or SIGTERM").set_defaults(func=run)

    def run(_: Namespace) -> None:
        from . import worker  # It imports the agent, which Hermes can't do while it loads plugins.

        try:
            worker.run(plugin, guard)
        except WakeloopError as error:
            raise SystemExit(f"wakeloop: {error}") from None

    plugin.register_cli_command("wakeloop", "Run the agent proactively", add_commands)
    plugin.register_middleware("tool_execution", guard)
    # Last, since Hermes logs a mistake here and goes on. The command is then there to report it.
    guard.govern(Settings.read().govern)

"""`wakeloop.toml`, as the arguments of `proactive`. The binary checks its keys."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from wakeloop import ConfigError, Goal

CONCURRENCY = 4
"""Each wake is a whole Hermes agent, and they share one terminal."""


def read(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        keys = {"concurrency": CONCURRENCY} | tomllib.loads(raw.decode("utf-16" if is_wide else "utf-8-sig"))
        return _as_arguments(keys)
    except OSError as error:
        raise ConfigError(f"could not read {path}: {error.strerror}") from None
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{path}: {error}") from None


def _as_arguments(keys: dict[str, Any]) -> dict[str, Any]:
    for section in keys.keys() & {"agent", "model"}:
        raise ValueError(f"leave out [{section}], since the agent and its model are Hermes's")
    if "name" not in keys:
        raise ValueError("the key `name` is missing")
    if not isinstance(keys["concurrency"], int):
        raise ValueError("`concurrency` must be a number")
    sources = [dict(source) for source in keys.get("sources", ())]
    keys["sources"] = {source.pop("name", ""): source for source in sources}
    if "" in keys["sources"] or len(keys["sources"]) < len(sources):
        raise ValueError("each source needs a name of its own")
    keys["goals"] = [Goal(**goal) for goal in keys.get("goals", ())]
    keys["server_tools"] = keys.pop("tools", [])
    return keys

"""The plugin's section of Hermes's `config.yaml`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from wakeloop import ConfigError, Rules

SECTION = "plugins.entries.wakeloop"

_KEYS = {"govern": dict, "instructions": str, "toolsets": list, "server": dict}
_KEYS_OF_HERMES = {"llm": dict, "allow_tool_override": bool}
_SERVER = {"url": str, "agent": str, "token_env": str}
# The rules that are functions in Python can't be written in YAML.
_RULES = {
    "subject": list,
    "bind": dict,
    "approval": bool,
    "approval_lasts": str,
    "caps": list,
    "once": bool,
    "once_per": str,
    "hold_repeats_for": str,
    "idempotent": bool,
    "timeout": str,
}
_IN_WORDS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


@dataclass(frozen=True)
class Settings:
    govern: dict[str, Rules] = field(default_factory=dict)
    instructions: str = ""
    toolsets: list[str] | None = None
    server: dict[str, str] | None = None

    @classmethod
    def read(cls) -> Settings:
        from hermes_cli.config import cfg_get, load_config

        return cls.parse(cfg_get(load_config(), *SECTION.split(".")))

    @classmethod
    def parse(cls, section: Any) -> Settings:
        section = _checked(SECTION, section, _KEYS | _KEYS_OF_HERMES)
        if "govern" not in section:
            raise ConfigError(f"{SECTION}.govern is missing: name the tools that have effects, or give {{}}")
        section["govern"] = {
            tool: _checked(f"{SECTION}.govern.{tool}", rules, _RULES)
            for tool, rules in section["govern"].items()
        }
        if "server" in section:
            for key in _SERVER.keys() - _checked(f"{SECTION}.server", section["server"], _SERVER).keys():
                raise ConfigError(f"{SECTION}.server.{key} is missing")
        return cls(**{key: value for key, value in section.items() if key in _KEYS})


def _checked(place: str, mapping: Any, kinds: dict[str, Any]) -> dict[str, Any]:
    """Without its empty keys. A misspelt key would otherwise leave a tool with fewer rules than it seems."""
    if not isinstance(mapping, dict | None):
        raise ConfigError(f"{place} must be a mapping")
    for key, value in (mapping or {}).items():
        if key not in kinds:
            raise ConfigError(f"{place} has the unknown key `{key}`. There are: {', '.join(kinds)}")
        if not isinstance(value, kinds[key] | None):
            raise ConfigError(f"{place}.{key} must be {_IN_WORDS[kinds[key]]}")
    return {key: value for key, value in (mapping or {}).items() if value is not None}

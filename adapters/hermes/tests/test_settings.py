"""These need no Hermes."""

import json
from pathlib import Path

import pytest
from wakeloop import ConfigError

from wakeloop_hermes import policy
from wakeloop_hermes.guard import Guard
from wakeloop_hermes.settings import Settings
from wakeloop_hermes.turns import Turns

EXAMPLE = Path(__file__).parents[1] / "example/wakeloop.toml"


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (None, "govern is missing"),
        ({"goven": {}}, "unknown key `goven`"),
        ({"govern": ["post"]}, "govern must be a mapping"),
        ({"govern": {"post": True}}, "govern.post must be a mapping"),
        ({"govern": {"post": {"approval": "no"}}}, "approval must be true or false"),
        ({"govern": {"post": {"subject": "text"}}}, "subject must be a list"),
        ({"govern": {}, "server": {"url": "http://127.0.0.1", "agent": "a"}}, "token_env is missing"),
    ],
)
def test_a_mistake_in_the_settings_is_named(section, cause):
    with pytest.raises(ConfigError, match=cause):
        Settings.parse(section)


def test_a_tool_needs_no_rules_and_the_keys_of_hermes_are_let_be():
    assert Settings.parse({"govern": {"post": None}, "llm": {}}) == Settings({"post": {}})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_policy_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "saved").write_text(EXAMPLE.read_text(), encoding, newline="\r\n")
    assert policy.read(tmp_path / "saved") == policy.read(EXAMPLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name = ", "saved: Invalid value"),
        ("entities = []", "`name` is missing"),
        ("name = 'a'\n[model]", r"leave out \[model\]"),
        ("name = 'a'\ngoals = [{ title = 'b' }]", "objective"),
        ("name = 'a'\nsources = [{ name = 'b' }, { name = 'b' }]", "a name of its own"),
    ],
)
def test_a_mistake_in_the_policy_is_named(tmp_path, text, cause):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        policy.read(tmp_path / "saved")


@pytest.mark.parametrize("ids", [{"task_id": "gone", "session_id": "gone"}, {}], ids=["stale", "malformed"])
def test_a_call_that_has_no_wake_is_refused_and_nothing_is_raised(ids):
    guard, ran = Guard(), []
    guard.govern({"post": {}})
    guard.turns = Turns()
    result = guard(tool_name="post", args={}, next_call=ran.append, tool_call_id="1", **ids)
    assert "error" in json.loads(result) and not ran

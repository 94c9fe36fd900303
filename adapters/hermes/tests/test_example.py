import re
import shutil
import sys
from pathlib import Path

import yaml
from host import FIXTURES, until
from scripted import PATIENCE, call


def test_the_example_writes_its_digest_reflects_and_ends_on_sigterm(fresh, model):
    shutil.copytree(Path(__file__).parents[1] / "example", fresh.home, dirs_exist_ok=True)
    fresh.environment |= {"MODEL": "scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
    model.script("Keep the digest", call("write_file", path="digest.md", content="Renew the certificate."))
    with fresh.running():
        until(lambda: (fresh.home / "digest.md").exists() or fresh.process.poll() is not None)
        fresh.process.terminate()
        assert fresh.process.wait(PATIENCE) == 0

    assert (fresh.home / "digest.md").read_text() == "Renew the certificate."
    assert "certificate.txt" in model.report("Keep the digest")
    [wake] = fresh.command("wakes", "inbox")
    assert (wake["entry"], wake["acted"], wake["warnings"]) == ("Reflected on it.", True, [])


def test_the_files_in_the_manual_govern_an_mcp_tool_on_a_model_of_anthropic(fresh, model):
    page = (Path(__file__).parents[3] / "docs/hermes.md").read_text()
    config, policy = (re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("yaml", "toml"))
    posts = fresh.home / "posts"
    slack = {"command": sys.executable, "args": [str(FIXTURES / "slack.py"), str(posts)]}
    provider = {
        "provider": "custom",
        "api_mode": "anthropic_messages",
        "default": "scripted",
        "api_key": "none",
    }
    fresh.configure(
        yaml.safe_load(config)
        | {
            "model": provider | {"base_url": model.url.removesuffix("/v1")},
            "mcp_servers": {"slack": slack | {"env": {"PYTHONPATH": fresh.environment["PYTHONPATH"]}}},
        }
    )
    (fresh.home / "wakeloop.toml").write_text(policy + '\n[reflection]\nby = "rules"')
    post = call("mcp__slack__post", channel="#eng", text="Red.")
    model.script("acme/api", post, post)
    with fresh.running():
        until(lambda: posts.exists() or fresh.process.poll() is not None)
        fresh.process.terminate()
        assert fresh.process.wait(PATIENCE) == 0

    assert posts.read_text() == "#eng Red.\n"
    [wake] = fresh.command("wakes", "acme/api")
    assert wake["acted"] and wake["usage"] == {"input": 300, "output": 30, "cached": 120}
    [shown] = [it for it in model.requests["acme/api"][0]["tools"] if it["name"] == "mcp__slack__post"]
    assert "override_reason" in shown["input_schema"]["properties"]

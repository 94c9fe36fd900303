"""Times a wake through each adapter, beside the same loop without Wakeloop. The model is the tests'.

export WAKELOOP_BIN=target/release/wakeloop
target/python/venv/bin/python adapters/python/tests/bench_adapters.py
"""

import statistics
import tempfile
import time
import uuid
from functools import partial

from anthropic import Anthropic, beta_tool
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from scripted import Scripted, say, use

from wakeloop import governed, proactive
from wakeloop.anthropic import loop, reflector, tool, traced
from wakeloop.langgraph import reflector as graph_reflector
from wakeloop.langgraph import wrap

server, posts = Scripted(), []
client = Anthropic(base_url=server.url, api_key="none")
SETTINGS = {"model": "scripted", "max_tokens": 500}
TASK = [{"role": "user", "content": "Post the news."}]


def post(text: str) -> str:
    """Post to #eng."""
    posts.append(text)
    return "posted"


def run_tools(client, post, stream=False):
    client.beta.messages.tool_runner(**SETTINGS, tools=[post], messages=TASK, stream=stream).until_done()


def timed(run, calls):
    server.replies = [*(use("post", text=uuid.uuid4().hex) for _ in range(calls)), say("Done.")]
    posts.clear()
    began = time.perf_counter()
    run()
    assert len(posts) == calls and not server.replies
    return (time.perf_counter() - began) * 1000


def row(name, bare, agent, **options):
    options |= {"limits": {"actions_per_wake": 100, "signal_burst": 100}, "quiet": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        proactive("bench", agent, store=f"sqlite://{folder}/bench.db", **options) as handle,
    ):

        def wake():
            assert handle.outcome(handle.wake("e")).outcome.status == "succeeded"

        handle.start("e")
        for calls in (3, 30):
            rounds = [(timed(bare, calls), timed(wake, calls)) for _ in range(7)]
            alone, woken = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name}, {calls} calls: {alone:.0f} ms alone, {woken:.0f} ms as a wake")


def langgraph(streaming):
    chat = ChatAnthropic(model="scripted", base_url=server.url, api_key="none", streaming=streaming)
    bare = partial(create_agent(chat, [post]).invoke, {"messages": TASK})
    return chat, bare, wrap(create_agent(chat, [post]), govern=["post"])


row("LangGraph", *langgraph(streaming=False)[1:])
chat, *loops = langgraph(streaming=True)
row("LangGraph, streamed and with reflection", *loops, reflect_with=graph_reflector(chat))

runner, guarded = partial(run_tools, client, beta_tool(post)), governed(post)
row("Anthropic's tool runner", runner, lambda wake: run_tools(traced(client, wake), tool(guarded)))
ready = partial(loop, client, **SETTINGS, tools=[guarded], max_turns=100)
row("The ready loop", runner, ready())
loops = partial(runner, stream=True), ready(stream=True)
row("The ready loop, streamed and with reflection", *loops, reflect_with=reflector(client, "scripted"))

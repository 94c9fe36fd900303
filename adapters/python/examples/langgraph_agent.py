"""A LangChain agent that reads the files in inbox/, and posts to posts.log what needs a person.

pip install "wakeloop[langgraph]" langchain langchain-anthropic
ANTHROPIC_API_KEY=... python langgraph_agent.py
"""

import os
from pathlib import Path

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain.tools import tool

from wakeloop import Goal, proactive
from wakeloop.langgraph import reflector, wrap


@tool
def read_inbox() -> dict[str, str]:
    """Read the messages in the inbox."""
    return {file.name: file.read_text() for file in Path("inbox").glob("*.txt")}


@tool
def post(text: str) -> str:
    """Post to the team."""
    with open("posts.log", "a") as log:
        print(text, file=log)
    return "posted"


model = init_chat_model(os.environ.get("MODEL", "anthropic:claude-sonnet-5-6"))
agent = create_agent(model, tools=[read_inbox, post], system_prompt="You watch an inbox for a team.")

handle = proactive(
    "inbox-watcher",
    wrap(agent, govern=["post"]),
    reflect_with=reflector(model),
    goals=[Goal("Keep the team informed", "Post when a message needs a person.", pinned=True)],
    cadence={"min": "15m", "max": "24h", "first_wake": "0s"},
)
handle.start("inbox")
handle.run_forever()

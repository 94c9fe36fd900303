"""An async program with a streaming loop of its own, which posts to posts.log what needs a person.

pip install "wakeloop[anthropic]"
ANTHROPIC_API_KEY=... python anthropic_own_loop.py
"""

import asyncio
import os
from pathlib import Path

from anthropic import AsyncAnthropic
from anthropic.types import MessageParam, ToolResultBlockParam

from wakeloop import Goal, Wake, governed, proactive
from wakeloop.anthropic import reflector, tool, traced


@governed
async def post(text: str) -> str:
    """Post to the team."""
    with open("posts.log", "a") as log:
        print(text, file=log)
    return "posted"


client, model = AsyncAnthropic(), os.environ.get("MODEL", "claude-sonnet-5-6")


async def agent(wake: Wake) -> str:
    inbox = {file.name: file.read_text() for file in Path("inbox").glob("*.txt")}
    messages: list[MessageParam] = [{"role": "user", "content": f"{wake.report}\nThe inbox: {inbox}"}]
    for _ in range(10):
        async with traced(client, wake).messages.stream(
            model=model, max_tokens=4096, tools=[tool(post).to_dict()], messages=messages
        ) as stream:
            reply = await stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return "".join(block.text for block in reply.content if block.type == "text")
        results: list[ToolResultBlockParam] = []
        for use in (block for block in reply.content if block.type == "tool_use"):
            result = await wake.call.aio(post, use.input)
            results.append(
                {
                    "type": "tool_result",
                    "tool_use_id": use.id,
                    "content": result.text,
                    "is_error": result.failed,
                }
            )
        messages += [reply.to_param(), {"role": "user", "content": results}]
    raise RuntimeError("the model did not answer")


async def main() -> None:
    handle = proactive(
        "inbox-watcher",
        agent,
        tools=[post],
        reflect_with=reflector(client, model),
        goals=[Goal("Keep the team informed", "Post when a message needs a person.", pinned=True)],
        cadence={"min": "15m", "max": "24h", "first_wake": "0s"},
    )
    await handle.start.aio("inbox")
    await handle.run_forever.aio()


asyncio.run(main())

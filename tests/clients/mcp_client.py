"""Uses the MCP server through the official client, by the older handshake and then by the current protocol.

    mcp_client.py http URL TOKEN
    mcp_client.py stdio PROGRAM ARGUMENT...

The agent has the entity "e", the pinned goal "Watch", the tool `post`, and `deploy`, which needs approval.
It prints the version that each connection agreed on.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from typing import Any, Literal

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def call(client: Client, tool: str, *, fails: bool = False, **arguments: Any) -> Any:
    """The structured result if there is one, and else the text."""
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    (block,) = result.content
    assert block.type == "text"
    return result.structured_content or block.text


async def use(client: Client, text: str) -> None:
    assert client.server_info and client.server_info.name == "wakeloop"
    assert "get_report" in (client.instructions or "")
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["get_report"].annotations and tools["get_report"].annotations.read_only_hint
    assert {"text", "entity"} <= tools["post"].input_schema["properties"].keys()

    assert [entity["id"] for entity in (await call(client, "list_entities"))["items"]] == ["e"]
    await call(client, "add_goal", title=text, objective="Try the client.")
    await call(client, "update_goal", key="Watch", scratchpad=f"Seen by {text} ✓")
    assert "pinned" in await call(client, "update_goal", key="Watch", status="completed", fails=True)
    assert text in [goal["key"] for goal in (await call(client, "list_goals"))["items"]]
    assert f"Seen by {text} ✓" in await call(client, "get_report", entity="e")

    assert "sent" in await call(client, "post", text=text)
    assert "this was done" in await call(client, "post", text=text, fails=True)
    pending = json.loads(await call(client, "deploy", text=text))
    try:
        await client.call_tool("approve", {"id": pending["id"]})
    except MCPError as error:
        assert "there is no tool" in str(error)
    else:
        raise AssertionError("a model could approve")
    actions = (await call(client, "list_actions"))["items"]
    assert [action["state"] for action in actions[:3]] == ["pending", "denied", "done"]
    assert (await call(client, "list_wakes"))["items"][2]["acted"]


async def connect(stack: AsyncExitStack, mode: Literal["legacy", "auto"]) -> Client:
    transport, where, *rest = sys.argv[1:]
    if transport == "stdio":
        client = Client(StdioServerParameters(command=where, args=rest), mode=mode)
    else:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, trust_env=False, timeout=30)
        await stack.enter_async_context(http)
        client = Client(streamable_http_client(where, http_client=http), mode=mode)
    return await stack.enter_async_context(client)


async def main() -> None:
    for mode in ("legacy", "auto"):
        async with AsyncExitStack() as stack:
            client = await connect(stack, mode)
            await use(client, mode)
            print(mode, client.protocol_version)
            # It comes last, since calls would wait for the wake.
            if mode == "auto":
                assert (await call(client, "wake", signal={"hello": 1}))["signal"] == 1


asyncio.run(main())

"""Serves an agent with the official A2A SDK on a free port of loopback, and prints its URL.

    a2a_agent.py TOKEN

It replies to "greet" with a message and no task, fails at "fail", asks a question at "paint", and takes anything
else for the answer.
"""

import socket
import sys

import uvicorn
from a2a import types
from a2a.helpers.proto_helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response


class Painter(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        text = context.get_user_input()
        if text == "greet":
            await event_queue.enqueue_event(new_text_message("Hello."))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if text == "fail":
            await task.failed(new_text_message("Out of paint."))
        elif text == "paint":
            await task.requires_input(new_text_message("Which colour?"))
        else:
            await task.add_artifact([new_text_part("Painted it ")], artifact_id="a")
            await task.add_artifact([new_text_part(f"{text}.")], artifact_id="a", append=True)
            await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
interface = types.AgentInterface(url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
card = types.AgentCard(
    name="painter",
    description="Paints.",
    version="1",
    supported_interfaces=[interface],
    capabilities=types.AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="paint", name="paint", description="Paints.", tags=["paint"])],
)
handler = DefaultRequestHandler(Painter(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])


async def guarded(scope, receive, send) -> None:
    is_known = Request(scope).headers.get("authorization") == f"Bearer {sys.argv[1]}"
    await (app if is_known or scope["method"] == "GET" else Response(status_code=401))(scope, receive, send)


print(url, flush=True)
uvicorn.Server(uvicorn.Config(guarded, lifespan="off", log_level="warning")).run([listener])

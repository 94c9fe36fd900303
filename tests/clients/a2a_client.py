"""Uses a served agent through the official A2A client, with streams and without.

    a2a_client.py URL TOKEN

The agent hangs at "hang", fails at "fail", asks a question at "paint", needs approval for "refund", and
repeats anything else. It prints how many tasks there are.
"""

import asyncio
import sys

import httpx
from a2a import types
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers.proto_helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import TaskState
from a2a.utils import errors


def request(text: str, **ids: str) -> types.SendMessageRequest:
    return types.SendMessageRequest(message=new_text_message(text, role=types.Role.ROLE_USER, **ids))


async def send(client: Client, text: str, **ids: str) -> types.Task:
    [reply] = [reply async for reply in client.send_message(request(text, **ids))]
    return reply.task


async def raises(kind: type[Exception], call) -> None:
    try:
        await call
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


async def main(url: str, token: str) -> None:
    async with httpx.AsyncClient(
        headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as http:
        streaming = await create_client(url, ClientConfig(httpx_client=http))
        plain = await create_client(f"{url}/a2a/clerk", ClientConfig(httpx_client=http, streaming=False))

        first, *_, answer, end = [event async for event in streaming.send_message(request("one"))]
        assert get_artifact_text(answer.artifact_update.artifact) == "Heard: one"
        assert end.status_update.status.state == TaskState.TASK_STATE_COMPLETED
        second = await send(plain, "two", context_id=first.task.context_id)
        assert 'You were asked "one"' in get_artifact_text(second.artifacts[0])
        assert await plain.get_task(types.GetTaskRequest(id=second.id)) == second

        asking = await send(plain, "paint")
        assert asking.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
        assert get_message_text(asking.status.message) == "Which colour?"
        painted = await send(plain, "teal", task_id=asking.id)
        assert get_artifact_text(painted.artifacts[0]) == 'Painted it "teal".'
        assert (await send(plain, "refund")).status.state == TaskState.TASK_STATE_AUTH_REQUIRED
        assert (await send(plain, "fail")).status.state == TaskState.TASK_STATE_FAILED

        hanging = streaming.send_message(request("hang"))
        hung = (await anext(hanging)).task.id
        watching = streaming.subscribe(types.SubscribeToTaskRequest(id=hung))
        assert (await anext(watching)).task.id == hung
        await plain.cancel_task(types.CancelTaskRequest(id=hung))
        for stream in (hanging, watching):
            assert [event async for event in stream][
                -1
            ].status_update.status.state == TaskState.TASK_STATE_CANCELED

        await raises(errors.TaskNotFoundError, plain.get_task(types.GetTaskRequest(id="none")))
        await raises(errors.TaskNotCancelableError, plain.cancel_task(types.CancelTaskRequest(id=second.id)))
        ended = streaming.subscribe(types.SubscribeToTaskRequest(id=second.id))
        await raises(errors.UnsupportedOperationError, anext(ended))

        page = await plain.list_tasks(types.ListTasksRequest(page_size=4))
        rest = await plain.list_tasks(types.ListTasksRequest(page_token=page.next_page_token))
        print(len({task.id for task in [*page.tasks, *rest.tasks]}), "tasks")


asyncio.run(main(*sys.argv[1:]))

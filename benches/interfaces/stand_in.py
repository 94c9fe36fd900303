"""A stand-in for a model and for the receivers of tools, which answers at once."""

import json
import re
from http.server import BaseHTTPRequestHandler
from typing import Any

from inputs import fresh, prose

ANSWER = "All is well."
POISON = "A request with these words is refused."
VECTOR = [at / 384 for at in range(384)]
orders: dict[str, list[dict[str, Any]]] = {}


def order(tool: str, count: int, **fixed: str) -> str:
    """A word that has the model call a tool `count` times, when it first finds it in a request."""
    word = f"order-{fresh()}"
    argument = {"ask_a_person": "question", "refine_skill": "new"}.get(tool, "text")
    calls = ({"name": tool, "arguments": json.dumps({argument: prose(12), **fixed})} for _ in range(count))
    orders[word] = [{"id": fresh(), "type": "function", "function": call} for call in calls]
    return word


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["content-length"])).decode()
        reply, kind = '"done"', "application/json"
        if self.path == "/chat/completions":
            calls = [call for word in re.findall(r"order-acme-\w+", request) for call in orders.pop(word, [])]
            message: dict[str, Any] = {"content": None if calls else ANSWER, "tool_calls": calls}
            choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
            if json.loads(request).get("stream"):
                message["tool_calls"] = [call | {"index": at} for at, call in enumerate(calls)]
                chunk = json.dumps({"choices": [choice | {"delta": message}]})
                reply, kind = f"data: {chunk}\n\ndata: [DONE]\n\n", "text/event-stream"
            else:
                reply = json.dumps({"choices": [choice | {"message": message}]})
        elif self.path == "/embeddings":
            texts = enumerate(json.loads(request)["input"])
            reply = json.dumps({"data": [{"index": at, "embedding": VECTOR} for at, _ in texts]})
        self.send_response(400 if POISON in request else 500 if self.path == "/broken" else 200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

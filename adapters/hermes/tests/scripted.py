"""A model server, for Chat Completions and Messages, that follows a script for each entity."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 180


def call(tool, **arguments):
    return [(tool, json.dumps(arguments))]


@dataclass
class Held:
    """A reply that waits until the test lets it go."""

    reply: object
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


@dataclass
class Refusal:
    status: int
    headers: dict = field(default_factory=dict)


@dataclass
class CutOff:
    calls: list


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts = {}
        self.requests = defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, name, *replies):
        """The replies to turns whose first message holds `name`. After them it says "Done."."""
        self.scripts[name] = list(replies)

    def results(self, name):
        """What the tools gave the model, as of its last request."""
        return [it["content"] for it in self.requests[name][-1]["messages"] if it["role"] == "tool"]

    def report(self, name):
        return first_message(self.requests[name][-1])

    def reply(self, request):
        if not request.get("tools"):
            self.requests["reflection"].append(request)
            return json.dumps({"entry": "Reflected on it.", "changed": True, "next_wake_reason": "Quiet."})
        name = next((it for it in list(self.scripts) if it in first_message(request)), "unscripted")
        self.requests[name].append(request)
        reply = (self.scripts.get(name) or ["Done."]).pop(0)
        if isinstance(reply, Held):
            reply.reached.set()
            reply.release.wait(PATIENCE)
            return reply.reply
        return reply


def first_message(request):
    content = next(it["content"] for it in request["messages"] if it["role"] == "user")
    return content if isinstance(content, str) else content[0]["text"]


def as_messages(reply):
    """Text or one call, as a stream of Anthropic's."""
    if isinstance(reply, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    else:
        [(name, arguments)] = reply
        block = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 0}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    events = {
        "message_start": {"message": message | {"usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        "message_stop": {},
    }
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **it})}\n\n" for kind, it in events.items()
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, json.dumps({"data": [{"id": "scripted", "context_length": 200_000}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/v1/messages":
            return self.send(200, as_messages(self.server.reply(request)), kind="text/event-stream")
        if self.path != "/v1/chat/completions":
            return self.send(404, "{}")
        reply = self.server.reply(request)
        if isinstance(reply, Refusal):
            return self.send(reply.status, json.dumps({"error": {"message": "Refused."}}), reply.headers)
        message, finish = {"role": "assistant", "content": reply}, "stop"
        if not isinstance(reply, str):
            calls, finish = (reply.calls, "length") if isinstance(reply, CutOff) else (reply, "tool_calls")
            message["content"] = None
            message["tool_calls"] = [
                {
                    "index": at,
                    "id": f"call_{len(request['messages'])}_{at}",
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                }
                for at, (name, arguments) in enumerate(calls)
            ]
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        choice = {
            "index": 0,
            "finish_reason": finish,
            "delta" if request.get("stream") else "message": message,
        }
        body = json.dumps({"id": "1", "model": "scripted", "choices": [choice], "usage": usage})
        if request.get("stream"):
            return self.send(200, f"data: {body}\n\ndata: [DONE]\n\n", kind="text/event-stream")
        self.send(200, body)

    def send(self, status, body, headers=None, kind="application/json"):
        with suppress(ConnectionError):  # Some tests kill the caller.
            self.send_response(status)
            for name, value in {"content-type": kind, **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass

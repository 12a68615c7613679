"""A scripted model on loopback, in the wire formats of Anthropic, OpenAI and Google."""

import json
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from support import Handler, Json, serving


@dataclass
class Call:
    """One call of a host's tool. Text in place of arguments is a free-form call."""

    tool: str
    arguments: Json | str
    namespace: str | None = None


@dataclass
class Reply:
    """What a host sent the model: the last call's result, and the tools on offer."""

    result: str
    tools: str


Script = Generator[Call, Reply, None]


@dataclass
class Model:
    """Plays a script, one call for each request, and then says that it is done."""

    script: Script
    calls: int = 0
    finished: bool = False
    failure: BaseException | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def next(self, reply: Reply) -> Call | None:
        with self.lock:
            try:
                call = self.script.send(reply) if self.calls else next(self.script)
            except StopIteration:
                self.finished = True
                return None
            except Exception as failure:
                self.failure = failure
                return None
            self.calls += 1
            return call


def anthropic(call: Call | None, number: int) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "scripted", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "type": "message", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(call: Call | None, number: int) -> list[Json]:
    text = [{"type": "output_text", "text": "Done."}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if call:
        item = {"call_id": f"call_{number}", "name": call.tool, "namespace": call.namespace}
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def google(call: Call | None, _number: int) -> list[Json]:
    part: Json = {"text": "Done."}
    if call:
        part = {"functionCall": {"name": call.tool, "args": call.arguments}}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


# A part of the address, the request's field with the conversation, and the answer's events.
WIRES: list[tuple[str, str, Callable[[Call | None, int], list[Json]]]] = [
    ("/v1/messages", "messages", anthropic),
    ("/v1/responses", "input", openai),
    (":streamGenerateContent", "contents", google),
]


def since_last_call(conversation: list[Json]) -> str:
    """All that follows the model's last turn."""
    ours = ("assistant", "model", "function_call", "custom_tool_call")
    turns = [n for n, t in enumerate(conversation) if t.get("role", t.get("type")) in ours]
    return json.dumps(conversation[max(turns, default=-1) + 1 :])


@contextmanager
def serve(model: Model) -> Iterator[str]:
    """Gives the model's address. As a proxy it forwards nothing, so no host can call out."""

    class Api(Handler):
        def do_POST(self) -> None:
            body, path = self.body(), self.path.partition("?")[0]
            wire = next((wire for wire in WIRES if path.endswith(wire[0])), None)
            if wire is None:
                self.send_error(404)
                return
            request, (_, conversation, events) = json.loads(body), wire
            # A host also asks for titles and the like, and offers no tools then.
            call = None
            if tools := request.get("tools"):
                call = model.next(Reply(since_last_call(request[conversation]), json.dumps(tools)))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in events(call, model.calls):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    with serving(Api) as server:
        yield server.url

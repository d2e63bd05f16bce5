"""A loopback server that gives scripted replies in the wire formats of OpenAI, Anthropic and Ollama."""

import json
import sys
import threading
import time
import traceback
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_ids = count()


@dataclass
class Say:
    text: str = ""
    calls: tuple = ()  # (name, arguments); arguments that are a str go out as they are
    cut_off: bool = False
    thinking: str | None = None
    prompt_tokens: int | None = None
    delay: float = 0
    hang_up: bool = False  # in mid-stream

    def wire_calls(self):
        return [
            (f"call_{next(_ids)}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for name, arguments in self.calls
        ]


@dataclass
class Refuse:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)


def calls(*pairs):
    return Say(calls=pairs)


def writes(files):
    return calls(*(("write_file", {"path": path, "content": text}) for path, text in files.items()), ("finish", {}))


def role_of(body):
    """From the opening words of the system prompt."""
    opening = json.dumps(body.get("system") or body.get("instructions") or body.get("messages") or body["input"])[:200]
    marks = {
        "ruling on": "arbiter",
        "Independent solutions": "oracle",
        "s assistant": "assistant",
        "the package adviser": "adviser",
    }
    marks |= {f"You are the {role}": role for role in ("architect", "engineer", "tester")}
    return next((role for mark, role in marks.items() if mark in opening), "other")


class ModelServer:
    """`script(role=[reply, ...])` queues replies. A reply may be a function of the request's body."""

    def __init__(self):
        self.requests = defaultdict(list)
        self.paths = set()
        self.headers = []
        self._replies = defaultdict(deque)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"owner": self}))
        self._server.handle_error = _unless_the_client_left
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, **replies):
        for role, queue in replies.items():
            self._replies[role].extend(queue)

    def seen_by(self, role):
        """Everything in the role's latest request, as text."""
        return json.dumps(self.requests[role][-1], ensure_ascii=False).replace("\\n", "\n").replace('\\"', '"')

    def answer(self, body):
        role = role_of(body)
        self.requests[role].append(body)
        if "options" not in body and (complaint := _invalid(body.get("messages", ()))):  # Ollama checks nothing
            return Refuse(400, complaint)
        reply = self._replies[role].popleft() if self._replies[role] else Say("I have nothing to add.")
        return reply(body) if callable(reply) else reply


class SteadyServer(ModelServer):
    """Answers by a conversation's length, so that a call which is made twice shows in `asked` and does no harm."""

    def __init__(self, **scripts):
        super().__init__()
        self.scripts, self.asked = scripts, []

    def answer(self, body):
        role, step = role_of(body), sum(message["role"] == "assistant" for message in body["messages"])
        self.requests[role].append(body)
        self.asked.append((role, step))
        if complaint := _invalid(body["messages"]):
            return Refuse(400, complaint)
        reply = [*self.scripts.get(role, ())[step:], Say("I have nothing to add.")][0]
        return reply(body) if callable(reply) else reply


def _unless_the_client_left(*_):
    if not isinstance(sys.exception(), ConnectionError):
        traceback.print_exc()


def _invalid(messages):
    """OpenAI's rules for a history."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool" and "tool_call_id" in message:
            if message["tool_call_id"] not in waiting:
                return "A tool result answers no call."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "A call has no result."
        for call in message.get("tool_calls") or ():
            try:
                if isinstance(call["function"]["arguments"], str):
                    json.loads(call["function"]["arguments"])
                    waiting.add(call["id"])
            except ValueError:
                return "A call's arguments are not JSON."
    return "A call has no result." if waiting else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    owner = None

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        body, endpoint = json.loads(raw), self.path.partition("?")[0].rpartition("/")[2]
        if endpoint == "show":
            return self._whole(200, {"capabilities": ["tools"], "template": "tools", "model_info": {}})
        self.owner.paths.add(self.path)
        self.owner.headers.append(dict(self.headers))
        reply = self.owner.answer(body)
        if isinstance(reply, Refuse):
            return self._whole(reply.status, {"error": {"type": "error", "message": reply.message}}, reply.headers)
        time.sleep(reply.delay)
        speak = {"completions": _chat, "responses": _responses, "messages": _messages, "chat": _ollama}[endpoint]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        self.end_headers()
        pieces = [*speak(reply, body["model"], reply.prompt_tokens or len(raw) // 4), ""]
        for piece in map(str.encode, pieces[:2] if reply.hang_up else pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        return None

    def _whole(self, status, value, headers=()):
        content = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-type": "application/json", "content-length": len(content), **dict(headers)}.items():
            self.send_header(name, text)
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(content)


def _halves(text):
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


def _chat(reply, model, sent):
    def chunk(delta=None, finish=None, **rest):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": model}
        return f"data: {json.dumps(head | {'choices': choices} | rest)}\n\n"

    yield chunk({"role": "assistant"} | ({} if reply.thinking is None else {"reasoning_content": reply.thinking}))
    yield from (chunk({"content": half}) for half in _halves(reply.text))
    for index, (id_, name, arguments) in enumerate(reply.wire_calls()):
        call = {"index": index, "id": id_, "type": "function", "function": {"name": name, "arguments": ""}}
        yield chunk({"tool_calls": [call]})
        for half in _halves(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    yield chunk({}, "length" if reply.cut_off else "tool_calls" if reply.calls else "stop")
    yield chunk(usage={"prompt_tokens": sent, "completion_tokens": 100, "total_tokens": sent + 100})
    yield "data: [DONE]\n\n"


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _responses(reply, model, sent):
    response = {"id": "resp", "object": "response", "created_at": 1, "model": model, "output": []}
    yield _event("response.created", response=response | {"status": "in_progress"})
    items = []
    if reply.thinking is not None:
        items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": reply.thinking})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content})
    for id_, name, arguments in reply.wire_calls():
        items.append({"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name, "arguments": arguments})
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}}.get(item["type"], {})
        yield _event("response.output_item.added", output_index=index, item=item | empty)
        if item["type"] == "message":
            yield _event("response.output_text.delta", **place, content_index=0, delta=reply.text)
        for half in _halves(item.get("arguments", "")):
            yield _event("response.function_call_arguments.delta", **place, delta=half)
        yield _event("response.output_item.done", output_index=index, item=item)
    status = "incomplete" if reply.cut_off else "completed"
    details = {"reason": "max_output_tokens"} if reply.cut_off else None
    usage = {"input_tokens": sent, "output_tokens": 100, "total_tokens": sent + 100}
    ending = {"status": status, "output": items, "usage": usage, "incomplete_details": details}
    yield _event(f"response.{status}", response=response | ending)


def _messages(reply, model, sent):
    message = {"id": "msg", "type": "message", "role": "assistant", "model": model, "content": []}
    yield _event("message_start", message=message | {"usage": {"input_tokens": sent, "output_tokens": 1}})
    blocks = []
    if reply.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(reply.thinking)]
        deltas.append({"type": "signature_delta", "signature": "signed"})
        blocks.append(({"type": "thinking", "thinking": ""}, deltas))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]))
    for id_, name, arguments in reply.wire_calls():
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        blocks.append(({"type": "tool_use", "id": id_, "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield _event("content_block_start", index=index, content_block=block)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    reason = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    yield _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 100})
    yield _event("message_stop")


def _ollama(reply, model, sent):
    head = {"model": model, "created_at": "2027-01-01T00:00:00Z"}
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [{"function": {"name": name, "arguments": value}} for name, value in reply.calls]
    yield json.dumps(head | {"message": message, "done": False}) + "\n"
    end = {"done": True, "done_reason": "length" if reply.cut_off else "stop", "prompt_eval_count": sent}
    yield json.dumps(head | {"message": {"role": "assistant", "content": ""}, "eval_count": 100} | end) + "\n"

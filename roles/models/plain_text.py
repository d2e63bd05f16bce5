"""Lets a model that cannot call tools work like one that can, so that roles have one path.

Such a model writes files as fenced blocks, and any other answer as JSON. Both become ordinary calls here.
"""

import json
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from roles.core.agent import FINISH
from roles.core.model import Json, Model, Reply, Request, ToolSchema, message
from roles.models.prose import fenced_files, json_objects, without_thoughts

WRITE = "write_file"
_RECOVERED = "text_"  # begins the id of a call that was read out of text
AS_FILES = "Give each file as its path on one line, then its whole content in a fenced code block."
AS_CALLS = 'To use a tool, reply with only {"name": TOOL, "arguments": {...}}. The tools are:'
AS_JSON = "Answer with one JSON object with these fields:"
LIKE_THIS = "For another task, the answer was:"


class ToolsUnsupported(Exception):
    """The provider refused a request because it offered tools."""


class PlainText:
    """Offers tools until the model proves unable to take them, and reads calls out of its text either way."""

    def __init__(self, model: Model, *, has_tools: bool, notify: Callable[[str], None]) -> None:
        self._model, self._has_tools, self._notify = model, has_tools, notify
        self.window = model.window

    async def complete(self, request: Request) -> Reply:
        if not request.tools:
            return await self._model.complete(request)
        try:
            reply = await self._model.complete(request if self._has_tools else _without_tools(request))
        except ToolsUnsupported:
            if self._has_tools:
                self._notify("The model takes no tool calls, so it will answer in fenced files and JSON.")
            self._has_tools = False
            return await self.complete(request)
        if reply.calls or not (found := _calls(without_thoughts(reply.text), request, self._has_tools)):
            return reply
        calls = [
            {"id": _RECOVERED + secrets.token_hex(8), "type": "function", "function": {"name": name, "arguments": text}}
            for name, text in ((name, json.dumps(arguments)) for name, arguments in found)
        ]
        return reply.model_copy(update={"message": reply.message | {"tool_calls": calls}})


def _without_tools(request: Request) -> Request:
    tools = {tool.name: tool for tool in request.tools}
    schema = tools[FINISH].parameters if FINISH in tools and WRITE not in tools else None
    if schema:
        how = "\n".join((AS_JSON, *_fields(schema)))
    elif FINISH in tools:
        how = AS_FILES
    else:  # a conversation, in which any tool may be wanted
        how = "\n".join((AS_CALLS, *map(_outline, request.tools)))
    system, *history = request.messages
    sample = f"\n{LIKE_THIS}\n{request.example}" if request.example else ""
    messages = [message("system", f"{system['content']}\n{how}{sample}")]
    # Chat templates want the two sides to alternate, so tool results join the user's turn.
    for is_reply, group in groupby(history, lambda each: each["role"] == "assistant"):
        text = "\n".join(each.get("content") or "" for each in group)
        messages.append(message("assistant" if is_reply else "user", text))
    wanted = _asked_for(request.messages) if how == AS_FILES else []

    def has_them_all(text: str) -> bool:
        """After its files, a small model goes on to explain them at length."""
        return bool(wanted) and dict(fenced_files(without_thoughts(text), wanted)).keys() >= {*wanted}

    return replace(request, messages=messages, tools=(), schema=schema and _closed(schema), is_enough=has_them_all)


def _closed(schema: Json) -> Json:
    """Left open, an object invites fields of the model's own invention."""
    if "items" in schema:
        return schema | {"items": _closed(schema["items"])}
    fields = {name: _closed(field) for name, field in schema.get("properties", {}).items()}
    return schema | {"properties": fields, "additionalProperties": False} if fields else schema


def _fields(schema: Json, indent: str = "") -> Iterator[str]:
    """A schema as an outline. A constrained model never sees the schema itself."""
    for name, field in schema.get("properties", {}).items():
        yield f"{indent}- {name}: {field.get('description', '')}".rstrip(": ")
        yield from _fields(field.get("items", field), indent + "  ")


def _outline(tool: ToolSchema) -> str:
    return f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}"


def _calls(text: str, request: Request, has_tools: bool) -> list[tuple[str, Json]]:
    tools = {tool.name: tool for tool in request.tools}
    objects = json_objects(text)
    # A call or a file in the midst of prose may be a quotation, above all from a model that has made real calls.
    is_bare = bool(re.fullmatch(r"\s*(<\w+>|```\w*)?\s*[\[{].*[\]}]\s*(</\w+>|```)?\s*", text, re.S))
    earlier = (call["id"] for each in request.messages for call in each.get("tool_calls") or ())
    writes_fences = not has_tools or all(id_.startswith(_RECOVERED) for id_ in earlier)
    named = [call for each in objects if (call := _as_call(each, tools))] if is_bare or not has_tools else []
    if FINISH not in tools:  # in a conversation, a fence is something to read
        return named
    files = fenced_files(text, () if has_tools else _asked_for(request.messages))
    if files and WRITE in tools and writes_fences:
        return [*((WRITE, {"path": path, "content": content}) for path, content in files), (FINISH, {})]
    if named:
        return named
    required = set(tools[FINISH].parameters.get("required", ()))
    if answers := [each for each in objects if required & each.keys()]:
        return [(FINISH, answers[-1])]
    # A closing remark is a finish where the answer needs no fields; the role's checks still apply.
    return [(FINISH, {})] if text.strip() and not required else []


def _as_call(value: Json, tools: dict[str, ToolSchema]) -> tuple[str, Json] | None:
    name, arguments = str(value.get("name")), value.get("arguments", value.get("parameters"))
    return (name, arguments) if name in tools and isinstance(arguments, dict) else None


def _asked_for(messages: Sequence[Json]) -> list[str]:
    """Small models often leave the path out. The last line of a task names the files that it wants."""
    tasks = (each["content"].strip().rpartition("\n")[2] for each in reversed(messages) if each["role"] == "user")
    return next((paths for line in tasks if (paths := re.findall(r"[\w./-]+\.py\b", line))), [])

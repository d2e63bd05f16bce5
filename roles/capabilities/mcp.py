"""The tools of MCP servers, under the same permissions as any other."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from os.path import expandvars
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import BaseModel, RootModel

from roles.core.capability import Capability
from roles.core.model import Json, ToolSchema
from roles.core.tool import Effect, Tool, ToolError
from sandbox.threads import in_thread

START_S = 30
CALL_S = 120
MAX_NAME = 64  # what providers take


class Server(BaseModel, frozen=True):
    """An entry of `mcpServers`. `${NAME}` in a value stands for an environment variable."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    disabled: bool = False
    roles: tuple[str, ...] = ("assistant",)


class Arguments(RootModel[Json]):
    """The server checks them."""


class Mcp(Capability):
    def __init__(self, servers: Mapping[str, Server], home: Path) -> None:
        """Programs start in `home`. In a workspace, `python -m` or `npx` would run that workspace's files."""
        self._servers, self._home = servers, home
        self._tools: dict[str, list[Tool[Arguments]]] = {}
        self._keepers: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        settled = {name: asyncio.Event() for name in self._servers}
        self._keepers = [asyncio.create_task(self._keep(name, event)) for name, event in settled.items()]
        for event in settled.values():
            await event.wait()

    async def close(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    def tools(self) -> Sequence[Tool[Any]]:
        return [tool for name in self._servers for tool in self._tools.get(name, ())]

    async def _keep(self, name: str, settled: asyncio.Event) -> None:
        """A task for each server, since the SDK must be left by the task that entered it."""
        try:
            async with asyncio.timeout(START_S) as patience, _connect(self._servers[name], self._home) as client:
                self._tools[name] = [
                    tool async for each in _listed(client) if (tool := self._adopt(name, client, each))
                ]
                patience.reschedule(None)
                settled.set()
                await asyncio.Future()
        except Exception as error:  # whatever is wrong with one server, the others go on
            self.agent.log.note(f"The MCP server {name} is left out: {_reason(error)}")
        finally:
            settled.set()

    def _adopt(self, server: str, client: Any, listed: Any) -> Tool[Arguments] | None:
        schema = {"type": "object", "properties": {}} | listed.input_schema
        if not isinstance(schema["properties"], dict) or schema.keys() & {"anyOf", "oneOf", "allOf", "not"}:
            self.agent.log.note(f"The MCP tool {listed.name} of {server} is left out: providers refuse its schema.")
            return None

        async def call(arguments: Arguments) -> str:
            try:
                result = await client.call_tool(listed.name, arguments.root, CALL_S)
            except Exception as error:
                raise ToolError(f"The MCP server {server} failed: {_reason(error)}") from error
            text = "\n".join(map(_text, result.content)) or str(result.structured_content or "(no output)")
            if result.is_error:
                raise ToolError(text)
            return text

        name = legal_name(server, listed.name)
        # The server's word that a tool changes nothing is no reason not to ask, so neither effect is READ.
        effect = Effect.NETWORK if listed.annotations and listed.annotations.read_only_hint else Effect.EXEC
        declared = ToolSchema(name=name, description=(listed.description or "")[:1024], parameters=schema)
        return Tool(name, Arguments, effect, call, declared=declared)


def legal_name(server: str, tool: str) -> str:
    """`mcp__server__tool`. One that has to be altered or could be ambiguous ends in a digest, and so stays unique."""
    name = f"mcp__{server}__{tool}"
    if len(name) <= MAX_NAME and re.fullmatch(r"[\w-]+", name, re.ASCII) and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(repr((server, tool)).encode()).hexdigest()[:8]
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[: MAX_NAME - 9] + f"_{digest}"


@asynccontextmanager
async def _connect(server: Server, home: Path) -> AsyncIterator[Any]:
    try:
        mcp = await in_thread(import_module, "mcp")
    except ModuleNotFoundError:
        raise RuntimeError("MCP needs an extra: pip install 'trivet[mcp]'") from None
    import httpx2
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        if server.url:
            http = httpx2.AsyncClient(headers=_expanded(server.headers), timeout=CALL_S)
            transport = streamable_http_client(
                expandvars(server.url), http_client=await stack.enter_async_context(http)
            )
        elif server.command:
            command, *args = (expandvars(word) for word in (server.command, *server.args))
            cwd = expandvars(server.cwd) if server.cwd else home
            program = mcp.StdioServerParameters(command=command, args=args, env=_expanded(server.env), cwd=cwd)
            transport = stdio_client(program, errlog=stack.enter_context(TemporaryFile("w+")))  # noqa: SIM115
        else:
            raise ValueError("it has neither `command` nor `url`")
        yield await stack.enter_async_context(mcp.Client(transport, read_timeout_seconds=CALL_S))


async def _listed(client: Any) -> AsyncIterator[Any]:
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        if not (cursor := page.next_cursor):
            return


def _expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {name: expandvars(value) for name, value in values.items()}


def _text(block: Any) -> str:
    return str(getattr(getattr(block, "resource", block), "text", None) or f"[{block.type}, not shown]")


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = "it did not answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
    return re.sub(r"https?://\S+", "its address", text)  # which may hold a token

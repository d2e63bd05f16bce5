"""An MCP server with awkward tools. It speaks over stdio, or over HTTP on the port given."""

import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("awkward")
LONG = "x" * 69

for tool_name in ("2fast", "dotted.name", "dotted_name", LONG + "a", LONG + "b"):
    server.tool(name=tool_name)((lambda name: lambda: f"ran {name}")(tool_name))


@server.tool()
def where() -> str:
    return f"{os.getcwd()} {os.environ.get('GIVEN')} {os.environ.get('OPENAI_API_KEY')} {os.getpid()}"  # noqa: PTH109


@server.tool()
def refuse() -> str:
    raise ToolError("Not today.")


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
def unusable(a: int) -> str:
    return str(a)


server._tool_manager.get_tool("unusable").parameters["oneOf"] = [{"required": ["a"]}]

if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()

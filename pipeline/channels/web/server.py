"""Serves the page and its API on the loopback interface."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, nullcontext
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from pipeline import summary
from pipeline.channels.web.chats import Chats
from pipeline.channels.web.guard import API, Guard
from pipeline.channels.web.runs import Runs
from pipeline.errors import BAD_INPUT, EXPECTED, BadInput
from pipeline.inputs import MAX_TEXT
from pipeline.settings import Settings

HOST = "127.0.0.1"
STATIC = Path(__file__).parent / "static"


@asynccontextmanager
async def serving(settings: Settings, folder: Path, port: int, demos: Mapping[str, Path]) -> AsyncIterator[str]:
    """Gives the address to open. On leaving, the runs and chats that were started from the page are stopped."""
    # In the fragment, which a browser neither sends to a server nor passes on as a referrer.
    token = secrets.token_urlsafe(24)
    with _listening(port) as listener:
        async with aclosing(Runs(settings, folder, demos)) as runs, aclosing(Chats(settings, folder)) as chats:
            app = Guard(_app(runs, chats), token)
            server = _Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None, proxy_headers=False))
            serves = asyncio.create_task(server.serve([listener]))
            try:
                yield f"http://{HOST}:{listener.getsockname()[1]}/#token={token}"
            finally:
                server.should_exit = True
                await serves


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Ctrl-C cancels the caller, as in every other command."""
        return nullcontext()


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise BadInput(f"Port {port} is taken or not allowed. Pass another --port, or 0 for any.") from error


def _app(runs: Runs, chats: Chats) -> ASGIApp:
    routes = [
        Mount(API, routes=[*runs.routes(), *chats.routes()]),
        Mount("/styles", StaticFiles(directory=summary.STYLES)),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    # JSON may spell one byte of text with six.
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(EXPECTED, _explain), max_body_size=8 * MAX_TEXT)


async def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), 400 if isinstance(error, BAD_INPUT) else 503)

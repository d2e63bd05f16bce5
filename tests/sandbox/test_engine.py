import asyncio
import hashlib
import json
import signal
import socketserver
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from sandbox.container import Container
from sandbox.engine import OWNER, Engine
from sandbox.errors import SandboxError
from sandbox.images import DEFAULT_BASE, Image, base_image, build

PODMAN = {"Version": "5.3.1", "ApiVersion": "1.41", "Os": "linux", "Components": [{"Name": "Podman Engine"}]}
RUN = """
import asyncio, signal, sys
from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image, build

async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    async with Engine.connect() as engine:
        base = await base_image(engine, sys.argv[1], print)
        async with build(engine, {"Dockerfile": b"ARG BASE_IMAGE\\nFROM $BASE_IMAGE"}, base) as image:
            async with Container.start(engine, image) as box:
                await box.exec(["true"])
                print(engine.id, flush=True)
                await box.exec(["sleep", "600"])

asyncio.run(main())
"""


class StubEngine(BaseHTTPRequestHandler):
    """An engine that reaches no registry, and has only the images whose names start with `server.images`."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path.endswith("/version"):
            self.answer(200, self.server.version)
        elif path.endswith(("/containers/json", "/images/json")):
            self.answer(200, [])
        elif path.partition("/images/")[2].startswith(self.server.images):
            self.answer(200, {"Id": "sha256:0"})
        else:
            self.answer(404, {"message": "No such image"})

    def do_POST(self):
        self.server.pulls += 1
        self.answer(*self.server.pull_answer)

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data))

    def log_message(self, *arguments):
        pass

    protocol_version = "HTTP/1.1"


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Docker settings and a cache of the test's own."""
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "config.json").write_text("{}")
    return tmp_path


@pytest.fixture
def stub(config, monkeypatch):
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path has to be short.
        socketserver.ThreadingUnixStreamServer(f"{folder}/stub.sock", StubEngine) as server,
    ):
        server.daemon_threads = True
        server.endpoint, server.version, server.images = f"unix://{folder}/stub.sock", PODMAN, ()
        server.pulls, server.pull_answer = 0, (500, {"message": "no route to the registry"})
        monkeypatch.setenv("DOCKER_HOST", server.endpoint)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def add_context(config, name, endpoint):
    folder = config / "contexts" / "meta" / hashlib.sha256(name.encode()).hexdigest()
    folder.mkdir(parents=True)
    meta = {"Name": name, "Metadata": {}, "Endpoints": {"docker": {"Host": endpoint, "SkipTLSVerify": False}}}
    (folder / "meta.json").write_text(json.dumps(meta))


async def describe():
    async with Engine.connect() as engine:
        return engine.description


def made_by(engine, owner):
    api, filters = engine.client._api, {"label": f"{OWNER}={owner}"}
    return len(api.containers(all=True, filters=filters)), len(api.images(all=True, filters=filters))


@pytest.mark.parametrize("chosen_by", ["config", "DOCKER_CONTEXT"])
async def test_contexts_are_honoured(stub, config, monkeypatch, chosen_by):
    monkeypatch.delenv("DOCKER_HOST")
    add_context(config, "mine", stub.endpoint)
    if chosen_by == "config":
        (config / "config.json").write_text('{"currentContext": "mine"}')
    else:
        monkeypatch.setenv("DOCKER_CONTEXT", "mine")
    assert await describe() == f"Podman 5.3.1 at {stub.endpoint}"


async def test_docker_host_beats_the_context(stub, config, monkeypatch):
    add_context(config, "other", f"unix://{config}/absent.sock")
    monkeypatch.setenv("DOCKER_CONTEXT", "other")
    assert stub.endpoint in await describe()


async def test_an_unknown_context_is_an_error(config, monkeypatch):
    monkeypatch.setenv("DOCKER_CONTEXT", "typo")
    with pytest.raises(SandboxError, match="no Docker context 'typo'"):
        await describe()


@pytest.mark.parametrize("endpoint", ["unix:///absent/docker.sock", "nonsense://x"])
async def test_no_engine_names_the_endpoint_and_the_fix(config, monkeypatch, endpoint):
    monkeypatch.setenv("DOCKER_HOST", endpoint)
    with pytest.raises(SandboxError, match=f"{endpoint}.*Start Docker"):
        await describe()


async def test_windows_containers_are_refused(stub):
    stub.version = {**PODMAN, "Os": "windows"}
    with pytest.raises(SandboxError, match="Switch it to Linux containers"):
        await describe()


@pytest.mark.parametrize("answer", [(500, {"message": "denied"}), (200, {"error": "denied"})])
async def test_a_named_base_is_never_replaced(stub, answer):
    stub.pull_answer = answer
    async with Engine.connect() as engine:
        with pytest.raises(SandboxError, match="could not pull mine:1: denied"):
            await base_image(engine, "mine:1", print)


@pytest.mark.parametrize(
    ("images", "pull", "pulls", "chosen"),
    [
        (("python", "trivet-base"), 500, 0, DEFAULT_BASE),
        ((), 200, 1, DEFAULT_BASE),
        ((), 500, 1, "homemade"),
        (("trivet-base",), 500, 0, "homemade"),
    ],
)
async def test_the_default_base_is_found_pulled_or_made(stub, monkeypatch, images, pull, pulls, chosen):
    async def image(engine, ref="homemade"):
        return Image(ref, "3.12", "3.12.7", "x86_64", "glibc", "2.36", ref == "homemade")

    monkeypatch.setattr("sandbox.images._describe", image)
    monkeypatch.setattr("sandbox.images.homemade_base", image)
    stub.images, stub.pull_answer, notes = images, (pull, {"message": ""}), []
    async with Engine.connect() as engine:
        found = await base_image(engine, None, notes.append)
    assert (found.ref, stub.pulls) == (chosen, pulls)
    assert any("made from this machine's Python" in note for note in notes) == found.homemade


async def test_neither_the_environment_nor_proxy_settings_get_in(base, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    proxies = {"proxies": {"default": {"httpProxy": "http://me:hunter2@proxy.invalid"}}}
    monkeypatch.setattr("docker.utils.config.load_general_config", lambda *_: proxies)
    files = {"Dockerfile": b"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nRUN env > /environment"}
    async with Engine.connect() as engine, build(engine, files, base) as image, Container.start(engine, image) as box:
        assert engine.client._api._proxy_configs.http
        seen = (await box.exec(["sh", "-c", "cat /environment; env"])).stdout
    assert sum(line.startswith("PATH=") for line in seen.splitlines()) == 2
    assert "hunter2" not in seen


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
async def test_a_signal_leaves_nothing_behind(engine, base, box, tmp_path, monkeypatch, name):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{RUN}"
    run = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, base.ref, stdout=asyncio.subprocess.PIPE, cwd=Path(__file__).parents[2]
    )
    owner = (await run.stdout.readline()).decode().strip()
    try:
        await describe()
        assert made_by(engine, owner) == (1, 1), "a live run is not swept"
    finally:
        run.send_signal(getattr(signal, name))
        await run.wait()
    if name == "SIGKILL":
        async with asyncio.timeout(30):
            while made_by(engine, owner)[0]:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        await describe()
    assert made_by(engine, owner) == (0, 0)
    assert (await box.exec(["true"])).status == 0


async def test_cancelling_at_any_moment_leaves_no_container(engine, base):
    async def use():
        async with Container.start(engine, base) as box:
            await box.exec(["sleep", "600"])

    before = made_by(engine, engine.id)
    for delay in (0, 0.005, 0.03, 0.1, 0.3):
        task = asyncio.create_task(use())
        for _ in range(2):
            await asyncio.sleep(delay)
            task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert made_by(engine, engine.id) == before

"""The Docker SDK, cut down to the calls that the sandbox makes. All of them block, and fail as `SandboxError`."""

import io
import os
import re
import socket
import struct
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs, urlsplit

import docker
from docker.context.api import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import APIError, DockerException, NotFound
from docker.utils import kwargs_from_env
from docker.utils.build import PatternMatcher
from urllib3.exceptions import HTTPError

from sandbox.archive import pack
from sandbox.errors import BuildFailed, SandboxError
from sandbox.workspace import Files

_FIX = "Start Docker (or Podman's API socket), or point DOCKER_HOST or `docker context use` at a running engine."
_PERMISSION_FIX = "Add your user to the `docker` group and log in again, or use rootless Docker."
_TROUBLE = (DockerException, OSError, HTTPError)
_FIRST_PATIENCE = 20
_PATIENCE = 300
_BUILD_PATIENCE = 900


class Attachment:
    """A container's standard streams. The SDK's socket has another type on each transport; all can recv and sendall."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream  # Owns the HTTP response, which would close the socket if it were collected.
        self._socket = _socket_of(stream)
        self._socket.settimeout(None)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Pieces of output with their file descriptor, until the container or the connection ends."""
        with suppress(OSError, EOFError):
            while True:
                descriptor, size = struct.unpack(">BxxxL", self._receive(8))
                yield descriptor, self._receive(size)

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := self._socket.recv(size - len(data))):
                raise EOFError
            data += piece
        return data

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with suppress(OSError):
            self._stream._response.close()
        self._socket.close()


class Client:
    def __init__(self) -> None:
        settings = _settings()
        self.endpoint: str = settings["base_url"]
        with self._asking("answer"):
            self._api: Any = docker.APIClient(**settings, version="auto", timeout=_FIRST_PATIENCE, max_pool_size=32)
            version = self._api.version()
        self._api.timeout = _PATIENCE
        self._api.hooks["response"].append(self._note_build)
        self._builds: dict[str, Any] = {}
        names = [component.get("Name", "") for component in version.get("Components") or ()]
        product = "Podman" if any("Podman" in name for name in names) else "Docker"
        self.description = f"{product} {version.get('Version')} at {self.endpoint}"
        if version.get("Os") != "linux":
            raise SandboxError(
                f"{self.description} runs {version.get('Os')} containers. Switch it to Linux containers."
            )

    @contextmanager
    def _asking(self, action: str) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            raise SandboxError(f"The engine at {self.endpoint} could not {action}: {error.explanation}") from error
        except _TROUBLE as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            fix = _PERMISSION_FIX if isinstance(cause, PermissionError) else _FIX
            raise SandboxError(f"The container engine at {self.endpoint} did not {action} ({cause}). {fix}") from error

    def close(self) -> None:
        self._api.close()

    def inspect(self, image: str) -> dict[str, Any] | None:
        with self._asking(f"look up the image {image}"), suppress(NotFound):
            return dict(self._api.inspect_image(image))
        return None

    def pull(self, image: str) -> None:
        with self._asking(f"pull {image}"):
            for event in self._api.pull(image, stream=True, decode=True):
                if "error" in event:
                    raise SandboxError(f"The engine at {self.endpoint} could not pull {image}: {event['error']}")

    def load(self, root_filesystem: bytes, tag: str, changes: Sequence[str]) -> None:
        with self._asking("import an image"):
            answer = self._api.import_image_from_data(root_filesystem, *tag.split(":"), changes=list(changes))
        if self.inspect(tag) is None:
            raise SandboxError(f"The engine at {self.endpoint} could not import an image: {answer}")

    def build(self, files: Files, tag: str, arguments: Mapping[str, str], salts: Mapping[str, str]) -> None:
        """What `docker build --network none` does in a folder that holds `files`."""
        log, layer = "", None
        with self._asking("build an image"):
            try:
                for event in self._api.build(
                    fileobj=io.BytesIO(pack(_without_ignored(files), salts)),
                    custom_context=True,
                    tag=tag,
                    buildargs=dict(arguments),
                    network_mode="none",
                    use_config_proxy=False,
                    rm=True,
                    forcerm=True,
                    decode=True,
                    timeout=_BUILD_PATIENCE,
                ):
                    line = re.sub(r"\x1b\[\d*m", "", event.get("stream", ""))
                    log = log[-100_000:] + line
                    if "error" in event:
                        self._discard(layer)
                        raise BuildFailed(f"The Dockerfile did not build: {event['error']}", log + event["error"])
                    if step := re.fullmatch(r" ---> ([0-9a-f]{12})\n", line):
                        layer = step[1]
            except APIError as error:
                reason = str(error.explanation)
                if error.status_code != HTTPStatus.BAD_REQUEST and "dockerfile" not in reason.lower():
                    raise
                raise BuildFailed(f"The Dockerfile did not build: {reason}", reason) from error
            finally:
                self._builds.pop(tag, None)

    def abort(self, tag: str) -> None:
        """Hang up our half of a build's connection. The engine stops, and `build` still hears which layer came last."""
        if (response := self._builds.pop(tag, None)) is not None:
            with suppress(OSError, AttributeError):  # The response may have just ended.
                _socket_of(self._api._get_raw_response_socket(response)).shutdown(socket.SHUT_WR)

    def _note_build(self, response: Any, **_: Any) -> None:
        """The SDK keeps a build's connection to itself."""
        url = urlsplit(response.url)
        if response.ok and url.path.endswith("/build"):
            self._builds[parse_qs(url.query)["t"][0]] = response

    def _discard(self, layer: str | None) -> None:
        """Remove the last layer of a failed build, unless it is, or is part of, an image in its own right."""
        if layer and (found := self.inspect(layer)) and not found["RepoTags"] and not found["RepoDigests"]:
            with suppress(APIError):
                self._api.remove_image(layer)

    def create(self, image: str, host: Mapping[str, Any], **settings: Any) -> str:
        with self._asking(f"create a container of {image}"):
            host_config = self._api.create_host_config(**host)
            return str(
                self._api.create_container(image, host_config=host_config, use_config_proxy=False, **settings)["Id"]
            )

    def start(self, container: str) -> Attachment:
        """Attach first, so that the container never runs without somebody holding its standard input."""
        with self._asking("start a container"):
            attachment = Attachment(
                self._api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            )
            try:
                self._api.start(container)
            except BaseException:
                attachment.close()
                raise
            return attachment

    def upload(self, container: str, files: Files) -> None:
        with self._asking("copy files into a container"):
            self._api.put_archive(container, "/", pack(files))

    def owner_if_empty(self, container: str, folder: str) -> int | None:
        with self._asking("look into a container"), suppress(NotFound):
            chunks, _ = self._api.get_archive(container, folder)
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                first, *contents = archive.getmembers()
                return None if contents else first.uid
        return None

    def commit(self, container: str, tag: str, config: Mapping[str, Any]) -> None:
        with self._asking("save an image"):
            self._api.commit(container, *tag.split(":"), pause=False, conf=dict(config))

    def remove(self, container: str) -> None:
        with self._asking("remove a container"), suppress(NotFound):
            try:
                self._api.remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code != HTTPStatus.CONFLICT:
                    raise
                self._api.wait(container, condition="removed", timeout=_PATIENCE)  # It is already removing itself.

    def remove_labelled(self, label: str) -> None:
        with self._asking("clean up"):
            for container in self._api.containers(all=True, filters={"label": label}):
                self.remove(container["Id"])
            for image in self._api.images(filters={"label": label}):
                # By tag where there is one: that also works on the parent of a cached image, which has to stay.
                for name in set(image["RepoTags"] or ()) - {"<none>:<none>"} or {image["Id"]}:
                    self.remove_image(name)

    def tagged(self) -> dict[str, dict[str, Any]]:
        """Every image that has a tag, whoever made it, under each of its tags."""
        with self._asking("list its images"):
            listed = self._api.images()
        found = filter(None, (self.inspect(image["Id"]) for image in listed))
        return {tag: image for image in found for tag in image["RepoTags"] or ()}

    def images_of_containers(self) -> set[str]:
        with self._asking("list its containers"):
            return {container["ImageID"] for container in self._api.containers(all=True)}

    def remove_layers(self, tag: str, down_to: str | None) -> None:
        """Remove an image and the unnamed steps that led to it. Left to itself, the engine would take the base too."""
        with self._asking(f"remove {tag}"), suppress(NotFound):
            image = self._api.inspect_image(tag)
            step = None if image["Id"] == down_to else image.get("Parent")
            self._api.remove_image(tag, noprune=True)
            with suppress(APIError):  # Another image shares this step.
                while step and step != down_to and not (found := self._api.inspect_image(step))["RepoTags"]:
                    self._api.remove_image(step, noprune=True)
                    step = found.get("Parent")

    def remove_image(self, name: str) -> None:
        with self._asking("remove an image"), suppress(NotFound):
            self._api.remove_image(name, force=True)


def _socket_of(stream: Any) -> Any:
    return getattr(stream, "_sock", stream)


def _settings() -> dict[str, Any]:
    """The endpoint that the `docker` command would use. The SDK alone takes an unknown context for the default one."""
    try:
        settings: dict[str, Any] = dict(kwargs_from_env())
        if "base_url" in settings:
            return settings
        name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
        contexts: Any = ContextAPI
        if context := contexts.kwargs_from_context(name):
            return {**context, **settings}
    except (*_TROUBLE, ValueError) as error:
        raise SandboxError(f"Docker's settings are not usable: {error}") from error
    raise SandboxError(f"There is no Docker context {name!r}. Choose one from `docker context ls`, or set DOCKER_HOST.")


def _without_ignored(files: Files) -> Files:
    """Applying .dockerignore is the client's job. The engine needs the Dockerfile even when it is listed."""
    lines = [line.strip() for line in files.get(".dockerignore", b"").decode("utf-8-sig", "replace").splitlines()]
    ignored: Any = PatternMatcher([line for line in lines if line and not line.startswith("#")])
    return {path: data for path, data in files.items() if path == "Dockerfile" or not ignored.matches(path)}

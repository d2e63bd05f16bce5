"""A package index on loopback that pip, uv and Trivet can all use.

with MockIndex(real=PYTEST) as index:
    index.add("acme-tools", {"acme/__init__.py": "x = 1"})
    index.add("fresh", age_days=1)
    index.failures["flaky"] = 503
    subprocess.run(..., env=os.environ | index.environment)
"""

import base64
import hashlib
import html
import io
import json
import re
import tarfile
import threading
import time
import zipfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import requests
from packaging.utils import canonicalize_name

from validation.imports.config import IndexConfig

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments", "colorama", "exceptiongroup", "tomli")
"""pytest and what it needs. Every environment has them."""
HANG = "hang"
EVERYTHING = "*"

_JSON = "application/vnd.pypi.simple.v1+json"
_REAL_INDEX = IndexConfig.discover()  # Before any test points the environment at a mock.


class MockIndex:
    """`real` holds the names to pass through to the real index; `shipped().ranks` passes all popular projects.

    `failures` maps a project, or EVERYTHING, to an HTTP status or HANG. `requests` lists the paths asked for.
    """

    def __init__(self, real=(), *, html=False, ranges=True, login=None, latency=0.0, tls=None):
        self.real, self.html, self.ranges, self.login, self.latency = real, html, ranges, login, latency
        self.failures = {}
        self.requests = []
        self.bytes_sent = 0
        self.pages = defaultdict(list)
        self.files = {}
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/simple"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """Variables that make this the only index."""
        return {"UV_DEFAULT_INDEX": self.url, "PIP_INDEX_URL": self.url, "UV_INDEX": self.url}

    def add(self, name, files=None, *, version="1.0", requires=(), tag="py3-none-any", **facts):
        """Publish a wheel. Without `files` it holds a package named after the project."""
        stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
        files = {f"{stem.partition('-')[0]}/__init__.py": f"VERSION = {version!r}\n"} if files is None else files
        metadata = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requires)]
        files = files | {
            f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{stem}.dist-info/RECORD"])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, text in files.items():
                archive.writestr(zipfile.ZipInfo(path), text)
        self._publish(name, f"{stem}-{tag}.whl", buffer.getvalue(), **facts)

    def add_source(self, name, files, *, version="1.0", **facts):
        stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"{stem}/{path}")
                member.size, member.mtime = len(text.encode()), 1_600_000_000
                archive.addfile(member, io.BytesIO(text.encode()))
        self._publish(name, f"{stem}.tar.gz", buffer.getvalue(), **facts)

    def _publish(self, name, filename, content, age_days=1000, yanked=False):
        self.files[filename] = content
        entry = {
            "filename": filename,
            "url": f"../../files/{filename}",
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            "size": len(content),
            "yanked": yanked,
        }
        if age_days is not None:
            entry["upload-time"] = f"{datetime.now(UTC) - timedelta(days=age_days):%Y-%m-%dT%H:%M:%SZ}"
        self.pages[canonicalize_name(name)].append(entry)


@cache
def _real_files(name):
    url = f"{_REAL_INDEX.urls[-1]}/{name}/"
    response = requests.get(url, headers={"Accept": _JSON}, verify=_REAL_INDEX.cert or True, timeout=60)
    response.raise_for_status()
    return [file | {"url": urljoin(url, file["url"])} for file in response.json()["files"]]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients that time out or refuse a certificate hang up, as they are meant to."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        time.sleep(index.latency)
        _, section, name, *_ = [*self.path.split("/"), ""]
        project = canonicalize_name(name.partition("-")[0] if section == "files" else name)
        failure = index.failures.get(project) or index.failures.get(EVERYTHING)
        if failure == HANG:
            index.closing.wait(60)
            self.close_connection = True
        elif (
            index.login and self.headers["Authorization"] != f"Basic {base64.b64encode(index.login.encode()).decode()}"
        ):
            self._send(401)
        elif failure:
            self._send(failure)
        elif section == "files" and name in index.files:
            self._send_file(index.files[name])
        elif section == "simple" and (
            files := index.pages.get(project) or (project in index.real and _real_files(project))
        ):
            self._send_page(project, files)
        else:
            self._send(404)

    do_HEAD = do_GET  # noqa: N815

    def _send_page(self, project, files):
        if self.server.index.html:
            anchors = (
                f'<a href="{html.escape(file["url"])}#sha256={file["hashes"]["sha256"]}"'
                f"{' data-yanked' if file['yanked'] else ''}>{file['filename']}</a>"
                for file in files
            )
            self._send(200, f"<!DOCTYPE html>{''.join(anchors)}".encode(), {"Content-Type": "text/html"})
        else:
            page = {"meta": {"api-version": "1.0"}, "name": project, "files": files}
            self._send(200, json.dumps(page).encode(), {"Content-Type": _JSON})

    def _send_file(self, content):
        match = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "")
        if not self.server.index.ranges or not match:
            return self._send(200, content, {"Accept-Ranges": "bytes" if self.server.index.ranges else "none"})
        size = len(content)
        start = int(match[1]) if match[1] else max(0, size - int(match[2]))
        end = min(size, int(match[2]) + 1) if match[1] and match[2] else size
        return self._send(206, content[start:end], {"Content-Range": f"bytes {start}-{end - 1}/{size}"})

    def _send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.server.index.bytes_sent += len(body)
            self.wfile.write(body)

    def log_message(self, *_):
        pass

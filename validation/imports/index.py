"""The package index: project pages, the file lists of wheels, and downloads. Nothing fetched is ever run."""

import asyncio
import hashlib
import io
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from pydantic import ValidationError

from sandbox.threads import in_thread
from validation.imports.archives import UNREADABLE, RemoteFile, sdist_paths, wheel_paths
from validation.imports.cache import DAY, Shelf, cache_root, digest, drafting
from validation.imports.config import IndexConfig, redact
from validation.imports.memo import Memo
from validation.imports.pages import File, Page, read_page
from validation.imports.problems import IndexUnavailable

if TYPE_CHECKING:
    import requests

T = TypeVar("T")

CONNECTIONS = 16
ABSENCE_LASTS = 600
"""Seconds for which a 404 is believed: the user may be about to publish."""
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class Index:
    def __init__(self, config: IndexConfig, *, offline: bool = False) -> None:
        self.config = config
        self.offline = offline
        self.cache = cache_root() / digest(config.name)
        """What one index said is never taken for the word of another."""
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._pages: Memo[Page] = Memo()
        self._listings: Memo[list[str]] = Memo()

    @classmethod
    def configured(cls, *, offline: bool = False) -> "Index":
        return cls(IndexConfig.discover(), offline=offline)

    def unavailable(self, reason: str) -> IndexUnavailable:
        return IndexUnavailable(
            f"The package index at {self.config.name} could not be used: {redact(reason)}. Try again, or check the "
            "network and the index and certificates set for pip or uv (PIP_INDEX_URL, UV_DEFAULT_INDEX, PIP_CERT)."
        )

    async def ping(self) -> None:
        if not (await self._call(self._fetch_page, "pytest")).files:
            raise self.unavailable("it does not offer pytest")

    async def page(self, name: str, *, fresh: bool = False) -> Page:
        """A project's files; none if there is no such project."""
        shelf = Shelf(self.cache / "pages", Page)

        async def fetch() -> Page:
            shelf.put(name, page := await self._call(self._fetch_page, name))
            return page

        async def recall() -> Page:
            page = shelf.get(name, math.inf if self.offline else DAY)
            if page and not page.files and not self.offline:
                page = shelf.get(name, ABSENCE_LASTS)
            return page or await fetch()

        return await (fetch() if fresh else self._pages.get(name, recall))

    async def paths(self, name: str) -> list[str]:
        """The Python files of a project's latest release, as they would be installed."""
        shelf = Shelf(self.cache / "listings", list[str])

        async def recall() -> list[str]:
            files = (await self.page(name)).latest()
            if not files:
                return []
            file = max(files, key=lambda f: (f.is_wheel, "none-any" in f.filename, "linux" in f.filename))
            if (paths := shelf.get(file.filename)) is None:
                try:
                    if file.is_wheel:
                        paths = await self._call(self._list_wheel, file)
                    else:
                        paths = await in_thread(sdist_paths, await self.download(file))
                except UNREADABLE as error:
                    raise self.unavailable(f"{file.filename} is damaged ({error})") from error
                shelf.put(file.filename, paths)
            return paths

        return await self._listings.get(name, recall)

    async def download(self, file: File, hashes: Collection[str] = ()) -> Path:
        """The file in the cache, checked against the given SHA-256 digests or else the index's own."""
        stated = file.hashes.get("sha256")
        target = self.cache / "files" / digest(stated or file.url) / file.filename
        if not target.is_file():
            await self._call(self._download, file, target, hashes or ([stated] if stated else []))
        return target

    async def _call(self, request: Callable[..., T], *arguments: object) -> T:
        if self.offline:
            raise IndexUnavailable("It is in neither the table nor the cache. Run without --offline to ask the index.")
        async with self._slots:
            return await in_thread(request, self._session, *arguments)

    def _fetch_page(self, session: "requests.Session", name: str) -> Page:
        for index in self.config.urls:
            with self._get(session, f"{index}/{name}/", {"Accept": _ACCEPT}) as response:
                if response.status_code not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                    response.raise_for_status()
                    try:
                        return read_page(
                            response.content, response.headers.get("Content-Type", ""), redact(response.url)
                        )
                    except ValidationError as error:
                        raise self.unavailable(f"its page for {name} is malformed") from error
        return Page(files=())

    def _list_wheel(self, session: "requests.Session", file: File) -> list[str]:
        def tail(length: int) -> tuple[bytes, int]:
            with self._get(session, file.url, {"Range": f"bytes=-{length}", "Accept-Encoding": "identity"}) as response:
                if response.ok:
                    size = response.headers.get("Content-Range", "").rpartition("/")[2]
                    return response.content, int(size) if size.isdigit() else len(response.content)
            # Some servers refuse a range that counts from the end, or one longer than the file.
            with self._get(session, file.url, {}) as response:
                response.raise_for_status()
                return response.content, len(response.content)

        return wheel_paths(io.BufferedReader(RemoteFile(tail)))

    def _download(self, session: "requests.Session", file: File, target: Path, hashes: Collection[str]) -> None:
        with drafting(target) as draft, draft.open("wb") as output, self._get(session, file.url, {}) as response:
            response.raise_for_status()
            checksum = hashlib.sha256()
            for chunk in response.iter_content(2**18):
                checksum.update(chunk)
                output.write(chunk)
            if hashes and checksum.hexdigest() not in hashes:
                raise self.unavailable(f"{file.filename} does not match its published hash")

    @contextmanager
    def _get(self, session: "requests.Session", url: str, headers: dict[str, str]) -> Iterator["requests.Response"]:
        import requests

        address = urlsplit(url)
        # An index's credentials go to its own host, for files too, and to no other.
        home = next(
            (i for i in map(urlsplit, self.config.urls) if urlsplit(redact(i.geturl()))[:2] == address[:2]), None
        )
        trusted = {address.hostname, address.netloc.rpartition("@")[2]} & set(self.config.trusted_hosts)
        try:
            with session.get(
                address._replace(netloc=home.netloc).geturl() if home else url,
                headers=headers,
                stream=True,
                timeout=self.config.timeout,
                verify=False if trusted else self.config.cert or True,
                cert=self.config.client_cert,
            ) as response:
                yield response
        except requests.HTTPError as error:
            raise self.unavailable(f"it answered {error.response.status_code} {error.response.reason}") from None
        except requests.RequestException as error:
            raise self.unavailable(_cause(error)) from None

    @cached_property
    def _session(self) -> "requests.Session":
        # Imported here because common imports resolve without it, in less time than it takes to load.
        import requests
        from urllib3 import Retry

        for path in filter(None, (self.config.cert, self.config.client_cert)):
            if not Path(path).exists():
                raise self.unavailable(f"the certificate {path} does not exist")
        statuses = (429, 500, 502, 503, 504)
        retry = Retry(
            2,
            read=1,
            backoff_factor=0.2,
            status_forcelist=statuses,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=CONNECTIONS, max_retries=retry))
        return session


def _cause(error: BaseException) -> str:
    """The innermost error says "timed out" or "Connection refused"; those around it repeat the URL and the pool."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__

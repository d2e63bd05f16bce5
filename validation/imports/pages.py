"""A project's page on an index, in either of the standard forms: JSON (PEP 691) or HTML (PEP 503)."""

import re
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from pydantic import BaseModel, Field, field_validator


class File(BaseModel, frozen=True, populate_by_name=True):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    yanked: bool | str = False
    uploaded: datetime | None = Field(None, alias="upload-time")
    requires_python: str | None = Field(None, alias="requires-python")

    @field_validator("uploaded")
    @classmethod
    def _in_utc(cls, moment: datetime | None) -> datetime | None:
        return moment.replace(tzinfo=moment.tzinfo or UTC) if moment else None

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def version(self) -> Version | None:
        """None for what no installer takes: eggs, installers, and names that are not plain file names."""
        if not re.fullmatch(r"\w[\w.+!-]*", self.filename):
            return None
        try:
            return (parse_wheel_filename if self.is_wheel else parse_sdist_filename)(self.filename)[1]
        except ValueError:
            return None


class Page(BaseModel, frozen=True, populate_by_name=True):
    files: tuple[File, ...]
    status: dict[str, Any] = Field({}, alias="project-status")

    def latest(self) -> list[File]:
        """The files of the release that an installer would take."""
        live = [(version, file) for file in self.files if not file.yanked and (version := file.version)]
        newest = max((version for version, _ in live), key=lambda v: (not v.is_prerelease, v), default=None)
        return [file for version, file in live if version == newest]


def read_page(content: bytes, content_type: str, url: str) -> Page:
    if "json" in content_type:
        page = Page.model_validate_json(content)
    else:
        anchors = _Anchors()
        anchors.feed(content.decode(errors="replace"))
        page = Page(files=tuple(anchors.files))
    files = tuple(file.model_copy(update={"url": urljoin(url, file.url)}) for file in page.files)
    return page.model_copy(update={"files": files})


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "a" and (href := given.get("href")):
            url, fragment = urldefrag(href)
            algorithm, _, value = fragment.partition("=")
            fields = {
                "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
                "url": url,
                "hashes": {algorithm: value} if value else {},
                "yanked": "data-yanked" in given,
                "upload-time": given.get("data-upload-time"),
                "requires-python": given.get("data-requires-python"),
            }
            self.files.append(File.model_validate(fields))

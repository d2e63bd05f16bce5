"""Wheels for an image: downloaded on the host, or built in a container when a project has only source."""

import hashlib
import tempfile
import tomllib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from sandbox.errors import BuildFailed
from sandbox.threads import in_thread
from validation.imports.archives import UNREADABLE, sdist_file
from validation.imports.cache import digest
from validation.imports.index import Index
from validation.imports.pages import File
from validation.imports.problems import Rejected
from validation.imports.solver import Pin
from validation.imports.table import shipped
from validation.imports.target import Target

Builder = Callable[[Path, Sequence[Path], Path], Awaitable[Path]]
"""Makes a wheel of a source archive, given the wheels that its build needs and a folder to put it in."""


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Wheelhouse:
    def __init__(self, index: Index, target: Target, builder: Builder) -> None:
        self._index = index
        self._target = target
        self._builder = builder

    async def fetch(self, name: str, pin: Pin) -> Path:
        version = Version(pin.version)
        # The cached page may be older than the release that was just chosen.
        for fresh in (False, True):
            files = (await self._index.page(name, fresh=fresh)).files
            fits = {
                preference: file
                for file in files
                if file.is_wheel and file.version == version
                if (preference := self._target.preference(file.filename)) is not None
            }
            if fits:
                return await self._index.download(fits[min(fits)], pin.hashes)
        raise self._index.unavailable(f"it no longer lists a wheel of {name} {pin.version}")

    async def source(self, name: str, limits: Sequence[SpecifierSet]) -> File | None:
        """The newest source archive within the first of `limits` that has one."""
        files = (await self._index.page(name)).files
        sdists = {v: f for f in files if not f.is_wheel and not f.yanked and self._supports(f) and (v := f.version)}
        versions = (max(limit.filter(sdists), default=None) for limit in limits)
        return next((sdists[version] for version in versions if version), None)

    async def build(self, name: str, file: File, tools: Callable[[Sequence[str]], Awaitable[Sequence[Path]]]) -> Path:
        """`tools` gives the wheels for the build's requirements."""
        folder = self._index.cache / "built" / digest(self._target, file.filename, file.hashes)
        if not any(folder.glob("*.whl")):
            sdist = await self._index.download(file)
            folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                requirements = await in_thread(_build_requirements, sdist)
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    draft = Path(scratch, "wheel")
                    draft.mkdir()
                    await self._builder(sdist, await tools(requirements), draft)
                    _publish(draft, folder)
            except (BuildFailed, Rejected, ValueError, *UNREADABLE) as error:
                prebuilt = f"{name}-binary" if f"{name}-binary" in shipped().ranks else "a package that has wheels"
                message = f"{name} has no wheel for this Python, and building it failed: {error} Use {prebuilt}."
                raise Rejected("unbuildable", message) from error
        return next(folder.glob("*.whl"))

    def _supports(self, file: File) -> bool:
        try:
            return self._target.python_version in SpecifierSet(file.requires_python or "")
        except InvalidSpecifier:
            return True  # As pip does.


def _publish(draft: Path, folder: Path) -> None:
    """The first build wins. Two builds differ in their bytes, and a lock may hold the first one's hash already."""
    try:
        draft.rename(folder)
    except OSError:
        if not any(folder.glob("*.whl")):
            raise


def _build_requirements(sdist: Path) -> list[str]:
    system = tomllib.loads(sdist_file(sdist, "pyproject.toml").decode("utf-8-sig")).get("build-system", {})
    return [str(line) for line in system.get("requires", ["setuptools", "wheel"])]

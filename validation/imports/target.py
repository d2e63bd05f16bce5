"""The platform that packages are chosen for, which is the image's and not the host's."""

from dataclasses import dataclass
from functools import cached_property

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from sandbox.errors import SandboxError

MACHINES = ("x86_64", "aarch64")

_GLIBCS_KNOWN_TO_UV = (17, 28, *range(31, 41))
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Target:
    python_version: str
    machine: str
    libc: str
    libc_version: str

    def __post_init__(self) -> None:
        if self.machine not in MACHINES:
            raise SandboxError(f"Packages are fetched for amd64 and arm64 only, and the image is {self.machine}.")

    @property
    def uv_platform(self) -> str:
        if self.libc != "glibc":
            return f"{self.machine}-unknown-linux-musl"
        return f"{self.machine}-manylinux_2_{self._glibc}"

    def preference(self, wheel: str) -> int | None:
        """How well a wheel fits, the lowest first; None if it does not."""
        return min((self._tags[tag] for tag in parse_wheel_filename(wheel)[3] if tag in self._tags), default=None)

    @property
    def _glibc(self) -> int:
        minor = int(self.libc_version.split(".")[1])
        return max((known for known in _GLIBCS_KNOWN_TO_UV if known <= minor), default=17)

    @cached_property
    def _tags(self) -> dict[Tag, int]:
        if self.libc == "glibc":
            minors = range(self._glibc, 4, -1)
            systems = [name for minor in minors for name in (f"manylinux_2_{minor}", _OLD_NAMES.get(minor)) if name]
        else:
            systems = ["musllinux_1_2", "musllinux_1_1"]
        platforms = [f"{system}_{self.machine}" for system in (*systems, "linux")]
        version = tuple(map(int, self.python_version.split(".")[:2]))
        name = f"cp{version[0]}{version[1]}"
        tags = [*cpython_tags(version, [name], platforms), *compatible_tags(version, name, platforms)]
        return {tag: rank for rank, tag in enumerate(tags)}

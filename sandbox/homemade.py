"""A root filesystem made of this machine's Python, for an engine that can reach no registry.

Only named things are copied: the interpreter and its standard library, pip, shell tools, and the libraries they load.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path, PurePosixPath

import certifi

from sandbox.errors import SandboxError

PIP_FOLDER = "/opt/pip"
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
    "PYTHONTZPATH": "/usr/share/zoneinfo",
}

_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_TOOLS = """[ awk base64 basename bash cat chmod chown cmp comm cp cut date dd df diff dirname du echo env expr false
find fold grep gzip head hostname id kill ln ls md5sum mkdir mkfifo mktemp mv nl nohup nproc od paste printenv printf ps
pwd readlink realpath rm rmdir sed seq setsid sh sha256sum sleep sort split stat tac tail tar tee test timeout touch tr
true uname uniq wc which whoami xargs yes"""
# What manylinux wheels may take for granted, and what glibc loads by itself.
_LIBRARIES = """libstdc++.so.6 libgcc_s.so.1 libz.so.1 libm.so.6 libmvec.so.1 libdl.so.2 librt.so.1 libpthread.so.0
libutil.so.1 libresolv.so.2 libnsl.so.1 libanl.so.1 libatomic.so.1 libexpat.so.1 libcrypt.so.1 libnss_files.so.2
libnss_dns.so.2"""
_NOT_STANDARD = """site-packages dist-packages sitecustomize* usercustomize* EXTERNALLY-MANAGED test tests config-3*
idlelib tkinter _tkinter* turtledemo _test* *.opt-?.pyc *.a .*"""
_TEXTS = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "/etc/ld.so.conf": "",
}


def identity() -> list[str]:
    """What tells one machine's base from another's, and from its own after an upgrade."""
    return [sys.version, sys.base_prefix, Path(__file__).read_text(encoding="utf-8")]


def root_filesystem() -> bytes:
    if sys.platform != "linux":
        raise SandboxError("A base image can be made without a registry only on Linux.")
    tree = _Tree()
    for folder, mode in {"/tmp": 0o1777, "/var/tmp": 0o1777, "/root": 0o700, "/home": 0o755}.items():
        tree.add(folder, mode=mode, kind=tarfile.DIRTYPE)
    for path, text in _TEXTS.items():
        tree.add(path, text.encode())
    # The public authorities: the host's own list may name private ones.
    tree.add(ENVIRONMENT["SSL_CERT_FILE"], certifi.contents().encode())
    tree.copy_folder(Path("/usr/share/zoneinfo"), "/usr/share/zoneinfo", ["right", "posix", "localtime"])
    for locale in ("/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8"):
        tree.copy_folder(Path(locale), locale)
    for path, content in _pip():
        tree.add(f"{PIP_FOLDER}/{path}", content)
    _add_libraries(tree, _add_tools(tree), _add_python(tree))
    return tree.close()


class _Tree:
    """An archive in which root owns everything and everyone may read, whoever owned the originals."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._archive = tarfile.TarFile(fileobj=self._buffer, mode="w")
        self._paths = {"/"}

    def add(
        self,
        path: str,
        content: bytes = b"",
        *,
        mode: int = 0o644,
        kind: bytes = tarfile.REGTYPE,
        target: str = "",
        mtime: int = 0,
    ) -> None:
        """The first entry for a path wins."""
        if path not in self._paths:
            self._paths.add(path)
            self.add(str(PurePosixPath(path).parent), mode=0o755, kind=tarfile.DIRTYPE)
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode, entry.type, entry.linkname, entry.mtime = len(content), mode, kind, target, mtime
            self._archive.addfile(entry, io.BytesIO(content))

    def link(self, path: str, target: str) -> None:
        self.add(path, kind=tarfile.SYMTYPE, target=target)

    def copy(self, source: Path, path: str, mode: int = 0o755) -> None:
        # Bytecode is valid only while its source keeps its time.
        self.add(path, source.read_bytes(), mode=mode, mtime=int(source.stat().st_mtime))

    def copy_folder(self, source: Path, path: str, skip: Collection[str] = ()) -> list[Path]:
        files = list(_walk(source, skip))
        for file in files:
            self.copy(file, f"{path}/{file.relative_to(source)}", 0o644)
        return files

    def close(self) -> bytes:
        self._archive.close()
        return self._buffer.getvalue()


def _walk(root: Path, skip: Collection[str]) -> Iterator[Path]:
    for path in sorted(root.iterdir()) if root.is_dir() else ():
        if not any(fnmatch(path.name, pattern) for pattern in skip) and os.access(path, os.R_OK):
            yield from [path] if path.is_file() else () if path.is_symlink() else _walk(path, skip)


def _add_python(tree: _Tree) -> list[Path]:
    """Copy the interpreter behind any virtual environment, and return its binaries."""
    interpreter = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    library = Path(sysconfig.get_path("stdlib"))
    tree.copy(interpreter, f"/usr/local/bin/{library.name}")
    for alias in ("python", "python3"):
        tree.link(f"/usr/local/bin/{alias}", library.name)
    # Debian and Fedora install packages into PREFIX/local, which is /usr/local only while the prefix is /usr.
    tree.link("/usr/local/local", ".")
    files = tree.copy_folder(library, f"/usr/local/{sys.platlibdir}/{library.name}", _NOT_STANDARD.split())
    return [interpreter, *(file for file in files if file.suffix == ".so")]


def _add_tools(tree: _Tree) -> list[Path]:
    tree.link("/bin", "usr/bin")
    found = {name: Path(path) for name in _TOOLS.split() if (path := shutil.which(name, path=_SYSTEM_PATH))}
    for name, tool in found.items():
        tree.copy(tool, f"/usr/bin/{name}")
    # On Ubuntu, ldconfig is a script around ldconfig.real.
    if ldconfig := shutil.which("ldconfig.real", path=_SYSTEM_PATH) or shutil.which("ldconfig", path=_SYSTEM_PATH):
        tree.copy(Path(ldconfig), "/sbin/ldconfig")
    return list(found.values())


def _add_libraries(tree: _Tree, tools: list[Path], python: list[Path]) -> None:
    """The loader keeps its path. All else goes beside the C library, where it is found with no configuration."""
    system = _loaded_by(tools)
    folder = next(path.parent for name, path in system.items() if name.startswith("libc."))
    expected = {name: path for name in _LIBRARIES.split() if (path := folder / name).exists()}
    for name, path in {**system, **expected, **_loaded_by(expected.values())}.items():
        tree.copy(path, str(folder / name))
    prefix = Path(sys.base_prefix).resolve()
    for name, path in _loaded_by(python).items():
        if prefix != Path("/usr") and path.resolve().is_relative_to(prefix):
            # A relocatable build looks for its own libraries in ../lib, and they may be newer than the system's.
            tree.copy(path, f"/usr/local/lib/{name}")
            tree.link(str(folder / name), f"/usr/local/lib/{name}")
        else:
            tree.copy(path, str(folder / name))


def _loaded_by(binaries: Iterable[Path]) -> dict[str, Path]:
    """Shared libraries by the name they are asked for under, which for the loader is an absolute path."""
    if not (ldd := shutil.which("ldd")):
        raise SandboxError("Making a base image needs `ldd`, which comes with the C library's tools.")
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    listing = os.fsdecode(subprocess.run([ldd, *binaries], capture_output=True, env=environment).stdout)
    found = re.findall(r"^\t(?:(\S+) => )?(/.+) \(0x\w+\)$", listing, re.MULTILINE)
    return {PurePosixPath(name).name if name[:1] not in ("", "/") else name or path: Path(path) for name, path in found}


def _pip() -> Iterator[tuple[str, bytes]]:
    """The files of the pip that came with Python, or else of an installed one."""
    bundles = [Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), sysconfig.get_config_var("WHEEL_PKG_DIR")]
    if wheels := [wheel for folder in bundles if folder for wheel in Path(folder).glob("pip-*.whl")]:
        with zipfile.ZipFile(wheels[0]) as wheel:
            yield from ((name, wheel.read(name)) for name in wheel.namelist() if not name.endswith("/"))
        return
    system = sysconfig.get_path("purelib", "posix_prefix", {"base": sys.base_prefix})
    for pip in metadata.distributions(name="pip", path=[*sys.path, system, "/usr/lib/python3/dist-packages"]):
        root = Path(str(pip.locate_file("")))
        for folder in (root / "pip", *root.glob("pip-*-info")):
            yield from ((str(file.relative_to(root)), file.read_bytes()) for file in _walk(folder, ["__pycache__"]))
        return
    raise SandboxError("Making a base image needs pip. Install it for this Python, with `python -m ensurepip`.")

"""What `pip install -e` would give a project, made without running its build: import roots, metadata and commands."""

import re
from collections.abc import Iterator
from typing import Any

from sandbox.workspace import Files
from validation.gate.configuration import section

_COMMAND = """\
#!/usr/bin/env python
import pkgutil, sys
sys.exit(pkgutil.resolve_name({target!r})())
"""


def import_roots(files: Files) -> list[str]:
    """The folders from which the project is imported, relative to its root."""
    setuptools = section(files, "pyproject.toml", "tool", "setuptools", "package-dir").get("")
    found = section(files, "pyproject.toml", "tool", "setuptools", "packages", "find").get("where", [])
    written = re.findall(r"""package_dir\s*=\s*\{?\s*(?:""|'')?\s*[:=]\s*["']?([\w/]+)""", _setup(files))
    folders = dict.fromkeys(str(folder).strip("/") for folder in (setuptools, *found, *written, "src") if folder)
    return [".", *(folder for folder in folders if any(path.startswith(f"{folder}/") for path in files))]


def site_files(files: Files) -> dict[str, bytes]:
    """Metadata for `importlib.metadata`, and under bin/ a program for each console script."""
    project = section(files, "pyproject.toml", "project") or section(files, "pyproject.toml", "tool", "poetry")
    name = project.get("name") or _find(r"""\bname\s*=\s*["']?([\w.-]+)""", _setup(files))
    if not name:
        return {}
    version = project.get("version") or _version(files)
    folder = f"{re.sub(r'[^A-Za-z0-9]+', '_', str(name)).lower()}-0.dist-info"
    points = list(_entry_points(files, project))
    groups = dict.fromkeys(group for group, _, _ in points)
    listing = "".join(f"[{group}]\n" + "".join(f"{n} = {t}\n" for g, n, t in points if g == group) for group in groups)
    summary = project.get("description", "")
    texts = {
        f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: {summary}\n",
        f"{folder}/entry_points.txt": listing,
    }
    for group, command, target in points:
        if group == "console_scripts" and re.fullmatch(r"\w[\w.-]*", command):
            texts[f"bin/{command}"] = _COMMAND.format(target=target)
    return {path: text.encode() for path, text in texts.items()}


def version_file(files: Files) -> Files:
    """The module that a build writes from version control, if the project lacks it: git ignores it, as a rule."""
    scm = section(files, "pyproject.toml", "tool", "setuptools_scm")
    hatch = section(files, "pyproject.toml", "tool", "hatch", "build", "hooks", "vcs")
    path = str(scm.get("version_file") or scm.get("write_to") or hatch.get("version-file"))
    if path in files or not re.fullmatch(r"(\w+/)*\w+\.py", path):
        return {}
    version = _version(files)
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    return {path: f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = {numbers}\n".encode()}


def _entry_points(files: Files, project: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    groups = section(files, "pyproject.toml", "project", "entry-points")
    written = re.findall(r"([\w.-]+)\s*=\s*([\w.]+:[\w.]+)", _setup(files).partition("console_scripts")[2])
    groups["console_scripts"] = project.get("scripts") or dict(written)
    for group, points in groups.items():
        if isinstance(points, dict):
            yield from ((group, name, str(target)) for name, target in points.items())


def _version(files: Files) -> str:
    modules = (path for path in sorted(files, key=len) if re.search(r"(__init__|version|about)_*\.py$", path))
    return (
        _find(r"(?m)^Version: (\S+)", _text(files, "PKG-INFO"))
        or _find(r"""\bversion\s*=\s*["']?(\d[\w.+-]*)""", _setup(files))
        or _find(r"""__version__\b.*=\s*["'](\d[\w.+-]*)""", "\n".join(_text(files, path) for path in modules))
        or "0"
    )


def _setup(files: Files) -> str:
    return f"{_text(files, 'setup.cfg')}\n{_text(files, 'setup.py')}"


def _text(files: Files, path: str) -> str:
    return files.get(path, b"").decode(errors="replace")


def _find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else ""

"""The part of a project's pytest options that the gate honours: those that say how to find and load tests."""

import configparser
import re
import shlex
import tomllib
from contextlib import suppress
from typing import Any

from sandbox.workspace import Files

# The tests that these leave out are run afterwards.
_SELECTING = "--ignore|--ignore-glob|--deselect|-k|-m"
_HONOURED = re.compile(f"--doctest-.*|--import-mode|--asyncio-mode|--anyio-mode|--ds|-p|{_SELECTING}")
_SECTIONS = (
    ("pytest.toml", ("pytest",)),
    (".pytest.toml", ("pytest",)),
    ("pytest.ini", ("pytest",)),
    (".pytest.ini", ("pytest",)),
    ("pyproject.toml", ("tool", "pytest", "ini_options")),
    ("pyproject.toml", ("tool", "pytest")),
    ("tox.ini", ("pytest",)),
    ("setup.cfg", ("tool:pytest",)),
)


def pytest_options(files: Files) -> list[str]:
    conftests = b"".join(content for path, content in files.items() if path.endswith("conftest.py"))
    groups: list[list[str]] = []
    for word in _addopts(files):
        if word.startswith("-") or not groups:
            groups.append([])
        groups[-1].append(word)
    options = []
    for group in groups:
        name = group[0].partition("=")[0]
        own = name.startswith("--") and re.search(rf"""addoption\(\s*["']{re.escape(name)}["']""".encode(), conftests)
        if (_HONOURED.fullmatch(name) or own) and not group[-1].startswith("no:"):
            options += group
    return options


def pytest_setup(files: Files) -> list[object]:
    """All that tells pytest what to collect and load, for comparing one version of a project with another."""
    plugins = section(files, "pyproject.toml", "project", "entry-points", "pytest11")
    return [*(section(files, path, *keys) for path, keys in _SECTIONS), plugins]


def section(files: Files, path: str, *keys: str) -> dict[str, Any]:
    """A table of a TOML or INI file. One that is missing or malformed is empty: pytest reports on those that matter."""
    table: Any = {}
    with suppress(KeyError, ValueError, configparser.Error):
        text = files[path].decode("utf-8-sig")
        if path.endswith(".toml"):
            table = tomllib.loads(text)
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            table = {name: dict(parser[name]) for name in parser.sections()}
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return dict(table)


def _addopts(files: Files) -> list[str]:
    settings = next(filter(None, (section(files, path, *keys) for path, keys in _SECTIONS)), {})
    options = settings.get("addopts", [])
    with suppress(ValueError):
        return [str(word) for word in options] if isinstance(options, list) else shlex.split(str(options))
    return []

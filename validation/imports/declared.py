"""The requirements that an existing project states, read without running any of it."""

import ast
import configparser
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from posixpath import dirname, join, normpath
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sandbox.workspace import Files
from validation.imports.problems import Problem, Rejected
from validation.imports.requirements import merged, plain
from validation.imports.scan import parse, text_of

_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPMENT = ("dev", "develop", "development")
REQUIREMENTS_FILE = re.compile(r"(?:(\w+)[-_])?requirements(?:[-_./](\w+))?\.txt|(tests?)/requirements\.txt")
_ITSELF = re.compile(r"(?:(?:-e|--editable)[ =]*)?\./?(?:\[(.*)\])?")
_RUNTIME = ""


@dataclass(frozen=True)
class Declared:
    runtime: tuple[str, ...]
    test: tuple[str, ...]
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class _Line:
    text: str
    path: str
    number: int = 0


def declared(files: Files) -> Declared:
    reader = _Reader(files)
    for path, read in {"pyproject.toml": reader.pyproject, "setup.cfg": reader.setup_cfg}.items():
        if path in files:
            try:
                read(files[path].decode("utf-8-sig"))
            except (ValueError, TypeError, AttributeError, KeyError, configparser.Error) as error:
                reader.problems.append(Rejected("refused", f"It cannot be read: {error}").about("requirements", path))
    reader.setup_py()
    for path in sorted(files):
        if match := REQUIREMENTS_FILE.fullmatch(path):
            purpose = (match[1] or match[2] or match[3] or "").lower()
            group = _RUNTIME if purpose in ("base", "common", "main", "prod", "production") else purpose
            reader.groups[group] += reader.requirements_file(path, set())
    runtime = merged(reader.expand([_RUNTIME], set()))
    # A development group holds linters and documentation tools too, so it is used only when it is the one with pytest.
    test = list(reader.expand(_FOR_TESTS, {_RUNTIME}))
    if not any(requirement.name.startswith("pytest") for requirement in test):
        test += reader.expand(_FOR_DEVELOPMENT, {_RUNTIME})
    only_test = tuple(line for line in merged(test) if line not in runtime)
    return Declared(runtime, only_test, tuple(dict.fromkeys(reader.problems)))


class _Reader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.name = ""
        self.groups: dict[str, list[_Line]] = defaultdict(list)
        self.problems: list[Problem] = []

    def add(self, group: str, lines: Iterable[object] | str, path: str) -> None:
        texts = lines.splitlines() if isinstance(lines, str) else map(str, lines)
        self.groups[canonicalize_name(group)] += (_Line(text, path) for text in map(_uncommented, texts) if text)

    def expand(self, groups: Iterable[str], seen: set[str]) -> Iterator[Requirement]:
        for group in map(canonicalize_name, groups):
            if group in seen:
                continue
            seen.add(group)
            for line in self.groups[group]:
                if itself := _ITSELF.fullmatch(line.text):
                    yield from self.expand(re.findall(r"[\w.-]+", itself[1] or ""), seen)
                    continue
                try:
                    requirement = plain(line.text)
                except Rejected as rejection:
                    self.problems.append(rejection.about(line.text, line.path, line.number))
                    continue
                own = requirement.name == canonicalize_name(self.name)
                yield from self.expand(sorted(requirement.extras), seen) if own else [requirement]

    def pyproject(self, text: str) -> None:
        document, path = tomllib.loads(text), "pyproject.toml"
        project, tool = document.get("project", {}), document.get("tool", {})
        poetry = tool.get("poetry", {})
        self.name = str(project.get("name") or poetry.get("name", ""))
        self.add(_RUNTIME, project.get("dependencies") or _poetry(poetry.get("dependencies", {})), path)
        self.add("dev", tool.get("uv", {}).get("dev-dependencies", []), path)
        self.add("dev", _poetry(poetry.get("dev-dependencies", {})), path)
        for group, table in poetry.get("group", {}).items():
            self.add(group, _poetry(table.get("dependencies", {})), path)
        for group, lines in project.get("optional-dependencies", {}).items():
            self.add(group, lines, path)
        for group, lines in document.get("dependency-groups", {}).items():
            self.add(group, (f".[{line['include-group']}]" if isinstance(line, dict) else line for line in lines), path)

    def setup_cfg(self, text: str) -> None:
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        self.name = self.name or parser.get("metadata", "name", fallback="")
        extras = parser.items("options.extras_require") if parser.has_section("options.extras_require") else []
        options = [(_RUNTIME, "install_requires"), ("test", "tests_require")]
        for group, value in [*((group, parser.get("options", key, fallback="")) for group, key in options), *extras]:
            if value.strip().startswith("file:"):
                for path in value.partition(":")[2].split(","):
                    self.groups[group] += self.requirements_file(path.strip(), set())
            else:
                self.add(group, value, "setup.cfg")

    def setup_py(self) -> None:
        """Literal arguments only, given directly or through a variable."""
        nodes = list(ast.walk(parse(text_of(self.files.get("setup.py", b""))) or ast.Pass()))
        variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

        def resolved(node: ast.expr) -> ast.expr:
            return variables.get(node.id, node) if isinstance(node, ast.Name) else node

        def add(group: str, node: ast.expr) -> None:
            with suppress(ValueError, TypeError):
                self.add(group, ast.literal_eval(resolved(node)), "setup.py")

        for keyword in (node for node in nodes if isinstance(node, ast.keyword)):
            match keyword.arg, resolved(keyword.value):
                case "name", ast.Constant(str(name)):
                    self.name = self.name or name
                case "install_requires", value:
                    add(_RUNTIME, value)
                case "tests_require", value:
                    add("test", value)
                case "extras_require", ast.Dict(keys, values):
                    for key, value in zip(keys, values, strict=True):
                        if isinstance(key, ast.Constant) and key.value:
                            add(str(key.value), value)

    def requirements_file(self, path: str, seen: set[str]) -> Iterator[_Line]:
        if path in seen:
            return
        seen.add(path)
        pending = ""
        for number, raw in enumerate(self.files.get(path, b"").decode("utf-8-sig", "replace").splitlines(), 1):
            pending += raw.removesuffix("\\")
            if raw.endswith("\\"):
                continue
            text, pending = re.sub(r"\s--hash[= ]\S+", "", _uncommented(pending)).strip(), ""
            included = re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", text)
            if included and (other := normpath(join(dirname(path), included[1]))) in self.files:
                yield from self.requirements_file(other, seen)
            elif text and not re.match(r"-c|--(constraint|require-hashes|prefer-binary|only-binary|pre)\b", text):
                yield _Line(text, path, number)


def _uncommented(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).strip()


def _poetry(table: dict[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        for option in value if isinstance(value, list) else [value]:
            entry = option if isinstance(option, dict) else {"version": option}
            if name == "python" or entry.get("optional"):
                continue
            if "version" not in entry:
                yield f"{name} @ {entry.get('git') or entry.get('path') or entry.get('url')}"
                continue
            pythons = re.findall(r"([<>=!~]+)([\d.*]+)", _specifier(entry.get("python", "*")))
            markers = [f'python_full_version {operator} "{version}"' for operator, version in pythons]
            markers += [f"({entry['markers']})"] if "markers" in entry else []
            line = f"{name}[{','.join(entry.get('extras', []))}]{_specifier(entry['version'])}"
            yield f"{line}; {' and '.join(markers)}" if markers else line


def _specifier(constraint: str) -> str:
    """Poetry's ^1.2 and ~1.2 in standard form. A choice of ranges has no such form, and is left open."""
    if constraint.strip() in ("", "*") or "|" in constraint:
        return ""
    clauses = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", constraint):
        if operator in ("^", "~"):
            numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)]
            leading = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
            place = leading if operator == "^" else min(1, len(numbers) - 1)
            clauses.append(f">={version},<{'.'.join(map(str, [*numbers[:place], numbers[place] + 1]))}")
        else:
            clauses.append(f"{operator if operator not in ('', '=') else '=='}{version}")
    return ",".join(clauses)

"""The files around the code. They are made from the spec and the lock, so no model writes a Dockerfile."""

import json
import re
from functools import cache

import jinja2

from roles.spec import Spec
from sandbox.images import DEFAULT_BASE, Image
from sandbox.workspace import Files
from validation.imports import Environment

_SETUP = {
    "Dockerfile": "Dockerfile",
    ".dockerignore": "dockerignore",
    ".gitignore": "gitignore",
    "pyproject.toml": "pyproject.toml",
}


def setup_files(spec: Spec, environment: Environment, base: Image) -> Files:
    # A homemade base exists on one machine only. The Dockerfile names the public image of the same Python.
    public_base = DEFAULT_BASE.replace("3.12", base.python) if base.homemade else base.ref
    values = {"spec": spec, "environment": environment, "python": base.python, "base": public_base}
    values["has_requirements"] = bool(environment.requirements_txt)
    return {**{path: render(template, **values) for path, template in _SETUP.items()}, **pins(environment)}


def pins(environment: Environment) -> Files:
    return {
        "requirements.txt": environment.requirements_txt.encode(),
        "requirements-test.txt": environment.test_requirements_txt.encode(),
    }


def render(template: str, /, **values: object) -> bytes:
    return _templates().get_template(f"{template}.jinja").render(values).encode()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"toml": _toml, "prose": _prose, "cell": _cell, "fenced": _fenced}
    return templates


def _toml(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False).replace("\x7f", "")


def _prose(text: str) -> str:
    """One line of Markdown in which code spans work, and tags, links and images do not."""
    pieces = re.split(r"((?<![`\\])`[^`]+`(?!`))", " ".join(text.split()))
    return "".join(piece if index % 2 else re.sub(r"([\\<\[`*])", r"\\\1", piece) for index, piece in enumerate(pieces))


def _cell(text: str) -> str:
    return _prose(text).replace("|", r"\|")


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"

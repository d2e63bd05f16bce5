"""The architect's answer: all that the engineer and the tester share."""

import keyword
import re
import sys
from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from roles.source import bare_path
from validation.gate.examples import Example, Kind, flaw

_DEFINITION = re.compile(r"^(?:async )?(?:def|class) (\w+)(?!\w|\((?:self|cls)\b)", re.M)

# The patterns steer constrained decoding, which small models need. Validation is more forgiving.
_PATH = r"^[a-z0-9_]+/[a-z0-9_/]+\.py$"
Signature = Annotated[str, Field(json_schema_extra={"pattern": r"^(def |async def |class |[A-Z_]+: )"})]


class Module(BaseModel, frozen=True):
    path: str = Field(description="such as PACKAGE/__init__.py", json_schema_extra={"pattern": _PATH})
    interface: tuple[Signature, ...] = Field(
        description="each public function, constant, or class with its methods, as typed Python without bodies"
    )
    lines: int = Field(0, ge=0, description="roughly how many it will have")

    @property
    def name(self) -> str:
        return self.path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @property
    def definitions(self) -> list[str]:
        return _DEFINITION.findall("\n".join(self.interface))


class Use(Example, frozen=True):
    input: str = Field(
        description="library: a call, such as f(1, 2). cli: the arguments alone, shell-quoted. service: METHOD /path"
    )
    output: str = Field(description="what that gives: the value's repr, all that is printed, or the response body")
    stdin: str = Field("", description="cli: piped input. service: the JSON request body")
    status: int | None = Field(None, description="the exit or HTTP status, if not 0 or 200")


class Spec(BaseModel, frozen=True):
    """Hand in the spec."""

    package: str = Field(description="the import name", json_schema_extra={"pattern": r"^[a-z][a-z0-9_]*$"})
    kind: Kind = Field(description="library, cli or service")
    summary: str = Field(description="one sentence on what it does")
    # Not "requirements", which small models take to mean packages.
    behaviours: tuple[str, ...] = Field(min_length=1, max_length=60, description="one testable sentence each")
    modules: tuple[Module, ...] = Field(min_length=1, description="as few as will do; a small library is one file")
    third_party_packages: tuple[str, ...] = Field(description="PyPI names; [] if the standard library will do")
    examples: tuple[Use, ...] = Field(min_length=1, max_length=20, description="uses with their results")
    environment: tuple[str, ...] = Field((), description="environment variables that it reads, as NAME: meaning")
    notes: str = Field("", description="what else engineer and tester must agree on: formats, seams, assumptions")

    @property
    def name(self) -> str:
        """Of the distribution, the command and the image."""
        return re.sub("_+", "-", self.package)

    @property
    def requirements(self) -> dict[str, str]:
        return {f"R{number}": text for number, text in enumerate(self.behaviours, 1)}

    @property
    def module_names(self) -> list[str]:
        """The modules that can be imported without starting the program."""
        return [module.name for module in self.modules if not module.name.endswith(".__main__")]

    @property
    def homes(self) -> dict[str, str]:
        """The module of each public name."""
        return {name: module.name for module in self.modules for name in module.definitions}

    @property
    def top_levels(self) -> list[str]:
        return list(dict.fromkeys((self.package, *(module.name.partition(".")[0] for module in self.modules))))

    def promised(self, module: Module) -> list[str]:
        """The names that a module must define."""
        return ["main", *module.definitions] if module.name.endswith(".__main__") else module.definitions

    @field_validator("package")
    @classmethod
    def _importable(cls, name: str) -> str:
        name = bare_path(name).strip("/").lower().replace("-", "_").replace(" ", "_")
        if not re.fullmatch(r"[a-z](?:[a-z0-9_]{0,58}[a-z0-9])?", name) or keyword.iskeyword(name):
            raise ValueError("must be a Python name in ASCII snake_case")
        if name in sys.stdlib_module_names or name in ("test", "tests", "pytest", "pip"):
            raise ValueError(f"`{name}` would hide another module; choose another name")
        return name

    @field_validator("behaviours")
    @classmethod
    def _unnumbered(cls, behaviours: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(re.sub(r"^R\d+[.:)]? ", "", text.strip()) for text in behaviours)

    @field_validator("third_party_packages")
    @classmethod
    def _named(cls, packages: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in packages if name.strip().lower() not in ("", "none", "n/a", "standard library"))

    @field_validator("modules")
    @classmethod
    def _inside_package(cls, modules: tuple[Module, ...], info: ValidationInfo) -> tuple[Module, ...]:
        if "package" not in info.data:
            return modules
        parts: dict[str, list[Module]] = {}
        for module in modules:
            parts.setdefault(_module_path(module.path, info.data["package"]), []).append(module)
        if info.data.get("kind") != "library":
            parts.setdefault(f"{info.data['package']}/__main__.py", [])
        return tuple(_joined(path, listed) for path, listed in parts.items())

    @model_validator(mode="after")
    def _checkable(self) -> Self:
        for example in self.examples:
            if reason := flaw(self.kind, example):
                raise ValueError(f"example `{example.input}`: {reason}")
        if self.examples and not any(example.output.strip(". \n") for example in self.examples):
            raise ValueError("at least one example must give its output")
        return self


def _joined(path: str, parts: list[Module]) -> Module:
    interface = tuple(signature for part in parts for signature in part.interface)
    return Module(path=path, interface=interface, lines=sum(part.lines for part in parts))


def _module_path(written: str, package: str) -> str:
    text = bare_path(written).removeprefix("src/")
    parts = list(PurePosixPath(text + "__init__.py" if text.endswith("/") else text).with_suffix("").parts)
    if not text.endswith((".py", "/")) or not all(re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) for part in parts):
        raise ValueError(f"`{written}` is not a module's path, like {package}/core.py")
    if parts[0] == "tests":
        raise ValueError(f"leave out `{written}`: the tester lays out the tests")
    inner = parts[1:] if parts[0] == package else parts
    return "/".join((package, *(inner or ["__init__"]))) + ".py"

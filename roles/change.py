"""The architect's answer to a change request: a spec for the part of an existing project that changes."""

from pathlib import PurePosixPath

from pydantic import BaseModel, Field, ValidationInfo, field_validator
from pydantic.json_schema import SkipJsonSchema

from roles.source import bare_path
from roles.spec import Module, Spec, Use
from roles.suite import Flaw, in_suite, is_test_file


class Retired(BaseModel, frozen=True):
    test: str = Field(
        description="PATH::function or PATH::Class::function; or a PATH alone, for its doctests, imports or data"
    )
    reason: str = Field(description="what the request changes about it")

    @property
    def flaw(self) -> Flaw:
        path, _, function = self.test.partition("[")[0].partition("::")
        return Flaw(bare_path(path), function, self.reason)


class Change(Spec, frozen=True):
    """Hand in the spec of the change."""

    summary: str = Field(description="one sentence on what changes")
    behaviours: tuple[str, ...] = Field(min_length=1, max_length=60, description="new ones, a testable sentence each")
    modules: tuple[Module, ...] = Field(
        min_length=1, description="the Python files to change or add, with only their new or changed signatures"
    )
    third_party_packages: tuple[str, ...] = Field((), description="PyPI names, only if the project lacks them")
    examples: tuple[Use, ...] = Field((), max_length=20, description="uses with their results")
    test_file: str = Field(description="where the new tests belong: a new or an existing test file")
    retired: tuple[Retired, ...] = Field(description="existing tests that expect what the request changes; often []")
    is_refactoring: bool = Field(False, description="true if the request changes no behaviour that a test can see")
    first: SkipJsonSchema[int] = 1  # numbers go on from those that the project's tests name

    @property
    def requirements(self) -> dict[str, str]:
        return {f"R{number}": text for number, text in enumerate(self.behaviours, self.first)}

    def promised(self, module: Module) -> list[str]:
        return module.definitions

    @field_validator("package")
    @classmethod
    def _importable(cls, name: str) -> str:
        """The project has its name already, whatever Trivet would have chosen."""
        return bare_path(name).strip("/")

    @field_validator("modules")
    @classmethod
    def _inside_package(cls, modules: tuple[Module, ...], info: ValidationInfo) -> tuple[Module, ...]:
        for module in modules:
            if in_suite(_inside(module.path)) or not _inside(module.path).endswith(".py"):
                raise ValueError(f"`{module.path}` is not a module of the code. Name other files in the notes")
        return tuple(module.model_copy(update={"path": _inside(module.path)}) for module in modules)

    @field_validator("test_file")
    @classmethod
    def _collected(cls, path: str) -> str:
        if not is_test_file(_inside(path)):
            raise ValueError("must be named like tests/test_topic.py")
        return _inside(path)


def _inside(written: str) -> str:
    path = PurePosixPath(bare_path(written))
    if path.is_absolute() or ".." in path.parts or "*" in written:
        raise ValueError(f"`{written}` is not a path inside the project")
    return str(path)

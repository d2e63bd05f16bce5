import pytest
from pydantic import ValidationError

from roles.spec import Spec
from tests.support.calc import SPEC


def with_paths(*paths):
    return Spec.model_validate(SPEC | {"modules": [{"path": path, "interface": []} for path in paths]})


def test_paths_are_stripped_and_put_inside_the_package():
    spec = with_paths("`adder/core.py`", "[app.py]", "pkg/", "src/adder/io.py", "adder.py")
    assert [module.path for module in spec.modules] == [
        *("adder/core.py", "adder/app.py", "adder/pkg/__init__.py", "adder/io.py", "adder/__init__.py"),
        "adder/__main__.py",
    ]


@pytest.mark.parametrize("path", ["../x.py", "/etc/x.py", "README.md", "tests/test_a.py", "a b.py", "", "/", ".py"])
def test_other_paths_are_refused(path):
    with pytest.raises(ValidationError, match="modules"):
        with_paths(path)


@pytest.mark.parametrize("package", ["json", "tests", "class", 'a"\nRUN x', "1a", "café"])
def test_a_package_name_must_be_safe_to_import_and_to_put_in_a_dockerfile(package):
    with pytest.raises(ValidationError, match="package"):
        Spec.model_validate(SPEC | {"package": package})


def test_methods_are_not_taken_for_module_level_names():
    interface = ["class Stack:\n    def pop(self) -> int", "def push(self, x)", "async def load(selfish)", "LIMIT: int"]
    spec = Spec.model_validate(SPEC | {"modules": [{"path": "adder/a.py", "interface": interface}]})
    assert spec.homes == {"Stack": "adder.a", "load": "adder.a"}

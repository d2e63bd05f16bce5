import pytest

from pipeline.batch.hidden import failure_of, with_alias
from pipeline.settings import Settings
from roles.spec import Spec
from tests.support import calc

HIDDEN = b"""import pytest
import solution
from solution import *


def test_names_are_found_whether_or_not_the_spec_lists_them():
    assert (add(1, 2), solution.LIMIT, solution.VERSION) == (3, 9, 1)


def test_a_missing_name_is_an_import_error():
    with pytest.raises(ImportError):
        from solution import subtract
"""


async def test_the_alias_holds_even_if_the_architect_chose_its_name(base):
    modules = [{"path": "solution/core.py", "interface": ["def add(a, b)"]}]
    spec = Spec.model_validate(calc.SPEC | {"package": "solution", "modules": modules})
    project = {"solution/__init__.py": b"VERSION = 1", "solution/core.py": f"{calc.CORE}LIMIT = 9\n".encode()}
    project["tests/conftest.py"] = b"raise RuntimeError('The tester has no say here.')"
    assert await failure_of(with_alias(project, spec), {"tests/user/test_it.py": HIDDEN}, Settings()) is None


@pytest.mark.parametrize("is_declared", [True, False])
async def test_a_package_is_installed_only_if_the_hidden_tests_declare_it(base, is_declared):
    tests = {"tests/user/test_it.py": b"import six\n\n\ndef test_it():\n    assert six.PY3\n"}
    tests |= {"tests/user/requirements.txt": b"six\n"} if is_declared else {}
    assert (await failure_of({"solution.py": b""}, tests, Settings()) is None) == is_declared

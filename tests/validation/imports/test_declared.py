import pytest

from validation.imports import declared

PYPROJECT = """
[project]
name = "My_Tool"
dependencies = ["rich>=13", "colorama; os_name == 'nt'"]
[project.optional-dependencies]
test = ["my-tool[fast]"]
fast = ["orjson"]
docs = ["sphinx"]
[dependency-groups]
tests = [{include-group = "Core"}]
core = ["pytest<10"]
dev = ["ruff"]
"""
POETRY = """
[tool.poetry.dependencies]
python = "^3.9"
rich = "^13.1"
attrs = {version = "~0.2.3", extras = ["cov"], python = "<3.11"}
lxml = {version = "*", optional = true}
[tool.poetry.group.dev.dependencies]
pytest = "8.1"
"""
SETUP_CFG = "[options]\ninstall_requires =\n  rich>=13 # why\n  attrs\n[options.extras_require]\ntesting = mock"
SETUP_PY = "import os\nNEEDS = ['rich']\nsetup(install_requires=NEEDS, extras_require={'test': ['mock'], 'x': f()})"


@pytest.mark.parametrize(
    ("files", "runtime", "test"),
    [
        ({"pyproject.toml": PYPROJECT}, ('colorama; os_name == "nt"', "rich>=13"), ("orjson", "pytest<10")),
        (
            {"pyproject.toml": POETRY},
            ('attrs[cov]<0.3,>=0.2.3; python_full_version < "3.11"', "rich<14,>=13.1"),
            ("pytest==8.1",),
        ),
        ({"setup.cfg": SETUP_CFG}, ("attrs", "rich>=13"), ("mock",)),
        ({"setup.py": SETUP_PY}, ("rich",), ("mock",)),
        (
            {
                "requirements.txt": "\ufeffrich==13.0 \\\r\n  --hash=sha256:00\r\n# café\r\n-r requirements.txt\r\n",
                "requirements/dev.txt": "-r ../requirements.txt\n-e .\npytest",
                "requirements-docs.txt": "sphinx",
            },
            ("rich==13.0",),
            ("pytest",),
        ),
    ],
)
def test_each_way_of_declaring_is_read(files, runtime, test):
    found = declared({path: text.encode() for path, text in files.items()})
    assert (found.runtime, found.test, found.problems) == (runtime, test, ())


def test_what_is_not_a_plain_requirement_is_refused_where_it_stands():
    found = declared({"requirements.txt": b"rich\n-e ./x\n--index-url http://127.0.0.1/\n", "pyproject.toml": b"[oops"})
    assert found.runtime == ("rich",)
    places = [(problem.path, problem.line) for problem in found.problems]
    assert places == [("pyproject.toml", 0), ("requirements.txt", 2), ("requirements.txt", 3)]

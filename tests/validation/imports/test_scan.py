import ast
import codecs
import sysconfig
from pathlib import Path

import pytest

from validation.imports.scan import scan, text_of
from validation.imports.survey import survey


def uses(source, python="3.12"):
    return {found.module: found.use for found in scan("a.py", source, python)}


def sorted_modules(files, **options):
    found = survey({path: text.encode() for path, text in files.items()}, "3.12", **options)
    return [{each.module for each in group} for group in (found.local, found.stdlib, found.foreign)]


def test_imports_are_found_at_any_depth_with_their_lines():
    source = "import a.b as c, d\nclass K:\n def f(self):\n  match 1:\n   case 1:\n    from e.f import g, h\n"
    found = [(each.line, each.module, each.names, each.lazy) for each in scan("a.py", source)]
    assert found == [(1, "a.b", (), False), (1, "d", (), False), (6, "e.f", ("g", "h"), True)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("try:\n import a\nexcept ImportError:\n a = None", {"a": "optional"}),
        ("try:\n import a\nexcept Exception:\n pass", {"a": "optional"}),
        ("try:\n import a\nexcept ImportError:\n raise SystemExit('install a')", {"a": "required"}),
        ("try:\n import a\nexcept ImportError:\n print('no a')\n sys.exit(1)", {"a": "required"}),
        ("try:\n import a\n a.run()\nexcept Exception:\n pass", {"a": "required"}),
        ("try:\n import a\nexcept ImportError:\n import b", {"a": "optional", "b": "required"}),
        ("try:\n import tomllib\nexcept ImportError:\n import b", {"tomllib": "optional", "b": "optional"}),
        ("with suppress(ImportError):\n import a", {"a": "optional"}),
        ("if typing.TYPE_CHECKING:\n import a\nelse:\n import b", {"a": "typing", "b": "required"}),
        ("if sys.version_info >= (3, 11):\n import a\nelse:\n import b", {"a": "required", "b": "optional"}),
        ("if sys.version_info[:2] < (3, 13):\n import a", {"a": "required"}),
        ("if sys.platform == 'win32' or os.name == 'nt':\n import a", {"a": "optional"}),
        ("if not sys.platform.startswith('win'):\n import a", {"a": "required"}),
        ("if anything:\n import a\nelse:\n import b", {"a": "required", "b": "required"}),
        ('"""\nimport a\ndef f(): ...\n"""\n# import b', {}),
        ("x = 1; import a\nif x: from b \\\n import c\nfrom \\\n d import e", dict.fromkeys("abd", "required")),
        ("import a\n@one\n@two\ndef f(): ...", {"a": "required"}),
    ],
)
def test_the_conditions_around_an_import_decide_its_use(source, expected):
    assert uses(source) == expected


def test_a_file_that_the_host_cannot_parse_still_gives_its_imports():
    source = "import a\ndef f(:\n    from b import (\n c,\n d)\ntry:\n    import e\nexcept ImportError: ..."
    assert [(each.line, each.module, each.use) for each in scan("a.py", source)] == [
        (1, "a", "required"),
        (3, "b", "required"),
        (7, "e", "optional"),
    ]


@pytest.mark.parametrize(
    "content",
    [codecs.BOM_UTF8 + "# é\r\nimport yaml\r\n".encode(), "# coding: latin-1\nimport yaml  # é\n".encode("latin-1")],
)
def test_files_are_read_as_people_save_them(content):
    assert [(each.line, each.module) for each in scan("a.py", text_of(content))] == [(2, "yaml")]


def test_parsing_only_the_head_of_a_file_misses_nothing():
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[::3]:
        source = text_of(path.read_bytes())
        lines = {node.lineno for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)}
        assert {found.line for found in scan(path.name, source)} == lines, path


def test_local_and_standard_modules_are_told_from_packages():
    files = {
        "main.py": "import yaml, os.path, utils, tool.core\nfrom . import x",
        "utils.py": "",
        "src/tool/core.py": "",
    }
    assert sorted_modules(files) == [{"utils", "tool.core", "."}, {"os.path"}, {"yaml"}]


def test_a_namesake_inside_a_package_or_a_plain_folder_does_not_hide_the_real_package():
    files = {
        "app/__init__.py": "",
        "app/arrow.py": "import arrow, email",
        "app/email.py": "",
        "app/redis.py": "",
        "app/db.py": "import redis",
        "alembic/env.py": "from alembic import context",
    }
    assert sorted_modules(files) == [set(), {"email"}, {"arrow", "redis", "alembic"}]


def test_a_module_reached_through_sys_path_is_not_looked_for_on_the_index():
    files = {"tests/test_a.py": "import helpers, parsing, later", "tests/helpers.py": "", "lib/x/parsing.py": ""}
    assert sorted_modules(files, local=["later"]) == [{"helpers", "parsing", "later"}, set(), set()]


def test_names_taken_from_a_namespace_lengthen_the_path():
    source = "from google.cloud import storage, bigquery\nfrom yaml import safe_load\nfrom langgraph import prebuilt"
    expected = {"google.cloud.storage", "google.cloud.bigquery", "yaml", "langgraph.prebuilt"}
    assert sorted_modules({"a.py": source})[2] == expected

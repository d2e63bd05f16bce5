import pytest

from validation.gate.configuration import pytest_options
from validation.gate.installation import import_roots, site_files


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pytest.ini", "\ufeff[pytest]\r\naddopts = --tb 'a b' --doctest-modules\r\n  -p no:unittest -p mine -x\r\n"),
        ("setup.cfg", "[tool:pytest]\naddopts = --cov 100% --doctest-modules -p mine"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--doctest-modules -n 4 -p mine'"),
        ("pyproject.toml", "[tool.pytest]\naddopts = ['--doctest-modules', '-p', 'mine', '--maxfail=1']"),
    ],
)
def test_options_that_load_tests_are_kept_and_the_rest_dropped(path, text):
    assert pytest_options({path: text.encode()}) == ["--doctest-modules", "-p", "mine"]


@pytest.mark.parametrize("text", [b"[tool", b"\xff", b"tool = 1", b"[tool.pytest]\naddopts = '\"'", b"project = []"])
def test_malformed_settings_read_as_none(text):
    files = {"pyproject.toml": text}
    assert (pytest_options(files), import_roots(files), site_files(files)) == ([], ["."], {})


def test_setup_py_is_read_without_running_it():
    setup = b"""setup(name="my.tool", package_dir={"": "lib"}, entry_points={"console_scripts": ["go = tool:main"]})"""
    files = {"setup.py": setup, "lib/tool/__init__.py": b"__version__ = '1.4'"}
    site = site_files(files)
    assert import_roots(files) == [".", "lib"]
    assert b"Version: 1.4\n" in site["my_tool-0.dist-info/METADATA"]
    assert b"tool:main" in site["bin/go"]

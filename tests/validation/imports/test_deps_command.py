import json

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.deps import deps
from tests.support.index import HANG


@pytest.fixture
def project(tmp_path, index, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "project" / "env").mkdir(parents=True)
    (tmp_path / "project" / "env" / "pyvenv.cfg").touch()
    (tmp_path / "project" / "env" / "installed.py").write_text("import flask")
    return tmp_path / "project"


def run(*arguments):
    app = typer.Typer()
    app.command()(deps)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def answers(*arguments):
    result = run(*arguments, "--json")
    items = json.loads(result.stdout)["imports"]
    return result.exit_code, {item["module"]: item["distribution"] or item["status"] for item in items}


def test_each_import_gets_its_own_answer(project, index, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.5")
    index.add("fresh-thing", age_days=1)
    index.failures |= {"flaky-thing": 503, "slow-thing": HANG}
    source = "import yaml, os, a, absent_thing, fresh_thing, flaky_thing, slow_thing\nfrom google.cloud import storage"
    (project / "main.py").write_text(source)
    (project / "a.py").write_text("import yaml")
    assert answers(project) == (
        1,
        {
            "yaml": "pyyaml",
            "google.cloud.storage": "google-cloud-storage",
            "os": "stdlib",
            "a": "local",
            "absent_thing": "missing",
            "fresh_thing": "suspicious",
            "flaky_thing": "unknown",
            "slow_thing": "unknown",
        },
    )


def test_offline_uses_the_table_and_the_cache_only(project, index):
    index.add("python-widgetry", {"widgetry.py": "x = 1"})
    (project / "main.py").write_text("import yaml, widgetry")
    (project / "requirements.txt").write_text("unlisted-thing")
    assert answers(project, "--offline") == (1, {"yaml": "pyyaml", "widgetry": "unknown"})
    assert index.requests == []
    assert answers(project) == answers(project, "--offline") == (0, {"yaml": "pyyaml", "widgetry": "python-widgetry"})


def test_the_standard_library_is_that_of_any_python_unless_one_is_named(project):
    (project / "main.py").write_text("import asyncore")
    assert answers(project) == (0, {"asyncore": "stdlib"})
    assert answers(project, "--python", "3.12") == (1, {"asyncore": "missing"})
    assert run(project, "--python", "twelve").exit_code == 2


def test_requirements_are_written_but_never_overwritten(project):
    (project / "main.py").write_text("import yaml\ntry:\n import widgetry\nexcept ImportError:\n pass")
    (project / "test_main.py").write_text("import freezegun")
    assert "pyyaml" in run(project, "--write").stdout
    (project / "main.py").write_text("import rich")
    assert run(project, "--write").exit_code == 2
    assert (project / "requirements.txt").read_text() == "pyyaml\n"
    assert (project / "requirements-test.txt").read_text() == "freezegun\npytest\n"

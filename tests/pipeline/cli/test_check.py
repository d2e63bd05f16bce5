import json
from xml.etree.ElementTree import parse

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.check import check
from sandbox.workspace import Workspace

TESTS = """
from calc import add
def test_zero(): assert add(1, 0) == 1
def test_two(): assert add(1, 2) == 3
def test_idle(): add(1, 2)
"""


@pytest.fixture
def trivet_check(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(check)
    return lambda *arguments: CliRunner().invoke(app, [*arguments, "--base-image", base.ref], catch_exceptions=False)


@pytest.fixture
def half_right(tmp_path):
    workspace = Workspace(tmp_path / "my project")
    workspace.restore({"calc.py": b"def add(a, b): return a - b", "test_calc.py": TESTS.encode()})
    return workspace.root


def test_failing_project_is_explained_and_left_as_it_was(trivet_check, half_right):
    before = {path: path.read_bytes() for path in half_right.rglob("*")}
    result = trivet_check("my project", "--junit", "results.xml")
    assert result.exit_code == 1
    assert result.stdout.startswith("FAIL  1 of 2 tests (50%)")
    assert "test_two (failed): AssertionError: assert -1 == 3" in result.stdout
    assert "test_idle: It asserts nothing" in result.stdout
    assert parse("results.xml").getroot()[0].get("failures") == "1"
    assert {path: path.read_bytes() for path in half_right.rglob("*")} == before


def test_json_is_one_object_and_the_threshold_decides(trivet_check, half_right):
    result = trivet_check("my project", "--json", "--pass-threshold", "50")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["verdict"], answer["score"]) == (0, "pass", 50)


@pytest.mark.parametrize("arguments", [["missing"], [".", "--pass-threshold", "101"], [".", "--junit", "no/such.xml"]])
def test_bad_input_ends_with_status_2(trivet_check, arguments):
    result = trivet_check(*arguments, "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (2, "error")


def test_missing_engine_ends_with_status_3(trivet_check, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    result = trivet_check(".", "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (3, "error")


def test_a_project_cannot_set_its_own_threshold(trivet_check, half_right, monkeypatch):
    (half_right / ".env").write_text("TRIVET_PASS_THRESHOLD=0")
    monkeypatch.chdir(half_right)
    assert trivet_check(".").exit_code == 1

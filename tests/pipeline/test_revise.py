"""`trivet revise`, on scripted replies."""

import json
import subprocess
from pathlib import Path

import pytest

from pipeline.errors import BadInput
from pipeline.flow import carry_out
from pipeline.records import find
from pipeline.resuming import resume
from pipeline.revision.applying import undo
from pipeline.revision.original import read_project
from pipeline.runs import Job, Run
from pipeline.settings import Settings
from tests.support import calc
from tests.support.llm import calls, writes

REQUEST = "Add `shout`, and let `greet` end with a full stop."
WORDS = "# café\ndef greet(name):\n    return 'hi ' + name\n\n\ndef count(text):\n    return len(text.split())\n"
WORDS = WORDS.replace("\n", "\r\n").encode()
OLD_TESTS = """from words import _v, count, greet


def test_greet():
    assert greet("al") == "hi al"


def test_count():
    assert count("a  b") == 2


def test_never_worked():
    assert count("a-b") == 2
"""
PROJECT = {
    "src/words/__init__.py": WORDS,
    "src/words/legacy.py": b"# -*- coding: latin-1 -*-\nNAME = unicode('\xe9')\n",
    "tests/test_words.py": OLD_TESTS.encode(),
    "pyproject.toml": b'[project]\nname = "words"\nversion = "1"\n'
    b'[tool.setuptools_scm]\nwrite_to = "src/words/_v.py"\n',
    ".gitignore": b"private/\n_v.py\n*.log\nAGENTS.override.md\n",
    "AGENTS.override.md": b"The staging password is swordfish.\n",
    "app.log": b"mine\n",
    "src/words/_v.py": b"version = '1+swordfish'\n",
    "private/diary.py": b"IGNORED = 'swordfish'\n",
    ".env": b"PASSWORD=swordfish\n",
}
PATH = "src/words/__init__.py"
CHANGE = {
    "package": "words",
    "kind": "library",
    "summary": "Adds shout.",
    "behaviours": ["shout gives capitals."],
    "modules": [{"path": PATH, "interface": ["def shout(text: str) -> str"]}],
    "test_file": "tests/test_shout.py",
    "retired": [],
}
NEW_TESTS = {"tests/test_shout.py": "import words\n\n\ndef test_r1_shout():\n    assert words.shout('a') == 'A'\n"}
SHOUT = ("def count", "def shout(text):\n    return text.upper()\n\n\ndef count")
FULL_STOP = ("'hi ' + name", "'hi ' + name + '.'")


def edits(*pairs, path=PATH):
    return calls(
        ("edit_file", {"path": path, "edits": [{"old": old, "new": new} for old, new in pairs]}), ("finish", {})
    )


def lay(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    return lay(tmp_path / "my project", PROJECT)


@pytest.fixture
def revise(server, base):
    async def revise(folder, change=(), iterations=1, **script):
        usual = {"architect": [calls(("finish", CHANGE | dict(change)))], "engineer": [edits(SHOUT)]}
        server.script(**usual | {"tester": [writes(NEW_TESTS)]} | script)
        settings = Settings(model="openai/mock", api_base=server.url, max_iterations=iterations)
        job = Job(REQUEST, settings, folder=folder, original=read_project(folder, settings))
        return await carry_out(job, Run(settings.budget()))

    return revise


def test_a_change_is_shown_applied_and_undone(project, server, base, trivet):
    retired = [{"test": "tests/test_words.py::test_greet", "reason": "It now ends with a full stop."}]
    rewrite = edits(('"hi al"', '"hi al."'), path="tests/test_words.py").calls[0]
    server.script(
        architect=[calls(("search_files", {"text": "sword"})), calls(("finish", CHANGE | {"retired": retired}))],
        engineer=[
            calls(("shell", {"command": "grep -r sword . ; ls -a | tee app.log; rm src/words/legacy.py"})),
            edits(SHOUT, FULL_STOP),
        ],
        tester=[calls(rewrite, *writes(NEW_TESTS).calls)],
    )
    (project / "src/words/legacy.py").chmod(0o700)
    done = trivet("revise", project, REQUEST, "--model", "openai/mock", "--api-base", server.url)
    assert done.returncode == 0, done.stdout
    assert "+def shout(text):" in done.stdout
    assert "--- a/src/words/legacy.py\n+++ /dev/null" in done.stdout
    assert "test_greet: It now ends with a full stop." in done.stdout
    assert "test_never_worked: failed before the change" in done.stdout
    assert not any(word in json.dumps(server.requests) for word in ("swordfish", "diary"))

    after = contents(project)
    assert {path for path in after if after[path] != PROJECT.get(path)} == {PATH, "tests/test_words.py", *NEW_TESTS}
    assert after[PATH].count(b"\n") == after[PATH].count(b"\r\n")

    (project / PATH).write_bytes(after[PATH] + b"# mine\r\n")
    with pytest.raises(BadInput, match="Nothing was undone"):
        undo(project)
    (project / PATH).write_bytes(after[PATH])
    assert contents(project) == after
    assert trivet("revise", project, "--undo").returncode == 0
    assert contents(project) == PROJECT
    assert (project / "src/words/legacy.py").stat().st_mode & 0o777 == 0o700
    with pytest.raises(BadInput, match="no revision"):
        undo(project)


async def test_one_broken_old_test_keeps_the_change_out_until_it_is_mended(project, revise, server):
    many = "import pytest, words\n\n\n@pytest.mark.parametrize('n', range(1, 30))\n"
    many += "def test_r1_shout(n):\n    assert words.shout('a' * n) == 'A' * n\n"
    cheat = edits(("== 2\n\n\ndef test_never", "== 3\n\n\ndef test_never"), path="tests/test_words.py")
    engineer = [cheat, edits(SHOUT, ("split()", "split(' ')")), edits(("split(' ')", "split()"))]
    report = await revise(project, engineer=engineer, tester=[writes({"tests/test_shout.py": many})])
    assert report.score > 90
    assert report.reasons == ("tests/test_words.py::test_count must pass (failed).",)
    assert contents(project) == PROJECT

    report = await carry_out(*resume(find(report.run_id), {}))
    assert (report.verdict, report.retired) == ("pass", ())
    assert "test_never_worked" not in server.seen_by("engineer").rpartition("does not pass yet")[2]
    assert b"shout" in contents(project)[PATH]


async def test_an_old_test_is_rewritten_only_after_a_ruling_which_the_report_shows(project, revise):
    dispute = calls(("dispute", {"subject": "test_greet", "claim": "The request adds a full stop."}), ("finish", {}))
    tester = [writes(NEW_TESTS), edits(('"hi al"', '"hi al."'), path="tests/test_words.py")]
    script = {"engineer": [edits(SHOUT, FULL_STOP), dispute], "tester": tester, "arbiter": [calc.ruling(True)]}
    report = await revise(project, iterations=2, **script)
    assert (report.verdict, [each.id for each in report.retired]) == ("pass", ["tests/test_words.py::test_greet"])


async def test_an_edit_made_meanwhile_is_never_overwritten(project, revise):
    def while_the_user_edits(_):
        (project / PATH).write_bytes(WORDS + b"# mine\r\n")
        return edits(SHOUT)

    report = await revise(project, engineer=[while_the_user_edits])
    assert (report.verdict, contents(project)) == ("error", PROJECT | {PATH: WORDS + b"# mine\r\n"})
    assert f"not applied: {PATH} changed meanwhile" in report.reasons[0]
    assert b"shout" in find(report.run_id).project()[PATH]


async def test_tests_that_would_pass_without_the_change_prove_nothing(project, revise):
    idle = "import words\n\n\ndef test_r1_shout():\n    assert words.count('a') == 1\n"
    report = await revise(project, tester=[writes({"tests/test_shout.py": idle})])
    assert report.reasons == ("Every new test also passes without the change, so none shows that it was made.",)


async def test_the_engineer_cannot_get_rid_of_tests_through_the_settings(project, revise):
    settings = ('version = "1"\n', 'version = "1"\n[tool.pytest.ini_options]\npython_files = "test_shout.py"\n')
    report = await revise(
        project, engineer=[calls(edits(settings, path="pyproject.toml").calls[0], *edits(SHOUT).calls)]
    )
    assert (report.verdict, contents(project)) == ("fail", PROJECT)
    assert any("pytest settings were changed" in reason for reason in report.reasons)


async def test_a_doctest_holds_until_a_ruling_frees_it_and_new_code_declares_its_packages(tmp_path, revise, server):
    source = "def count(text):\n    '''\n    >>> count('a')\n    1\n    '''\n    return len(text.split())\n"
    folder = lay(tmp_path / "flat", {"words.py": source.encode(), "requirements.txt": b""})
    change = {"modules": [{"path": "words.py", "interface": []}]}
    engineer = [
        edits(
            SHOUT,
            ("split())", "split()) + 1"),
            ("    1\n", "    2\n"),
            ("    '''\n    return", "    '''\n    import packaging\n    return"),
            path="words.py",
        ),
        edits(("    import packaging\n", ""), path="words.py"),
    ]
    report = await revise(folder, change, engineer=engineer)
    assert "packaging is not among the project's dependencies" in server.seen_by("engineer")
    assert report.reasons == ("words.py: put this doctest back, or dispute words.py: >>> count('a') 1",)

    dispute = calls(("dispute", {"subject": "words.py", "claim": "The request counts one more."}))
    server.script(arbiter=[calc.ruling(True)], engineer=[dispute, writes({})])
    report = await carry_out(*resume(find(report.run_id), {}))
    assert (report.verdict, [each.id for each in report.retired]) == ("pass", ["words.py"])


async def test_a_generated_project_gets_new_pins_and_its_container_is_tried(develop, revise, server):
    folder = Path((await develop()).output_dir)
    before = contents(folder)
    change = {
        "package": "adder",
        "kind": "cli",
        "test_file": "tests/test_adder.py",
        "modules": [{"path": "adder/core.py", "interface": ["def label(a: int) -> str"]}],
        "examples": [{"input": "4", "output": "8"}],
    }
    label = ("def add", "import six\n\n\ndef label(a):\n    return six.text_type(a)\n\n\ndef add")
    test = ("import add, double", "import add, double, label\n\n\ndef test_r3_label():\n    assert label(1) == '1'")
    declare = edits(("dependencies = []", 'dependencies = ["six"]'), path="pyproject.toml")
    engineer, tester = [edits(label, path="adder/core.py"), declare], [edits(test, path="tests/test_adder.py")]
    report = await revise(folder, change, engineer=engineer, tester=tester)
    assert "six is not among the project's dependencies" in server.seen_by("engineer")
    assert (report.verdict, report.tests.counted) == ("pass", 7)
    assert [(each.id, each.passed) for each in (*report.requirements, *report.examples)] == [("R3", 1), ("E1", True)]
    after = contents(folder)
    assert b"six==" in after["requirements.txt"]
    assert b"--require-hashes" in after["Dockerfile"]
    assert all(after[path] == before[path] for path in ("README.md", "REPORT.md", "adder/__main__.py"))


def test_all_that_git_ignores_and_the_rules_forbid_stays_out(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    lay(tmp_path, {".gitconfig": b"[core]\nexcludesFile = ~/ignored\n", "ignored": b"*.global\n"})
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    rules = {
        ".gitignore": b"*.log\r\n!keep.log\r\n",
        ".git/info/exclude": b"local.py\n",
        "app/a/.gitignore": b"\xef\xbb\xbf/b\n",
    }
    names = ["app.py", "keep.log", "x.log", "x.global", "local.py", "a/b/c.py", "data/big.csv", "id_rsa"]
    lay(tmp_path / "repo", rules | {f"app/{name}": b"" for name in names})
    (tmp_path / "repo/app/link.py").symlink_to("a/b/c.py")
    files = read_project(tmp_path / "repo/app", Settings(deny=("read(data/*)",)))
    assert sorted(files) == ["a/.gitignore", "app.py", "keep.log"]


@pytest.mark.parametrize(
    "arguments", [[".", "A change."], ["missing", "A change."], ["."], [".", "A change.", "--undo"]]
)
def test_a_request_that_cannot_be_met_is_refused_at_once(trivet, arguments):
    done = trivet("revise", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)

"""The command, in a process of its own."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support import calc
from tests.support.llm import Refuse, Say, calls

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.fixture
def flags(server, base):
    Path("my problem.txt").write_text(calc.DESCRIPTION)
    return ["--description-file", "my problem.txt", "--api-base", server.url, "--model", "openai/mock"]


@pytest.mark.parametrize(
    ("model", "key", "path"),
    [
        ("openai/gpt-6.2-sol", "OPENAI_API_KEY", "/chat/completions"),
        ("openai/responses/gpt-6.2-sol", "OPENAI_API_KEY", "/responses"),
        ("anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY", "/v1/messages"),
    ],
)
def test_a_run_with_a_repair_passes_over_each_protocol(trivet, server, flags, model, key, path):
    Path(".env").write_text(f"{key}=sk-kept-secret\n")
    repaired = [calc.code(calc.WRONG_CORE), calc.edit("a * 3", "a * 2")]
    server.script(architect=[calc.spec()], engineer=repaired, tester=[calc.suite()])
    done = trivet(*flags, "--model", model, "--output-dir", "new/out", "--json")
    assert done.returncode == 0, done.stderr
    assert (done.json["verdict"], done.json["score"], done.json["iterations"]) == ("pass", 100, 2)
    assert done.json["output_dir"] == str(Path("new/out").resolve())
    assert done.json["usage"]["cost"] > 0
    assert server.paths == {path}
    assert "sk-kept-secret" in str(server.headers[0])
    assert "iteration 1: 3 of 6 tests pass" in done.stderr
    assert "\x1b" not in done.stderr
    assert done.stderr.count("TAVILY_API_KEY") == 1
    written = [path for root in ("new", os.environ["TRIVET_DATA_DIR"]) for path in Path(root).rglob("*")]
    assert not [path for path in written if path.is_file() and b"sk-kept" in path.read_bytes()]


def test_a_failed_run_says_what_fails_and_can_be_replayed(trivet, server, flags):
    server.script(architect=[calc.spec()], engineer=[calc.code(calc.WRONG_CORE)], tester=[calc.suite()])
    done = trivet("run", *flags, "--description-file", "-", "--max-iterations", 1, stdin=calc.DESCRIPTION)
    assert done.returncode == 1
    assert "FAIL  3 of 6 tests (50%)" in done.stdout
    assert "test_r2_double[101-202]: failed." in done.stdout
    assert "docker build " in done.stdout

    (run,) = Path(os.environ["TRIVET_DATA_DIR"], "runs").iterdir()
    again = trivet("replay", run.name, "--json")
    assert (again.returncode, again.json["score"], again.json["iterations"], again.json["replay"]) == (1, 50, 1, True)
    assert Path("adder-2/adder/core.py").read_text() == calc.WRONG_CORE
    assert len(server.requests["engineer"]) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--description-file"),
        (["--description-file", "-"], "empty"),
        (["--description-file", "absent.txt"], "absent.txt"),
        (["--description-file", "d.txt", "--pass-threshold", "101"], "--pass-threshold"),
        (["--description-file", "d.txt", "--search", "perhaps"], "--search"),
        (["--description-file", "d.txt", "--output-dir", "."], "not empty"),
        (["--description-file", "d.txt", "--output-dir", "d.txt/out"], "Cannot create"),
        (["--description-file", "d.txt", "--tests", ".git"], "no test_*.py"),
        (["replay", "no-such-run"], "no run or log"),
    ],
)
def test_bad_input_is_one_line_and_status_2_and_touches_nothing(trivet, arguments, cause):
    Path(".git").mkdir()
    Path("d.txt").write_text("A thing.")
    done = trivet(*arguments, "--json", **NO_ENGINE)
    assert (done.returncode, done.json["verdict"], done.json["output_dir"]) == (2, "error", None)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert sorted(os.listdir()) == [".git", "d.txt"]  # noqa: PTH208


def test_a_dead_engine_is_named_before_any_model_call(trivet, server, flags):
    done = trivet(*flags, **NO_ENGINE)
    assert done.returncode == 3
    assert "/nonexistent/docker.sock" in done.stderr
    assert not server.requests


def test_a_spent_quota_is_status_3_and_keeps_the_work(trivet, server, flags):
    server.script(architect=[calc.spec()], engineer=[Refuse(429, "insufficient_quota")])
    done = trivet(*flags, "--json")
    assert (done.returncode, done.json["verdict"]) == (3, "error")
    assert '"specified"' in Path(os.environ["TRIVET_DATA_DIR"], "runs", done.json["run_id"], "events.jsonl").read_text()


def test_doctor_names_each_fix(trivet):
    done = trivet("doctor", "--model", "anthropic/claude-sonnet-5-5", **NO_ENGINE)
    assert done.returncode == 3
    fixes = [line for line in done.stdout.splitlines() if line.startswith("FIX")]
    assert [fix.split()[1] for fix in fixes] == ["Docker", "Model"]
    assert "ANTHROPIC_API_KEY" in fixes[1]


def test_doctor_is_content_when_all_is_there(trivet, base):
    done = trivet("doctor", ANTHROPIC_API_KEY="sk-x")
    assert done.returncode == 0
    assert "claude-sonnet" in done.stdout


def test_help_loads_no_heavy_library(trivet):
    done = trivet("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "--description-file" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {"litellm", "docker", "pydantic"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_no_container_and_no_output(server, flags, engine, number, status):
    busy = threading.Event()

    def wait(_):
        busy.set()
        return Say(delay=60)

    server.script(
        architect=[calc.spec()], engineer=[calls(("shell", {"command": "hostname || cat /etc/hostname"})), wait]
    )
    process = subprocess.Popen([sys.executable, "-m", "pipeline", *flags], stderr=subprocess.PIPE, text=True)
    assert busy.wait(120)
    container = server.requests["engineer"][-1]["messages"][-1]["content"].split("\nExit")[0].split()[-1]

    def exists():
        return subprocess.run(["docker", "inspect", container], capture_output=True).returncode == 0

    assert exists()
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    deadline = time.monotonic() + 30
    while exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not exists()
    assert [path.name for path in Path().iterdir()] == ["my problem.txt"]


def test_other_scripts_survive_a_locale_that_lacks_them(trivet, server, flags):
    Path("my problem.txt").write_bytes("\ufeff加法: adds numbers\r\n".encode())
    refusing = calc.code(calc.CORE.replace("return a * 2", "raise ValueError('不行')"))
    server.script(architect=[calc.spec(summary="加法器")], engineer=[refusing], tester=[calc.suite()])
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    done = trivet(*flags, "--max-iterations", 1, **legacy)
    assert (done.returncode, "ValueError: ??" in done.stdout) == (1, True)
    assert server.requests["architect"][0]["messages"][1]["content"] == "加法: adds numbers"
    assert "加法器" in Path("adder/README.md").read_text(encoding="utf-8")

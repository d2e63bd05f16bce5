import json
import os
import re
import subprocess
import sys

import pytest

from pipeline.flow import carry_out
from pipeline.runs import Job, Run
from pipeline.settings import Settings
from tests.support import calc
from tests.support.llm import ModelServer


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    """No key, setting or run of the developer's own, and an empty working folder."""
    kept = {
        name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))
    }
    kept = {name: value for name, value in kept.items() if not re.match("TELEGRAM_|TRIVET_(?!CACHE_DIR)", name)}
    saved = dict(os.environ)
    os.environ.clear()
    os.environ.update(kept, TRIVET_DATA_DIR=str(tmp_path / "data"), XDG_CONFIG_HOME=str(tmp_path / "config"))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield
    os.environ.clear()
    os.environ.update(saved)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def develop(server, base):
    """Runs the whole flow on scripted replies. A role without a script gets the calculator right."""

    async def develop(*, description=calc.DESCRIPTION, user_tests=None, settings=None, using=server, **script):
        using.script(**{"architect": [calc.spec()], "engineer": [calc.code()], "tester": [calc.suite()]} | script)
        chosen = Settings(**{"model": "openai/mock", "api_base": using.url} | (settings or {}))
        return await carry_out(Job(description, chosen, user_tests or {}), Run(chosen.budget()))

    return develop


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def trivet():
    """The command, as a user runs it."""

    def trivet(*arguments, stdin="", **environment):
        command = [sys.executable, "-m", "pipeline", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | environment)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return Finished(command, done.returncode, done.stdout, done.stderr)

    return trivet

import os

import pytest

from tests.support.index import MockIndex
from tests.support.tavily import MockTavily


@pytest.fixture
def unconfigured(monkeypatch, tmp_path):
    """No settings for pip or uv, and an empty cache."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "TAVILY_", "TRIVET_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("TRIVET_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def index(unconfigured, monkeypatch):
    """The only index. Its pytest is an empty stand-in, which makes images quick to build."""
    with MockIndex() as index:
        index.add("pytest")
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


@pytest.fixture
def tavily():
    with MockTavily() as tavily:
        yield tavily

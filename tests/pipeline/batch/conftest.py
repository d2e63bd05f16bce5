import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.batch import batch as command


@pytest.fixture
def lay():
    """Writes files below the working folder. A list is written as JSON lines."""

    def lay(files):
        for path, content in files.items():
            text = "".join(json.dumps(line) + "\n" for line in content) if isinstance(content, list) else content
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(text.encode() if isinstance(text, str) else text)

    return lay


@pytest.fixture
def batch(server):
    """`trivet batch jobs.jsonl` on the loopback server. In this process, which has loaded litellm already."""
    app = typer.Typer()
    app.command()(command)

    def batch(*options, models=("openai/mock",)):
        named = [f"--model={name}" for name in models]
        return CliRunner().invoke(
            app, ["jobs.jsonl", *named, "--api-base", server.url, *options], catch_exceptions=False
        )

    return batch

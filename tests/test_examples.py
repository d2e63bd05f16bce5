import subprocess
import sys
from pathlib import Path

from tests.support.llm import ModelServer, calls

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_custom_role_runs(tmp_path):
    (tmp_path / "a.py").write_text("one\ntwo\n")

    def conclude(body):
        return calls(("finish", {"path": "a.py", "lines": int(body["messages"][-1]["content"])}))

    with ModelServer() as server:
        server.script(other=[calls(("count_lines", {"path": "a.py"})), conclude])
        command = [sys.executable, EXAMPLES / "custom_role.py", "openai/mock", tmp_path, server.url]
        assert subprocess.check_output(command, text=True) == "a.py has 2 lines.\n"

"""Times `trivet --help` beside `import litellm`: python benchmarks/startup.py"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "trivet --help": [str(Path(sys.executable).with_name("trivet")), "--help"],
    "import litellm": [sys.executable, "-c", "import litellm"],
}
REPEATS = 9


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"LITELLM_OFFLINE_MODE": "True"})
    return time.perf_counter() - began


if __name__ == "__main__":
    rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(REPEATS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"trivet --help {ours:.2f} s, import litellm {theirs:.2f} s, ratio {ours / theirs:.2f}")

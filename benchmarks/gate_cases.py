"""Put each project of a TOML file to `trivet check`, and compare the verdict with the expected one.

python benchmarks/gate_cases.py tests/validation/gate/cases.toml [NAME ...]
"""

import json
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from sandbox.workspace import Workspace


def check(folder):
    """The answer of `trivet check --json`, and the seconds that it took."""
    began = time.monotonic()
    command = [Path(sys.executable).with_name("trivet"), "check", folder, "--json"]
    answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    return answer, time.monotonic() - began


def main(path, *names):
    cases = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    cases = {name: cases[name] for name in names or cases}
    right = 0
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            Workspace(Path(folder)).restore({path: text.encode() for path, text in case["files"].items()})
            answer, seconds = check(folder)
        right += answer["verdict"] == case["expect"]
        mark = "ok" if answer["verdict"] == case["expect"] else "WRONG"
        print(f"{mark:6}{name:32}{answer['verdict']:6}{seconds:5.1f} s  {next(iter(answer['reasons']), '')}")
    print(f"{right} of {len(cases)} verdicts are right.")
    return right != len(cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)

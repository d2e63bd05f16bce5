"""Print what decides which wheels an image can use."""

import importlib.util
import json
import os
import platform
import re
import subprocess
from pathlib import Path


def libc() -> "tuple[str, str]":
    for loader in Path("/lib").glob("ld-musl-*"):
        if "musl" in Path("/proc/self/maps").read_text():
            banner = subprocess.run([loader], capture_output=True, text=True).stderr
            return "musl", re.findall(r"Version (\d+\.\d+)", banner)[0]
    return "glibc", str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]


if __name__ == "__main__":
    if not importlib.util.find_spec("pip"):
        raise SystemExit("its Python has no pip")
    name, version = libc()
    facts = {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "python_version": platform.python_version(),
        "machine": platform.machine(),
        "libc": name,
        "libc_version": version,
    }
    print(json.dumps(facts))

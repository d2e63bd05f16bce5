"""Install the wheels in a folder, remove the folder, and compile what was installed on every core."""

import compileall
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    wheels = sorted(Path(sys.argv[1]).iterdir())
    options = ["--no-index", "--no-deps", "--no-compile", "--no-cache-dir", "--disable-pip-version-check", "--quiet"]
    status = subprocess.call([sys.executable, "-m", "pip", "install", *options, *wheels])
    if status:
        sys.exit(status)
    shutil.rmtree(sys.argv[1])
    for folder in {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}:
        compileall.compile_dir(folder, quiet=2, workers=0, rx=re.compile("/tests/"))

"""Finish a homemade base: put pip where this interpreter looks for packages, and compile all that has no bytecode."""

import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PIP = "#!/usr/local/bin/python\nimport runpy\nrunpy.run_module('pip', run_name='__main__')\n"

if __name__ == "__main__":
    packages = sysconfig.get_path("purelib")
    shutil.copytree(sys.argv[1], packages, dirs_exist_ok=True)
    shutil.rmtree(sys.argv[1])
    for name in ("pip", "pip3"):
        script = Path("/usr/local/bin", name)
        script.write_text(PIP)
        script.chmod(0o755)
    if shutil.which("ldconfig"):
        subprocess.call(["ldconfig"])  # ctypes.util.find_library reads its cache.
    for folder in (sysconfig.get_path("stdlib"), packages):
        compileall.compile_dir(folder, quiet=2, workers=0)
    os.execlp("python", "python", "-m", "pip", "--version")

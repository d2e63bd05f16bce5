"""Wheels for packages that publish only source. Building one runs its code, so it happens in a container."""

import re
from collections.abc import Sequence
from pathlib import Path

from sandbox.container import Container, Limits
from sandbox.engine import Engine
from sandbox.errors import BuildFailed
from sandbox.images import Image
from sandbox.workspace import Workspace, WorkspaceError

_SCRIPT = """
set -e
source=$1; shift
export PATH="$HOME/.local/bin:$PATH"
[ $# = 0 ] || python -m pip install --quiet --user --ignore-installed --no-compile --no-deps "$@"
python -m pip wheel --no-deps --use-pep517 --no-build-isolation --wheel-dir built "$source"
"""
_ENVIRONMENT = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "SOURCE_DATE_EPOCH": "315532800",  # The same source then gives the same hash.
}
_TIME = 600


async def build_wheel(engine: Engine, base: Image, sdist: Path, build_wheels: Sequence[Path], into: Path) -> Path:
    """Build `sdist` with `build_wheels` installed, and put the wheel in the folder `into`."""
    inputs = [sdist, *build_wheels]
    async with Container.start(engine, base, Limits(disk=2**30)) as box:
        try:
            await box.write({path.name: path.read_bytes() for path in inputs})
            argv = ["sh", "-c", _SCRIPT, "build", *(f"./{path.name}" for path in inputs)]
            result = await box.exec(argv, env=_ENVIRONMENT, timeout=_TIME)
            built = await box.read("/work/built")
        except WorkspaceError as error:
            raise BuildFailed(f"{sdist.name} did not build: {error}") from error
    names = [name for name in built if re.fullmatch(r"\w[\w.+!-]*\.whl", name)]
    if result.status or len(names) != 1:
        how = f"within {_TIME} s" if result.timed_out else "into a wheel"
        raise BuildFailed(f"{sdist.name} did not build {how}.", result.stdout + result.stderr)
    Workspace(into).write(names[0], built[names[0]])
    return into / names[0]

"""Choosing versions, with uv. It builds nothing, reads no settings of its own and sees only plain requirements."""

import asyncio
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from validation.imports.config import redact
from validation.imports.index import Index
from validation.imports.problems import Rejected
from validation.imports.requirements import plain
from validation.imports.target import Target

MAX_EXPLANATION = 700


@dataclass(frozen=True)
class Pin:
    version: str
    hashes: frozenset[str]


Pins = dict[str, Pin]


class Unsolvable(Rejected):
    def __init__(self, output: str) -> None:
        words = " ".join(output.split())
        self.without_wheels: list[str] = re.findall(r"Wheels are required for `([\w.-]+)`", words)
        explanation = re.sub(r"^.*?(cause:|╰─▶) | hint: .*$", "", words)
        explanation = re.sub(r"one of: (\S+)(?: \S*[<>=]\S*)* (\S*[<>=]\S*)", r"\1 ... \2", explanation)
        if absent := re.search(r"([\w.-]+) was not found in the package registry", words):
            super().__init__("missing", f"There is no package named {absent[1]} on the index.")
            return
        if len(explanation) > MAX_EXPLANATION:
            half = MAX_EXPLANATION // 2
            explanation = f"{explanation[:half]} [...] {explanation[-half:]}"
        super().__init__("conflict", f"No versions fit. {explanation} Loosen or drop a version limit.")


async def solve(
    index: Index,
    target: Target,
    requirements: Iterable[str],
    *,
    prefer: Mapping[str, str],
    limits: Iterable[str] = (),
    built: Collection[Path] = (),
) -> Pins:
    """A version of everything that `requirements` need. `built` are wheels to use beside those of the index."""
    lines = [str(plain(line)) for line in requirements]
    if not lines:
        return {}
    with tempfile.TemporaryDirectory(prefix="trivet-") as name:
        folder = Path(name)
        # uv keeps to the versions that are already in its output file, where they fit.
        inputs = {"in.txt": lines, "limits.txt": limits, "out.txt": [f"{n}=={v}" for n, v in prefer.items()]}
        for file, content in inputs.items():
            (folder / file).write_text("".join(f"{plain(line)}\n" for line in content), encoding="utf-8")
        for wheel in built:
            shutil.copy(wheel, folder)
        arguments = [
            *("pip", "compile", "in.txt", "--constraints", "limits.txt", "--output-file", "out.txt"),
            *("--python", sys.executable, "--python-version", target.python_version, "--no-python-downloads"),
            *("--python-platform", target.uv_platform, "--no-build", "--no-config", "--no-sources"),
            *("--generate-hashes", "--no-header", "--no-annotate", "--color", "never"),
            *("--cache-dir", str(index.cache / "uv"), *(["--find-links", "."] if built else [])),
        ]
        await _uv(index, arguments, folder)
        return _pins((folder / "out.txt").read_text(encoding="utf-8"))


async def _uv(index: Index, arguments: list[str], folder: Path) -> None:
    process = await asyncio.create_subprocess_exec(
        find_uv_bin(),
        *arguments,
        cwd=folder,
        env=index.config.uv_environment(),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, stderr = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        output = redact(stderr.decode(errors="replace"))
        # uv takes an index that refuses it for one that has nothing.
        if refusal := re.search(r"40[13] (Unauthorized|Forbidden)", output):
            raise index.unavailable(f"it answered {refusal[0]}")
        if "No solution found" in output:
            raise Unsolvable(output)
        last_cause = re.split(r"cause:|error:", output.partition("\nhint:")[0])[-1]
        raise index.unavailable(" ".join(last_cause.split()))


def _pins(text: str) -> Pins:
    lines = text.replace("\\\n", " ").splitlines()
    matches = filter(None, (re.match(r"([\w.-]+)==(\S+)(.*)", line) for line in lines))
    return {match[1]: Pin(match[2], frozenset(re.findall(r"sha256:(\w+)", match[3]))) for match in matches}

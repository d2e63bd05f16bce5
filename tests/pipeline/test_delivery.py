from pathlib import Path

import pytest

from pipeline.delivery import deliver
from sandbox.workspace import Workspace

FILES = {"main.py": b"new", "pkg/a.py": b"a"}


@pytest.mark.parametrize("asked", ["a b/c", "."])
def test_a_new_or_empty_folder_gets_the_files_and_nothing_else(asked):
    target = deliver(FILES, Path(asked), Path("name").resolve())
    assert Workspace(Path(asked)).snapshot() == FILES
    assert sorted(path.name for path in target.iterdir()) == ["main.py", "pkg"]


@pytest.mark.parametrize("asked", [Path("name"), None])
def test_a_folder_that_was_filled_meanwhile_is_left_alone(asked):
    Workspace(Path("name")).write("main.py", b"mine")
    assert deliver(FILES, asked, Path("name").resolve()) == Path("name-2").resolve()
    assert Workspace(Path("name")).snapshot() == {"main.py": b"mine"}


@pytest.mark.parametrize("asked", ["out", "."])
def test_a_failure_midway_leaves_nothing(asked):
    with pytest.raises(OSError, match="too long"):
        deliver({**FILES, "x" * 300: b""}, Path(asked), Path("name").resolve())
    assert not any(Path().iterdir())

import io
from zipfile import ZipFile

import pytest

from pipeline.archive import zipped
from sandbox.workspace import WorkspaceError


def test_entries_lie_in_one_folder_and_anyone_may_read_them():
    archive = ZipFile(io.BytesIO(zipped({"café/menü.py": b"x = 1\r\n", ".gitignore": b""}, "my app")))
    assert {name: archive.read(name) for name in archive.namelist()} == {
        "my app/café/menü.py": b"x = 1\r\n",
        "my app/.gitignore": b"",
    }
    assert {entry.external_attr >> 16 & 0o777 for entry in archive.infolist()} == {0o644}


@pytest.mark.parametrize(("path", "name"), [("../a.py", "app"), ("a.py", ".."), ("a.py", "")])
def test_no_entry_can_lie_outside_the_folder(path, name):
    with pytest.raises(WorkspaceError):
        zipped({path: b""}, name)

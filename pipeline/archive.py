"""A project as a zip, for channels that cannot deliver a folder."""

import io
import stat
import time
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from sandbox.archive import require_plain
from sandbox.workspace import Files


def zipped(files: Files, name: str) -> bytes:
    """The entries lie in the folder `name`, so that unpacking them scatters nothing."""
    entries = {f"{name}/{path}": content for path, content in files.items()}
    require_plain(entries)
    buffer, now = io.BytesIO(), time.localtime()[:6]
    with ZipFile(buffer, "w") as archive:
        for path, content in sorted(entries.items()):
            entry = ZipInfo(path, now)
            entry.external_attr = (stat.S_IFREG | 0o644) << 16  # the default, 600, is unreadable to an image's user
            archive.writestr(entry, content, ZIP_DEFLATED)
    return buffer.getvalue()

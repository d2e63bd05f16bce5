"""Where everything goes that can be made or fetched again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("TRIVET_CACHE_DIR") or user_cache_path("trivet")).absolute()

"""Where compiled code is kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """Return a folder under ``$CROSSLEVEL_CACHE`` or the user's cache folder, creating it if need be."""
    folder = Path(os.environ.get("CROSSLEVEL_CACHE") or user_cache_path("crosslevel")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder

"""Where downloads, trained models and checkpoints are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Downloads and trained models. Anything here may be deleted."""
    chosen = os.environ.get("CPM_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("cpm-core")

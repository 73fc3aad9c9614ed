"""Where downloads, trained models and checkpoints are kept, and the keys that name them."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import platformdirs


def cache_dir() -> Path:
    """Downloads and trained models. Anything here may be deleted."""
    chosen = os.environ.get("CPM_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("cpm-core")


def digest(value: Any) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

"""Where the built site is, and the screens that it is tested on."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
PHONE = {"width": 360, "height": 740}
LAPTOP = {"width": 1280, "height": 720}

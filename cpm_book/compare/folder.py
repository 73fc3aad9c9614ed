"""A comparison's folder, which keeps each explainer's answers so that a stopped run resumes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cpm_book.compare.result import Comparison
from cpm_core.files import atomic_file, check_output_folder, read_versioned_json, write_json
from cpm_explain.cache import report_damage

if TYPE_CHECKING:
    from cpm_explain.checkpoint import FileCheckpoint

FORMAT_VERSION = 1
SUMMARY = "comparison.json"
CHART = "comparison.png"


def check_folder(out: Path) -> None:
    """Refuse a folder of other files, before any long work."""
    check_output_folder(out, is_ours=(out / SUMMARY).is_file())


class ComparisonFolder:
    """`key` stands for the pairs, the model's answers and the settings."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self.key = key
        if (path / SUMMARY).is_file():
            earlier = read_versioned_json(path / SUMMARY, "comparison", FORMAT_VERSION)
            holds = "a comparison of other pairs, another model or other options"
            check_output_folder(path, earlier.get("key") == key, holds)
        else:
            write_json(path / SUMMARY, {"format_version": FORMAT_VERSION, "key": key})

    def kept(self, method: str, compute: Callable[["FileCheckpoint"], np.ndarray]) -> np.ndarray:
        """The stored answers of `method`, or else those of `compute(checkpoint)`."""
        path = self.path / "answers" / f"{method}.npz"
        if path.exists():
            try:
                with np.load(path, allow_pickle=False) as stored:
                    return stored["answers"]
            except Exception:  # Neither zipfile nor numpy has one kind of error for damage.
                report_damage(path)
        from cpm_explain.checkpoint import FileCheckpoint  # It imports torch.

        checkpoint = FileCheckpoint(self.path / f".{method}.checkpoint", self.key)
        answers = compute(checkpoint)
        with atomic_file(path) as scratch, scratch.open("wb") as file:
            np.savez(file, answers=answers)
        checkpoint.clear()
        return answers

    def finish(self, result: Comparison) -> None:
        with atomic_file(self.path / CHART) as scratch:
            scratch.write_bytes(result.png())
        summary = {
            "format_version": FORMAT_VERSION,
            "key": self.key,
            "title": result.title,
            "reference": result.reference,
            "table": result.table.to_dict("index"),
            "not_scored": result.not_scored,
            "notes": result.notes,
        }
        write_json(self.path / SUMMARY, summary)

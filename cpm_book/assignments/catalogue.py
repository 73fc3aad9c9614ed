"""The assignments, their tasks, and each student's seed."""

import hashlib
from pathlib import Path
from typing import NamedTuple


class Task(NamedTuple):
    marks: int
    variable: str = ""  # the notebook's name for the answer, if that is not the task's name
    has_check: bool = True  # whether students can check it; else it is about their own data


# A task's check has its name, in the `checks.py` of its assignment.
ASSIGNMENTS = {
    "proxy": {
        "compare_averages": Task(5),
        "sample_pairs": Task(10),
        "make_batches": Task(10),
        "cpm_in": Task(10, "CpmIn"),
        "cpm_hi": Task(10, "CpmHi"),
        "proxy_loss": Task(10),
        "train": Task(5),
        "relative_error": Task(5),
        "best_proxy": Task(10, has_check=False),
        "effects_in_stars": Task(10, has_check=False),
        "ignored": Task(5, has_check=False),
    },
    "cmic": {
        "refine_cluster": Task(10),
        "find_concept": Task(10),
        "describe": Task(10),
        "node_score": Task(5),
        "neighbours": Task(10),
        "hill_climb": Task(10),
        "graph_effect": Task(10),
        "ask_model": Task(5),
        "meanings": Task(5, has_check=False),
        "model_effects": Task(5, has_check=False),
        "findings": Task(10, has_check=False),
    },
}


def seed_for(assignment: str, student_key: str) -> int:
    """Nine digits that depend on nothing else, so that marking needs no list of seeds."""
    digest = hashlib.sha256(f"{assignment}/{student_key}".encode()).digest()
    return 100_000_000 + int.from_bytes(digest[:8]) % 900_000_000


def seeds_for(assignment: str, student_key: str) -> list[int]:
    """The student's seed, and two spares in case a classmate has it."""
    return [seed_for(assignment, student_key + spare) for spare in ("", "/2", "/3")]


def template(assignment: str) -> str:
    """The handout, as Markdown."""
    return (Path(__file__).parent / assignment / "notebook.md").read_text(encoding="utf-8")

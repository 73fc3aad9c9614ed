"""`cpm whatif`: one text's prediction, and the effect of every concept change on it."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cpm_core.proxy.fitting.estimator import CausalProxy

LEVEL = 0.9


def star_values(classes: list[str]) -> np.ndarray | None:
    """The stars that each class stands for, if the classes are named like "4 stars"."""
    matches = [re.fullmatch(r"(\d+) stars?", name.strip().lower()) for name in classes]
    return np.array([float(match[1]) for match in matches if match]) if all(matches) else None


def answer(proxy: "CausalProxy", text: str) -> dict[str, Any]:
    """Each `stars` is an expected rating or a change in it, and None unless classes are ratings."""
    classes = proxy.classes_
    stars = star_values(classes)
    level = LEVEL if proxy.calibrated else None
    before = proxy.black_box_proba([text])[0]
    table = proxy.what_if([text], level)
    effects, bounds = np.hsplit(table.to_numpy(), [len(classes)])

    def rating(vector: np.ndarray) -> float | None:
        return None if stars is None else float(vector @ stars)

    return {
        "text": text,
        "classes": classes,
        "prediction": classes[before.argmax()],
        "probabilities": before.tolist(),
        "stars": rating(before),
        "level": level,
        "effects": [
            {
                "concept": concept,
                "value": value,
                "prediction": classes[(before + effect).argmax()],
                "effect": effect.tolist(),
                "stars": rating(effect),
                "bound": float(bound[0]) if len(bound) else None,
            }
            for (_, concept, value), effect, bound in zip(table.index, effects, bounds, strict=True)
        ],
    }


def in_words(result: dict[str, Any]) -> str:
    """The result of `answer`, as a sentence and a table."""
    effects = result["effects"]
    probability = max(result["probabilities"])
    opening = f"The black box says {result['prediction']}, with probability {probability:.2f}."
    names = {"if": "concept", "were": "value", "it would say": "prediction"}
    columns = [_padded(head, [one[key] for one in effects], "<") for head, key in names.items()]
    if result["stars"] is not None:
        opening += f" Its expected rating is {result['stars']:.2f} stars."
        columns.append(_padded("stars", [f"{one['stars']:+z.2f}" for one in effects]))
    for number, name in enumerate(result["classes"]):
        columns.append(_padded(f"P({name})", [f"{one['effect'][number]:+z.2f}" for one in effects]))
    closing = ""
    if result["level"] is not None:
        columns.append(_padded("±", [f"{one['bound']:.2f}" for one in effects]))
        closing = (
            f"\n\nFor edits like those that it was checked on, {result['level']:.0%} of true "
            "changes in the probabilities are within ±."
        )
    table = "\n".join("  ".join(row) for row in zip(*columns, strict=True))
    return f"{opening}\nThe proxy estimates these changes:\n\n{table}{closing}"


def _padded(head: str, cells: list[str], align: str = ">") -> list[str]:
    width = max(map(len, [head, *cells]))
    return [f"{cell:{align}{width}}" for cell in [head, *cells]]

"""`cpm whatif`: one text's prediction, and the effect of every concept change on it."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cpm_core.proxy.estimator import CausalProxy


LEVEL = 0.9


def star_values(classes: list[str]) -> np.ndarray | None:
    """The stars that each class stands for, if the classes are named like "4 stars"."""
    matches = [re.fullmatch(r"(\d+) stars?", name.strip().lower()) for name in classes]
    return np.array([float(match[1]) for match in matches if match]) if all(matches) else None


def answer(proxy: "CausalProxy", text: str) -> dict[str, Any]:
    """Each `stars` is an expected rating or a change in it, and None unless classes are ratings."""
    classes, stars = proxy.classes_, star_values(proxy.classes_)
    before = proxy.black_box_proba([text])[0]
    table = proxy.what_if([text], LEVEL if proxy.calibrated else None)

    def rating(vector: np.ndarray) -> float | None:
        return None if stars is None else float(vector @ stars)

    return {
        "text": text,
        "classes": classes,
        "prediction": classes[before.argmax()],
        "probabilities": before.tolist(),
        "stars": rating(before),
        "level": LEVEL if proxy.calibrated else None,
        "effects": [
            {
                "concept": concept,
                "value": value,
                "prediction": classes[(before + effect).argmax()],
                "effect": effect.tolist(),
                "stars": rating(effect),
                "bound": float(bound[0]) if len(bound) else None,
            }
            for (_, concept, value), effect, bound in zip(
                table.index, *np.hsplit(table.to_numpy(), [len(classes)]), strict=True
            )
        ],
    }


def in_words(result: dict[str, Any]) -> str:
    rated, bounded = result["stars"] is not None, result["level"] is not None
    rows = [
        [
            "if",
            "were",
            "it would say",
            *["stars"] * rated,
            *(f"P({name})" for name in result["classes"]),
            *["±"] * bounded,
        ]
    ]
    for one in result["effects"]:
        changes = ([one["stars"]] if rated else []) + one["effect"]
        rows.append(
            [one["concept"], one["value"], one["prediction"], *(f"{x:+z.2f}" for x in changes)]
        )
        rows[-1] += [f"{one['bound']:.2f}"] if bounded else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            (str.ljust if n < 3 else str.rjust)(cell, widths[n]) for n, cell in enumerate(row)
        )
        for row in rows
    ]
    expected = f" Its expected rating is {result['stars']:.2f} stars." if rated else ""
    sureness = max(result["probabilities"])
    heading = f"The black box says {result['prediction']}, with probability {sureness:.2f}."
    if bounded:
        lines += [
            "",
            f"For edits like those that it was checked on, {result['level']:.0%} of true changes "
            "in the probabilities are within ±.",
        ]
    return "\n".join([heading + expected, "The proxy estimates these changes:", "", *lines])

"""Checks for "CPM_IN: put the question in the input"."""

from collections.abc import Callable

import torch

from cpm_book.exercises.checker import checker, expect

# At temperature 2, these logits give the probabilities (1/2, 1/2), (4/5, 1/5) and (1/5, 4/5).
EVEN = 2 * torch.tensor([[1.0, 1.0]]).log()
FIRST = 2 * torch.tensor([[4.0, 1.0]]).log()
SECOND = 2 * torch.tensor([[1.0, 4.0]]).log()

# The smoothed cross-entropies between them: 2² times the KL divergence, with the teacher first.
EVEN_TO_FIRST = 0.892574  # 4 (0.5 log(0.5 / 0.8) + 0.5 log(0.5 / 0.2))
FIRST_TO_EVEN = 0.770979  # 4 (0.8 log(0.8 / 0.5) + 0.2 log(0.2 / 0.5))
FIRST_TO_SECOND = 3.327106  # 4 (0.8 log 4 + 0.2 log(1 / 4))


@checker(hint="Divide both sets of logits by T, take the KL divergence, and multiply by T².")
def distillation(answer: Callable) -> None:
    teacher = torch.cat([EVEN, EVEN])
    student = torch.cat([FIRST, SECOND])
    mistakes = {
        "The factor T² is missing.": EVEN_TO_FIRST / 4,
        "The teacher's probabilities weigh the sum, and not the student's.": FIRST_TO_EVEN,
        "Sum over the classes, but take the mean over the rows.": 2 * EVEN_TO_FIRST,
    }
    expect(answer(teacher, student, 2.0), EVEN_TO_FIRST, "Your loss at T = 2", mistakes=mistakes)
    expect(answer(teacher / 2, student / 2, 1.0), EVEN_TO_FIRST / 4, "Your loss at T = 1")
    # Only the first of four rows differs. It has (2/3, 1/6, 1/6): 9 (2/3 log 2 + 1/3 log 0.5).
    teacher = 3 * torch.tensor([[4.0, 1.0, 1.0], *[[1.0, 1.0, 1.0]] * 3]).log()
    expect(
        answer(teacher, torch.ones(4, 3), 3.0), 2.079442 / 4, "Your loss for three classes at T = 3"
    )


@checker(hint="There are two terms. For each, ask which text the black box reads.")
def input_loss(answer: Callable) -> None:
    def black_box(text: str) -> torch.Tensor:
        return {"base": EVEN, "edit": FIRST}[text]

    def proxy(text: str, token: str | None = None) -> torch.Tensor:
        if text != "base":
            return FIRST if token else EVEN
        return {None: FIRST, "token": SECOND}[token]

    mistakes = {
        "The proxy must never read the counterfactual.": EVEN_TO_FIRST,
        "With the token, the target is the black box on the counterfactual.": 4 * EVEN_TO_FIRST,
        "The counterfactual term has a weight of 3.": EVEN_TO_FIRST + FIRST_TO_SECOND,
        "The mimic term is missing.": 3 * FIRST_TO_SECOND,
    }
    given = answer(black_box, proxy, "base", "edit", "token")
    expect(given, EVEN_TO_FIRST + 3 * FIRST_TO_SECOND, "Your loss", mistakes=mistakes)
    given = answer({"base": SECOND, "other": EVEN}.get, proxy, "base", "other", "token")
    expect(given, FIRST_TO_SECOND + 3 * EVEN_TO_FIRST, "Your loss for another black box")


@checker(hint="Cross-entropy is linear in the teacher's probabilities. What does that give?")
def two_editors(answer: list[float]) -> None:
    mistakes = {"The loss counts both edits, and not only the more confident one.": [0.9, 0.1]}
    expect(answer, [0.6, 0.4], tolerance=0.005, mistakes=mistakes)

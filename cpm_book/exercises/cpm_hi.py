"""Checks for "CPM_HI: swap part of a hidden state"."""

from collections.abc import Callable

import torch

from cpm_book.exercises.checker import checker, expect


@checker(hint="Compute both hidden states. Take unit 1 from the source, and unit 2 from the base.")
def by_hand(answer: float) -> None:
    mistakes = {
        "That is the correct counterfactual score. This network does not give it.": -0.5,
        "You took unit 1 from the base, and unit 2 from the source.": -0.25,
    }
    expect(answer, 1.25, mistakes=mistakes)


@checker(hint="Concept c owns the columns from c * width up to (c + 1) * width.")
def swap(answer: Callable) -> None:
    base = torch.ones(2, 6)
    source = torch.arange(2.0, 14.0).view(2, 6)
    mistakes = {
        "Each row has a concept of its own.": [[1, 1, 1, 1, 6, 7], [1, 1, 1, 1, 12, 13]],
        "The slice comes from the source, and the rest from the base.": [
            [2, 3, 4, 5, 1, 1],
            [1, 1, 10, 11, 12, 13],
        ],
    }
    given = answer(base, source, torch.tensor([2, 0]), 2)
    wanted = [[1, 1, 1, 1, 6, 7], [8, 9, 1, 1, 1, 1]]
    expect(given, wanted, "Your result for concepts 2 and 0", mistakes=mistakes)
    unchanged = {"The mimic loss still needs the base. Change a copy of it.": wanted}
    expect(base, torch.ones(2, 6), "The base after your call", mistakes=unchanged)
    given = answer(-source.view(3, 4), source.view(3, 4), torch.tensor([1, 3, 1]), 1)
    wanted = [[-2, 3, -4, -5], [-6, -7, -8, 9], [-10, 11, -12, -13]]
    expect(given, wanted, "Your result for three pairs and a width of 1")


@checker(hint="Run the lower part twice, swap, run the upper part once, and compare.")
def interchange_loss(answer: Callable) -> None:
    # At temperature 2, the logits 2 log(a, b) give probabilities in the ratio of a to b.
    def logits(first: float, second: float) -> torch.Tensor:
        return 2 * torch.tensor([[first, second]]).log()

    hidden = {"base": logits(1, 1), "source": logits(4, 16), "edit": logits(1, 4)}
    outputs = {"base": logits(1, 1), "source": logits(4, 1), "edit": logits(1, 4)}
    mistakes = {
        "The target is the black box's output on the counterfactual, and not the base.": 0.892574,
        "The source only lends a slice. The target comes from the counterfactual.": 0,
        "The slice must come from the source.": 0.770979,
    }
    in_slice = torch.tensor([True, False])
    given = answer(outputs.get, hidden.get, torch.clone, "base", "edit", "source", in_slice)
    # The swap gives (4/5, 1/5) against a target of (1/5, 4/5): 4 (0.8 log 4 + 0.2 log(1 / 4)).
    expect(given, 3.327106, "Your loss", mistakes=mistakes)
    # This upper part negates, so it gives (16/17, 1/17): 4 (0.2 log(3.4 / 16) + 0.8 log 13.6).
    hidden["edit"] = outputs["base"] = logits(3, 2)
    given = answer(outputs.get, hidden.get, torch.neg, "base", "edit", "source", ~in_slice)
    expect(given, 7.113173, "Your loss for another slice and another upper part")


@checker(hint="Which hidden unit does the output read? Does the swap change that unit?")
def unread_unit(answer: float) -> None:
    mistakes = {"That is the correct counterfactual score. Follow the weights instead.": -0.5}
    expect(answer, 1.5, mistakes=mistakes)

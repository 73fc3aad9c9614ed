"""The checks of "Your own explainer"."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from cpm_book.compare.own import ExplainerData
from cpm_book.exercises.checker import checker, expect, returned


@checker(hint="Average the outputs on the edits of this concept to this value. Then subtract.")
def mean_edit(fit: Callable) -> None:
    generator = np.random.default_rng(0)
    changes = list(product(["food", "service"], ["negative", "positive"]))
    pairs = pd.DataFrame(changes * 3, columns=["concept", "value"])
    pairs["text_row"] = generator.permutation(12)
    pairs["counterfactual_row"] = 12 + generator.permutation(12)
    texts = pd.DataFrame({"text": [f"review {number}" for number in range(24)]})
    pairs["text"] = texts["text"].to_numpy()[pairs["text_row"]]
    pairs["counterfactual"] = texts["text"].to_numpy()[pairs["counterfactual_row"]]
    known = generator.dirichlet(np.ones(3), len(texts))
    explain = returned(fit(ExplainerData(texts, known, pairs, ["a", "b", "c"], None)), "`fit`")
    for place, (concept, value) in enumerate(changes):
        outputs = generator.dirichlet(np.ones(3), 2)
        before = known[pairs["text_row"][place::4]].mean(axis=0)
        after = known[pairs["counterfactual_row"][place::4]].mean(axis=0)
        expect(
            explain(["one review", "another"], concept, value, outputs.copy()),
            after - outputs,
            f"Your effect of setting {concept} to {value}",
            mistakes={
                "That is the new output. An effect is a change.": [after, after],
                "That is CaCE. Subtract each text's own output.": [after - before] * 2,
            },
        )

"""A fresh fit gives what a committed record holds, so the order of the random draws is kept."""

import pandas as pd
import pytest

from cpm_book.runs.cmic import experiment, recorded_runs
from cpm_core import CMIC


@pytest.mark.parametrize("variant", ["published", "default"])
def test_a_fresh_fit_of_a_tree_on_divorce(variant, shared_file):
    shared_file("data/divorce.csv")
    run = recorded_runs("divorce", "DT")[0]
    data, tree, _ = experiment(run.spec)
    cmic = CMIC.as_published(tree) if variant == "published" else CMIC(tree, concepts="observed")
    cmic.set_params(random_state=run.spec.seed, together=False).fit(data.X)

    effects = cmic.effects_.set_index("concept")
    if variant == "published":
        effects = effects.drop(columns="changed").join(cmic.flip_test(data.X))
    recorded = run.effects(variant).astype({"stability": float})
    pd.testing.assert_frame_equal(effects[recorded.columns], recorded, atol=1e-6)
    assert (cmic.transform(data.X) == run.concepts(variant)).all(axis=None)
    assert list(cmic.graph_.edges) == list(run.graph(variant).edges)
    assert cmic.completeness_ == pytest.approx(run.measure(variant, "completeness"))

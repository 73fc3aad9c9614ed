"""CMIC: concept-level model interpretation from the causal aspect (Yao et al., 2023).

The paper's three steps are `concepts`, `structure` and `effects`. Read them in that order, after
`CMIC.fit` in `estimator`, which calls them. Step 3 gets its formula from `identify`, and the
paper's flip test is in `interventions`. The other files read the input, or are this book's own.

The three names in `__all__` are public. The modules below them may change.
"""

from cpm_core.cmic.effects import causal_effect
from cpm_core.cmic.estimator import CMIC
from cpm_core.cmic.structure import learn_structure

__all__ = ["CMIC", "causal_effect", "learn_structure"]

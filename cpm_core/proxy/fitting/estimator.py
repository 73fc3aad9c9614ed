"""`CausalProxy`: the proxies behind a scikit-learn style interface."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Estimates
from cpm_core.proxy.fitting import FittedProxy, fit_proxy
from cpm_core.proxy.fitting.storage import load_proxy, save_proxy
from cpm_core.proxy.function import FunctionBlackBox, call_function, is_function
from cpm_core.proxy.loading import new_black_box, open_black_box
from cpm_core.proxy.pairs import as_texts, clean_pairs
from cpm_core.proxy.settings import METHODS, checked, proxy_settings
from cpm_core.proxy.training import checked_seed

_TEXTS_AT_ONCE = 1000


@dataclass(eq=False)
class CausalProxy:
    """A model that says what a text classifier would have said had a concept been different.

    The classifier is copied and never changed.

    Parameters
    ----------
    black_box : str, path, (model, tokenizer) or function
        A trained transformers sequence classifier of the BERT, DistilBERT, RoBERTa or GPT-2
        family, as a hub name, a folder, a pipeline or the objects themselves. With
        ``method="plus"`` it may also be any function from a list of texts to their class
        probabilities, or anything with such a ``predict_proba``.
    method : {"hi", "in", "plus"}
        CPM_HI swaps part of a hidden state; CPM_IN appends a learned token. ``plus`` is this
        book's own, and needs only the black box's outputs.
    random_state : int
        One seed gives one proxy, on one processor and thread count.
    profile : {"book", "quick", "paper"}
        The training recipe.
    settings : dict, optional
        Changes to the profile, such as ``{"epochs": 6, "site": 3}``.
    encoder : str
        The pretrained model that reads the texts when the black box is a function.

    Attributes
    ----------
    classes_ : list of str
        The black box's class names, in the order of every output's columns.
    concepts_ : dict
        Each concept's values, as found in the training pairs.
    history_ : DataFrame
        The dev errors at each check during training.

    Examples
    --------
    .. code-block:: python

        proxy = CausalProxy("my-model").fit(pairs)
        proxy.effect(["Lovely pasta."], concept="food", value="negative")
    """

    black_box: Any = field(repr=False)
    method: str = "hi"
    random_state: int = 0
    _: KW_ONLY
    profile: str = "book"
    settings: Mapping[str, Any] | None = None
    encoder: str = field(default="minilm", repr=False)

    def fit(
        self,
        pairs: pd.DataFrame,
        labelled: pd.DataFrame | None = None,
        dev: pd.DataFrame | None = None,
    ) -> Self:
        """Train on approximate counterfactuals.

        Parameters
        ----------
        pairs : DataFrame
            ``text``, its ``counterfactual``, and the ``concept`` and new ``value`` that tell them
            apart. An optional ``group`` names the review that both come from.
        labelled : DataFrame, optional
            ``text`` and a column for each concept, blank where not known. CPM_HI takes its
            sources and probe labels from these texts, and from the pairs' counterfactuals.
        dev : DataFrame, optional
            Pairs to stop early on and to calibrate the bounds. By default a tenth of ``pairs`` is
            held out, by group.

        Raises
        ------
        InputError
            For a missing column, a blank cell, a text past the model's token limit, or a model
            that is unsupported or cannot be loaded.
        """
        method = choose(self.method, METHODS, "method")
        seed = checked_seed(self.random_state)
        pairs = clean_pairs(pairs)
        black_box = self._open(method, pairs["text"].iloc[0], seed)
        settings = proxy_settings(black_box.shape, method, self.profile, self.settings)
        cache = BlackBoxCache(black_box, settings.frozen)
        fitted, _ = fit_proxy(cache, method, settings, seed, pairs, labelled, dev)
        return self._set_fitted(fitted)

    def _open(self, method: str, text: str, seed: int) -> BlackBox:
        if not is_function(self.black_box):
            return open_black_box(self.black_box)
        if method != "plus":
            raise InputError(
                "The paper's proxies start from the black box's weights, and a function shows "
                'none. Use method="plus", or pass a hub name, a folder or (model, tokenizer).'
            )
        classes = list(call_function(self.black_box, [text]).columns)
        return FunctionBlackBox(self.black_box, new_black_box(str(self.encoder), classes, seed))

    @classmethod
    def from_fitted(cls, fitted: FittedProxy, **arguments: Any) -> Self:
        """Wrap what `fit_proxy` trained. `arguments` are the constructor's, after `black_box`."""
        return cls(fitted.black_box, **arguments)._set_fitted(fitted)

    def _set_fitted(self, fitted: FittedProxy) -> Self:
        self.fitted_ = fitted
        self.classes_ = list(fitted.black_box.classes)
        self.concepts_ = deepcopy(fitted.proxy.interventions.values)
        self.history_ = pd.DataFrame(fitted.history.checks)
        return self

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """The proxy's own (texts, classes) probabilities, with no intervention."""
        proxy = self._fitted().proxy
        nothing = np.zeros((0, 2), dtype=int)
        parts = [proxy.predict_logits(*chunk, nothing)[0] for chunk in self._chunks(texts)]
        return np.concatenate([probabilities(logits) for logits in parts])

    def effect(self, texts: Iterable[str], concept: str, value: str) -> np.ndarray:
        """The estimated (texts, classes) change in the black box's probabilities.

        It is the proxy's output with `concept` set to `value`, minus the black box's output on the
        text as it stands (the paper's Equations 8 and 9). Names match in any letter case.
        """
        return self._estimate(texts, [(concept, value)]).effects

    def bound(
        self, texts: Iterable[str], concept: str, value: str, level: float = 0.9
    ) -> np.ndarray:
        """For each text, a distance from `effect` that the true effect is likely to be within.

        The distance is L2, so it holds for each class's change as well. Over texts and edits like
        the dev pairs, a share `level` of true effects fall inside; that is an average, and no
        promise for any one kind of text. With too few dev groups for the level (nine for 0.9), a
        bound is the largest error that is possible.
        """
        return self._bounds(self._estimate(texts, [(concept, value)]), level)

    @property
    def calibrated(self) -> bool:
        """Whether it has bounds. One saved in format version 1 has none."""
        return self._fitted().calibration is not None

    def what_if(self, texts: Iterable[str], level: float | None = None) -> pd.DataFrame:
        """The effect of every concept change on every text, reading each text only once.

        The rows are indexed by the text's position, the concept and the value, and there is a
        column for each class. Given a `level`, a last column, "±", has each row's `bound`.
        """
        listed = self._fitted().proxy.interventions.listed
        found = self._estimate(texts, listed)
        rows = [(text, *change) for text in range(len(found.factual)) for change in listed]
        index = pd.MultiIndex.from_tuples(rows, names=["text", "concept", "value"])
        table = pd.DataFrame(found.effects, index, self.classes_)
        if level is not None:
            table.insert(table.shape[1], "±", self._bounds(found, level), allow_duplicates=True)
        return table

    def black_box_proba(self, texts: Iterable[str]) -> np.ndarray:
        """The black box's (texts, classes) probabilities, from which effects are measured."""
        parts = [cache.logits(some) for cache, some in self._chunks(texts)]
        return np.concatenate([probabilities(logits) for logits in parts])

    def save(self, folder: str | Path) -> None:
        """Write the proxy and its black box, to a new or empty folder or over an earlier save."""
        kind = type(self._fitted().proxy.settings)
        made_with = {
            "method": choose(self.method, METHODS, "method"),
            "random_state": int(self.random_state),
            "profile": self.profile,
            "settings": checked(self.settings, kind) if self.settings else None,
        }
        save_proxy(Path(folder), self.fitted_, made_with)

    @classmethod
    def load(cls, folder: str | Path, black_box: Any = None) -> Self:
        """Open a saved proxy. It needs no network, checks every file, and runs none as code.

        A function is not saved with its proxy: pass it again as `black_box`.
        """
        fitted, made_with = load_proxy(Path(folder), black_box)
        return cls.from_fitted(fitted, **made_with)

    def _fitted(self) -> FittedProxy:
        if not hasattr(self, "fitted_"):
            raise InputError("This CausalProxy has not been trained. Call fit, or load one.")
        return self.fitted_

    def _chunks(self, texts: Iterable[str]) -> Iterator[tuple[BlackBoxCache, list[str]]]:
        """Some texts at a time, each lot with a new cache, so that memory does not grow."""
        black_box, proxy, *_ = self._fitted()
        listed = as_texts(texts)
        chunks = [listed[at : at + _TEXTS_AT_ONCE] for at in range(0, len(listed), _TEXTS_AT_ONCE)]
        for later in chunks[1:]:
            black_box.tokenize(later)  # refuses an overlong text before any long work
        for some in chunks or [[]]:
            yield BlackBoxCache(black_box, proxy.settings.frozen), some

    def _estimate(self, texts: Iterable[str], changes: list[tuple[str, str]]) -> Estimates:
        """Each (concept, value) of `changes`, for each text in turn."""
        proxy = self._fitted().proxy
        ids = [proxy.interventions.number(concept, value) for concept, value in changes]
        parts = []
        for cache, some in self._chunks(texts):
            asked = np.array(list(product(range(len(some)), ids)), dtype=int).reshape(-1, 2)
            parts.append(proxy.estimate(cache, some, asked))
        return Estimates(*map(np.concatenate, zip(*parts, strict=True)))

    def _bounds(self, found: Estimates, level: float) -> np.ndarray:
        if self.fitted_.calibration is None:
            raise InputError("This proxy was saved with no bounds. Train it again to get them.")
        return self.fitted_.calibration.bounds(found.outputs, found.expected_errors, level)

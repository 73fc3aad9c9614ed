"""A model that can be asked, and the book's explainers trained on it."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cpm_book.baselines.base import answer_all
from cpm_book.baselines.catalogue import BASELINES, EDITOR
from cpm_book.compare.pairs import Task
from cpm_book.runs import rewriter_runs, splice_runs
from cpm_book.runs.baseline_runs import fit_baseline
from cpm_book.runs.black_boxes import MODEL, BlackBoxStore, training_corpus
from cpm_book.runs.cpm_results import TITLES
from cpm_book.runs.replies import chosen_language_model, is_rewriter
from cpm_book.runs.spec import SPLICE, WORDS, Spec, pairs_for
from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fitting import estimates_for, fit_proxy
from cpm_core.proxy.function import FunctionBlackBox
from cpm_core.proxy.loading import new_black_box
from cpm_explain.checkpoint import FileCheckpoint
from cpm_explain.models.text.answers import CLASSES
from cpm_explain.models.text.opening import ModelSettings, open_model
from cpm_explain.options import Say

QUICK = "quick"  # as `model`, the chapters' own black box
ENCODER = "minilm"  # reads the texts where the model's own network cannot
_NEEDS_WEIGHTS = ("hi", "in", "inlp", "tcav", "conceptshap")
_NEEDS_TRUE_LABELS = ("ate", "causalm")


class AskedModel:
    """A user's model, which hears each text once. `first` has its answers to `texts`."""

    def __init__(
        self, given: Any, settings: ModelSettings, texts: list[str], seed: int, say: Say
    ) -> None:
        is_quick = isinstance(given, str) and given == QUICK
        if is_quick:
            given = BlackBoxStore().black_box(Spec(seed=seed)).folder / MODEL
        self.model = open_model(given, settings, say)
        self.title = "the quick black box" if is_quick else self.model.name
        self.model.try_out(texts, seed)
        # A model reads each answer beside all its earlier ones, so later calls go to a small copy.
        self._tried = copy(self.model)
        self.first = self.model.ask(texts)
        self._known = dict(zip(texts, self.first.of(texts), strict=True))

    def __call__(self, texts: list[str]) -> np.ndarray:
        classes = self.first.classes
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            answers = copy(self._tried).ask(new).table.reindex(columns=classes, fill_value=0)
            self._known.update(zip(new, answers.loc[new].to_numpy(), strict=True))
        return np.array([self._known[text] for text in texts]).reshape(-1, len(classes))


@dataclass
class BookExplainers:
    """Trains and asks each of the book's explainers, as its recorded runs do."""

    task: Task
    model: AskedModel
    split: str
    profile: str
    seed: int
    say: Say
    _cache: BlackBoxCache | None = None
    _shared: dict[Any, Any] = field(default_factory=dict)  # models that the baselines share

    def answers(self, method: str, checkpoint: FileCheckpoint) -> np.ndarray:
        """An explainer's effects or, for an editor, the answer to each of its edits."""
        self._require_applies(method)
        self.say(f"Running {TITLES[method]}.")
        try:
            return self._answers(method, checkpoint)
        except (ValueError, LookupError) as error:  # as when too few texts have some value
            raise InputError(str(error)) from error

    def _answers(self, method: str, checkpoint: FileCheckpoint) -> np.ndarray:
        pairs = pairs_for(method)[-1]
        variant = WORDS if method == SPLICE else ""  # the library's default editor
        spec = Spec(self.task.corpus.name, ENCODER, method, pairs, variant, self.profile, self.seed)
        black_box = self._cache.black_box if self._cache else self._black_box()
        settings = spec.settings(black_box.shape)
        only_asks = method in (SPLICE, EDITOR)  # so any cache will do
        depth = 0 if only_asks else settings.frozen
        if self._cache is None or (not only_asks and self._cache.depth != depth):
            self._cache = BlackBoxCache(black_box, depth)
        cache = self._cache
        corpus = self.task.corpus
        questions = corpus.questions(self.split)
        if method == SPLICE:
            editor = splice_runs.fit_editor(spec, corpus)
            return splice_runs.answers(editor, cache, questions, settings.edits)
        if method in BASELINES and method != EDITOR:
            baseline = fit_baseline(spec, settings, corpus, cache, self._shared, checkpoint)
            return answer_all(baseline, questions)
        training = training_corpus(spec, corpus).training_set(pairs)
        if method == EDITOR:
            rewriter = rewriter_runs.fit_rewriter(
                spec, settings, training[0], questions, checkpoint
            )
            rewrites = rewriter.rewrite(questions, checkpoint.part("rewrites"))
            return rewriter_runs.answers(rewrites, cache, questions, settings.rewrites)
        # It stops early on some of its training pairs, so that it never sees those that are scored.
        fitted, _ = fit_proxy(cache, method, settings, self.seed, *training, None, checkpoint)
        return estimates_for(fitted.proxy, cache, questions).effects

    def _require_applies(self, method: str) -> None:
        if self.task.corpus.pairs("human").empty:
            raise InputError("There are no training pairs.")
        if self.model.first.kind != CLASSES:
            raise InputError("It needs class probabilities, and this model gives other numbers.")
        if method == EDITOR and not is_rewriter(chosen_language_model(self.profile)):
            raise InputError("CPM_EDITOR names a model to prompt, which only `cpm train` does.")
        if method in _NEEDS_WEIGHTS and self.model.model.cache is None:
            raise InputError("It needs the weights of a BERT, DistilBERT, RoBERTa or GPT-2.")
        if method in _NEEDS_TRUE_LABELS and not self.task.has_true_labels:
            raise InputError("It needs true classes: the columns label and counterfactual_label.")

    def _black_box(self) -> BlackBox:
        if self.model.model.cache:
            return self.model.model.cache.black_box
        encoder = new_black_box(ENCODER, self.model.first.classes, self.seed)
        return FunctionBlackBox(self.model, encoder)

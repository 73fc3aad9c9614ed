"""Which baselines there are, what each learns from, and their settings."""

from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

from cpm_book.models.schedule import black_box_schedule
from cpm_core.proxy.settings import Schedule, Shape, checked


class BaselineInfo(NamedTuple):
    title: str
    place: str  # its module and class, which are imported only when it runs
    pairs: tuple[str, ...]  # the kinds of training pairs that it can use


EDITOR = "editor"
_ANY = ("none", "sampled", "human")
_SOME = ("sampled", "human")
_NONE = ("none",)
BASELINES = {
    "s_learner": BaselineInfo("S-Learner", "learners.SLearner", _ANY),
    "x_learner": BaselineInfo("X-Learner", "learners.XLearner", _ANY),
    "approx": BaselineInfo("Approx", "lookups.Approx", _ANY),
    "random": BaselineInfo("Random", "lookups.Random", _ANY),
    "matching": BaselineInfo("Top-K matching", "lookups.Matching", _ANY),
    "cace": BaselineInfo("CaCE", "averages.CaCE", _SOME),
    "ate": BaselineInfo("ATE", "averages.ATE", _SOME),
    "conexp": BaselineInfo("CONEXP", "averages.CONEXP", _NONE),
    "inlp": BaselineInfo("INLP", "directions.INLP", _NONE),
    "tcav": BaselineInfo("TCAV", "directions.TCAV", _NONE),
    "conceptshap": BaselineInfo("ConceptSHAP", "conceptshap.ConceptSHAP", _NONE),
    "causalm": BaselineInfo("CausaLM", "causalm.CausaLM", _NONE),
    EDITOR: BaselineInfo("Editor", "editor.LanguageModelEditor", _SOME),
}
# The methods whose best score, cell by cell, is the paper's BEST_CEBaB. Its text leaves out
# Approx, but its Table 1 has Approx's NormDiff.
BEST_OF = ("conexp", "tcav", "conceptshap", "inlp", "causalm", "s_learner", "approx")
BLIND = ("causalm",)  # These never consult the black box.
LOOKUPS = ("random", "approx", "matching")  # These ask it only about the data set's own texts.
# What `editor` fine-tunes in each profile.
REWRITERS = {
    "quick": "google/flan-t5-small",
    "book": "google/flan-t5-base",
    "paper": "google/flan-t5-base",
}


@dataclass(frozen=True)
class BaselineSettings(Schedule):
    """The schedule is CausaLM's, or else that of the network which reads concepts from a text."""

    adversary_weight: float = 0.1
    neighbours: int = 10


@dataclass(frozen=True)
class RewriterSettings(Schedule):
    """The settings of `editor`. A language model that is only prompted uses none of them."""

    rewrites: int = 16  # for each question
    temperature: float = 1.0

    above_zero = Schedule.above_zero | {"rewrites", "temperature"}


def needs_no_weights(method: str, recorded: Container[str]) -> bool:
    """Whether a black box's `recorded` arrays are all that the method needs of it."""
    return method in BLIND or (method in LOOKUPS and "train_black_box" in recorded)


def baseline_settings_class(method: str) -> type[Schedule]:
    return RewriterSettings if method == EDITOR else BaselineSettings


def baseline_settings(
    shape: Shape, method: str, profile: str, changes: Mapping[str, Any] | None = None
) -> Any:
    changes = checked(changes or {}, baseline_settings_class(method))
    if method == EDITOR:
        return replace(rewriter_settings(profile), **changes)
    settings = BaselineSettings(**asdict(black_box_schedule(shape, profile)))
    if method == "causalm":
        settings = replace(settings, epochs=3, learning_rate=2e-5, batch_size=32, frozen=0)
    return replace(settings, **changes)


def rewriter_settings(profile: str) -> RewriterSettings:
    if profile == "quick":
        return RewriterSettings(1, 1e-3, 16, min_steps=100, max_steps=400, rewrites=4)
    return RewriterSettings(2, 5e-4, 64, min_steps=300, max_steps=700)


def baseline_class(method: str) -> Any:
    module, name = BASELINES[method].place.split(".")
    return getattr(import_module(f"cpm_book.baselines.{module}"), name)

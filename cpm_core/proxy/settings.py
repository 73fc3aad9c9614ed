"""Every setting of a proxy's training, and the three profiles that choose them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

from cpm_core.errors import InputError
from cpm_core.names import choose

PAPER_METHODS = ("hi", "in")
METHOD_TITLES = {"hi": "CPM_HI", "in": "CPM_IN", "plus": "plus"}
METHODS = tuple(METHOD_TITLES)
PROFILES = ("quick", "book", "paper")
UNKNOWN = "unknown"  # the value of a concept that a text does not mention
BACKBONES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "gpt2": "openai-community/gpt2",
    "lstm": "sentence-transformers/all-MiniLM-L6-v2",  # for its vocabulary and word vectors
}


class Shape(NamedTuple):
    """What a profile needs to know of a network."""

    family: str
    depth: int
    width: int

    @property
    def kind(self) -> str:
        """Which recipe it follows: "lstm", "wide" like BERT, or "narrow" like MiniLM."""
        if self.family == "attention-lstm":
            return "lstm"
        return "wide" if self.width >= 768 else "narrow"


@dataclass(frozen=True)
class Schedule:
    """How a network is trained: AdamW, with a linear warm-up and then a linear decay to zero."""

    epochs: int
    learning_rate: float
    batch_size: int
    frozen: int = 0  # lower blocks left as they are; with 0 the embeddings are trained too
    min_steps: int = 0  # small data is given more epochs, until it makes this many steps
    max_steps: int = 0  # 0 for no limit
    new_learning_rate: float = 1e-3  # for the probe and the intervention tokens
    warmup: float = 0.06
    weight_decay: float = 0.01
    clip: float = 1.0  # 0 for no clipping
    dropout: float = 0.1
    check_every: int = 0  # steps between dev checks; 0 for once an epoch
    patience: int = 20  # checks without a better dev cosine before stopping

    above_zero: ClassVar[set[str]] = {"learning_rate", "batch_size", "patience"}


@dataclass(frozen=True)
class Settings(Schedule):
    """A proxy's schedule, objective and site."""

    batch_by: str = "text"  # `batch_size` counts base texts, each with all its pairs; or "pair"
    temperature: float = 2.0
    mimic_weight: float = 1.0
    counterfactual_weight: float = 3.0
    probe_weight: float = 1.0
    site: int = 0  # the block whose output CPM_HI swaps
    slice_width: int = 0  # 0 for the family's default
    sources_from: str = "batch"  # or "pool", for a fresh training text each time
    source_count: int = 32  # sources whose mean is stored for each value
    random_init: bool = False  # start from random weights, not the black box's

    above_zero = Schedule.above_zero | {"temperature", "source_count"}


@dataclass(frozen=True)
class PlusSettings(Settings):
    """For `plus`, `site` is the block whose tokens are pooled."""

    bet_weight: float = 1.0
    direction_weight: float = 1.0
    null_weight: float = 0.05
    head_dropout: float = 0.1
    turn_below: float = 0.2  # a shorter effect is turned to the direction head's
    transplants: float = 0.0  # new pairs to make for each one given


def settings_class(method: str) -> type[Settings]:
    return PlusSettings if method == "plus" else Settings


# Learning rates and, for the `book` profile, epochs: by method and by kind of network.
_RATES = {
    "hi": {"lstm": 1e-3, "wide": 1.5e-4, "narrow": 3e-4},
    "in": {"lstm": 1e-3, "wide": 1.5e-4, "narrow": 2e-4},
    "plus": {"lstm": 1e-3, "wide": 1.5e-4, "narrow": 2e-4},
}
_EPOCHS = {
    "hi": {"lstm": 8, "wide": 2, "narrow": 4},
    "in": {"lstm": 8, "wide": 2, "narrow": 1},
    "plus": {"lstm": 8, "wide": 3, "narrow": 3},
}
_BY_METHOD: dict[str, dict[str, Any]] = {
    "hi": {"batch_size": 16, "new_learning_rate": 3e-3},
    "in": {"batch_size": 16, "new_learning_rate": 1e-2},
    "plus": {"batch_size": 24, "counterfactual_weight": 1.0},
}
_PUBLISHED = {
    "hi": Settings(30, 8e-5, 256, check_every=10, batch_by="pair", sources_from="pool"),
    "in": Settings(30, 5e-5, 128, check_every=50, batch_by="pair", sources_from="pool"),
}
# The loss of `plus`. At temperature 1 its mean logits give probabilities, fit to be averaged.
# Softer targets overfit less on MiniLM's dev pairs; they enlarge that term, so the others grow too.
_TERMS = ("temperature", "mimic_weight", "probe_weight", "direction_weight")
PLAIN_TARGETS: dict[str, Any] = dict(zip(_TERMS, (1.0, 0.1, 0.25, 1.0), strict=True))
_SOFT_TARGETS: dict[str, Any] = dict(zip(_TERMS, (5.0, 0.3, 0.75, 3.0), strict=True))
_CHOICES = {"batch_by": ("text", "pair"), "sources_from": ("batch", "pool")}


def default_site(shape: Shape) -> int:
    """Block 10 of BERT, 8 of RoBERTa and 12 of GPT-2, and the like for other depths."""
    sites = {"roberta": shape.depth * 2 // 3, "gpt2": shape.depth}
    return max(1, sites.get(shape.family, shape.depth - 2))


def frozen_blocks(shape: Shape, profile: str) -> int:
    """A wide model trains two blocks up to the site, and four in all if it has them."""
    if profile == "paper":
        return 0
    if shape.kind == "wide":
        return max(0, min(default_site(shape) - 2, shape.depth - 4))
    return min(default_site(shape) - 1, 1 if profile == "book" else 2)


def proxy_settings(
    shape: Shape, method: str, profile: str, changes: Mapping[str, Any] | None = None
) -> Settings:
    """The profile's settings for this network, with `changes` applied and checked."""
    method = choose(method, METHODS, "method")
    changes = checked(changes or {}, settings_class(method))
    settings = replace(_recipe(shape, method, choose(profile, PROFILES, "profile")), **changes)
    top = shape.depth if method == "in" else settings.site  # no block from here up may be frozen
    if "frozen" not in changes:
        frozen = 0 if settings.random_init else max(0, min(settings.frozen, top - 1))
        settings = replace(settings, frozen=frozen)
    if not (1 <= settings.site <= shape.depth and settings.frozen < top):
        raise InputError(
            f"This model has {shape.depth} blocks, so site must be from 1 to {shape.depth} and "
            f"frozen below {top}. They are {settings.site} and {settings.frozen}."
        )
    return settings


def _recipe(shape: Shape, method: str, profile: str) -> Settings:
    if profile == "paper" and method in _PUBLISHED:
        rate = 1e-3 if (method, shape.kind) == ("hi", "lstm") else _PUBLISHED[method].learning_rate
        settings = replace(_PUBLISHED[method], learning_rate=rate, new_learning_rate=rate)
        return replace(settings, site=default_site(shape), warmup=0.0, weight_decay=0.0, clip=0.0)
    epochs = _EPOCHS[method][shape.kind]
    settings = settings_class(method)(
        epochs={"quick": 1, "book": epochs, "paper": 2 * epochs}[profile],
        learning_rate=_RATES[method][shape.kind],
        frozen=frozen_blocks(shape, profile),
        min_steps=150 if profile == "quick" else 600,
        dropout=0.1 if shape.kind == "lstm" else 0.0,
        site=max(1, shape.depth - 1) if method == "plus" else default_site(shape),
        **_BY_METHOD[method],
    )
    if method == "plus":
        return replace(settings, **(_SOFT_TARGETS if shape.kind == "narrow" else PLAIN_TARGETS))
    return settings


def checked(changes: Mapping[str, Any], of: Any = Settings) -> dict[str, Any]:
    """`changes` with each name a field `of` that class, and each value of its type and range."""
    kinds = {field.name: field.type for field in fields(of)}
    named = {choose(given, kinds, "setting"): value for given, value in changes.items()}
    return {
        name: _checked_value(name, kinds[name], value, name in of.above_zero)
        for name, value in named.items()
    }


def _checked_value(name: str, kind: Any, value: Any, above_zero: bool) -> Any:
    if name in _CHOICES:
        return choose(value, _CHOICES[name], name)
    accepted = {bool: bool, int: Integral, float: Real}[kind]
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise InputError(
            f"The setting {name} takes a value of type {kind.__name__}, not {value!r}."
        )
    number = kind(value)
    top = 1 if name in ("dropout", "head_dropout", "warmup") else math.inf
    if not 0 <= number < top or (number == 0 and above_zero):
        least = "above 0" if above_zero else "0 or more"
        raise InputError(f"The setting {name} must be {least} and below {top}, not {value!r}.")
    return number

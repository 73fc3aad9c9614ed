"""A run's spec: the data set, model, method and seed that decide its result."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from cpm_book.baselines.catalogue import (
    BASELINES,
    EDITOR,
    baseline_settings,
    baseline_settings_class,
)
from cpm_book.models.schedule import black_box_schedule
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import choose, fold
from cpm_core.proxy.settings import (
    BACKBONES,
    METHODS,
    PROFILES,
    Shape,
    checked,
    proxy_settings,
    settings_class,
)

DATASETS = ("cebab", "generated")
PAIRS = ("human", "sampled", "spliced", "none")
SPLICE = "splice"  # the method that edits a text, and asks the black box
COMBINED = "combined"  # the method that joins both editors and `plus`
BLACK_BOX = "black_box"
PAIRED = "paired"  # the variant of a main run that is made again, on another black box
WORDS = "words"  # the variant with the library's default editor, which changes the fewest words
QUICK_REVIEWS = 900

# Raise this with any change of method that the settings do not show. It retires cached models.
METHOD_VERSION = 1

# Any other variant spells out its changes to the settings, as in "site=6" or "frozen=0,epochs=2".
NAMED_VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    PAIRED: {},
    WORDS: {},
    "null_pairs": {},
    "no_probe": {"probe_weight": 0.0},
    "no_interchange": {"counterfactual_weight": 0.0},
    "random_init": {"random_init": True, "epochs": 0},
    "no_training": {"epochs": 0},
}


@dataclass(frozen=True)
class Scope:
    """How much a run reads, and how much it records beyond its estimates."""

    reviews: int  # whose edits are trained on; 0 for all
    null_pairs: bool
    inspected: bool  # other sources, debiased outputs, and attributions at each epoch
    attributed_pairs: int


@dataclass(frozen=True)
class SpliceSettings:
    edits: int = 6  # for each question

    above_zero: ClassVar[set[str]] = {"edits"}


@dataclass(frozen=True)
class CombinedSettings:
    """Each part's weight in the geometric median, as chosen on BERT's dev pairs."""

    rewriter_weight: float = 0.7
    splice_weight: float = 0.15
    proxy_weight: float = 0.15

    above_zero: ClassVar[set[str]] = {"proxy_weight"}  # The editors may have no edit of a text.


# The settings of the methods that have no schedule of their own.
_UNTRAINED: dict[str, type] = {SPLICE: SpliceSettings, COMBINED: CombinedSettings}


@dataclass(frozen=True)
class Spec:
    """What to run. The defaults are those of `cpm train`."""

    dataset: str = "cebab"
    backbone: str = "minilm"
    method: str = "hi"
    pairs: str = "human"
    variant: str = ""
    profile: str = "quick"
    seed: int = 0

    def checked(self) -> "Spec":
        """The same spec with its names spelled the one way, or an error."""
        spec = replace(
            self,
            dataset=choose(self.dataset, DATASETS, "data set"),
            backbone=_backbone(self.backbone),
            method=choose(self.method, [*METHODS, *_UNTRAINED, *BASELINES], "method"),
            pairs=choose(self.pairs, PAIRS, "kind of pairs"),
            variant=fold(self.variant).replace(" ", ""),
            profile=choose(self.profile, PROFILES, "profile"),
        )
        if spec.method in METHODS and spec.pairs == "none":
            raise InputError("A proxy is trained on pairs. Choose human, sampled or spliced.")
        if spec.pairs not in (usable := pairs_for(spec.method)):
            raise InputError(f"{spec.method} takes --pairs {' or '.join(usable)}.")
        if not 0 <= spec.seed < 2**32:
            raise InputError(f"The seed must be from 0 to 2**32 - 1, not {spec.seed}.")
        if (spec.pairs, spec.variant) == ("spliced", "null_pairs"):
            raise InputError("The variant null_pairs takes --pairs sampled or human.")
        if spec.variant == WORDS and spec.method != SPLICE and spec.pairs != "spliced":
            raise InputError("The variant words takes --method splice or --pairs spliced.")
        spec.changes()
        return spec

    def changes(self) -> dict[str, Any]:
        """What the variant changes in the profile's settings."""
        if self.is_repeat:
            return {}
        kinds = _UNTRAINED | {name: baseline_settings_class(name) for name in BASELINES}
        kind = kinds.get(self.method) or settings_class(self.method)
        if "=" in self.variant:
            parts = (part.partition("=") for part in self.variant.split(","))
            return checked({name: _literal(value) for name, _, value in parts}, kind)
        named = [name for name in NAMED_VARIANTS if name]
        variant = choose(self.variant, named, "variant") if self.variant else ""
        return checked(NAMED_VARIANTS[variant], kind)

    def settings(self, shape: Shape) -> Any:
        """A black box's `Schedule`, or the method's own kind of settings."""
        if self.method == BLACK_BOX:
            return black_box_schedule(shape, self.profile)
        if self.method in _UNTRAINED:
            return _UNTRAINED[self.method](**self.changes())
        recipe = baseline_settings if self.method in BASELINES else proxy_settings
        return recipe(shape, self.method, self.profile, self.changes())

    def scope(self) -> Scope:
        quick = self.profile == "quick"
        attributed_pairs = 0
        if self.method == "hi" and self.backbone in ("bert", "minilm") and not self.variant:
            attributed_pairs = 10 if quick else 200
        return Scope(
            reviews=QUICK_REVIEWS if quick else 0,
            null_pairs=self.variant == "null_pairs",
            inspected=self.method == "hi" and "=" not in self.variant,
            attributed_pairs=attributed_pairs,
        )

    @property
    def editor_unit(self) -> str:
        """What the splice editor replaces. The main runs' records are of whole clauses."""
        return "words" if self.variant == WORDS else "clauses"

    def parts(self) -> list["Spec"]:
        """The runs that a run of `combined` joins. Any other has none."""
        methods = (EDITOR, SPLICE, "plus") if self.method == COMBINED else ()
        return [replace(self, method=one, pairs=pairs_for(one)[-1], variant="") for one in methods]

    def black_box(self) -> "Spec":
        return replace(self, method=BLACK_BOX, pairs="none", variant="")

    @property
    def is_repeat(self) -> bool:
        """Whether the variant is one of `repeat_variants`."""
        return bool(re.fullmatch(rf"{PAIRED}\d*", self.variant))

    @property
    def name(self) -> str:
        """A folder name that no other spec has."""
        backbone = self.backbone
        if backbone not in BACKBONES:
            backbone = f"{Path(backbone).name[:40]}_{digest(backbone)[:6]}"
        model = f"{self.dataset}-{backbone}-{self.profile}-seed{self.seed}"
        parts = [model, self.method, self.pairs, self.variant]
        return re.sub(r"[^\w.=-]", "_", "-".join(part for part in parts if part))

    def black_box_folder(self, weights_sha256: str) -> str:
        """A black box trained again is a different one, so its weights' hash is in its name."""
        return f"{self.black_box().name}-{weights_sha256[:8]}"

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def repeat_variants() -> Iterator[str]:
    """A main run is `paired` on a second black box, `paired2` on the next, and so on."""
    yield PAIRED
    for number in count(2):
        yield f"{PAIRED}{number}"


def pairs_for(method: str) -> tuple[str, ...]:
    """The kinds of training pairs that a method can use. The last is its default."""
    if fold(method) in BASELINES:
        return BASELINES[fold(method)].pairs
    only = {SPLICE: ("none",), COMBINED: ("human",)}
    return only.get(fold(method), ("spliced", "sampled", "human"))


def _backbone(given: str) -> str:
    if fold(given) in BACKBONES:
        return fold(given)
    return str(Path(given).resolve()) if Path(given).is_dir() else given


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text

"""LightGBM and XGBoost: their own file formats, and the categories that each has learned."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from cpm_core.errors import InputError
from cpm_explain.models import damage
from cpm_explain.reading.categories import label_key

LIBRARIES = {"lightgbm": "LightGBM", "xgboost": "XGBoost"}  # Each is also an extra's name.
_MISSING_CODES = tuple(sign * (10**n - 1) for n in range(2, 8) for sign in (-1, 1))  # As -999.
# For each categorical feature its categories in the model's order, or None if it stores none.
Categories = dict[str, pd.Index | None]


def library_of_file(path: Path) -> str | None:
    """By the file's first bytes, whatever its name."""
    with path.open("rb") as file:
        start = file.read(200)
    if re.match(rb"(\xef\xbb\xbf)?tree\r?\nversion=", start):
        return "lightgbm"
    if re.match(rb'\{(\s*"|L\x00{7}\x07)learner', start):
        return "xgboost"
    if re.match(rb'\{\s*"name":\s*"tree"|booster\[0\]|\[\s*\{\s*"nodeid"', start):
        raise InputError(
            f"{path.name} was written by dump_model(), and its own library cannot load that. "
            "Save the model with save_model()."
        )
    return None


def load(path: Path, library: str) -> Any:
    if library == "xgboost":
        import xgboost

        saved = path.read_bytes()
        if is_json := not saved.startswith(b"{L"):
            damage.check_xgboost(saved)
        booster = xgboost.Booster(model_file=bytearray(saved))
        if not is_json:
            damage.check_parts(booster, set())
        return booster
    import lightgbm

    text = path.read_text(encoding="utf-8-sig")
    if "\nend of trees" not in text:
        raise InputError(f"{path.name} is cut short. Copy or save it again.")
    damage.check_lightgbm(text)
    # With these sizes LightGBM reads the trees in threads, where an error ends the whole process.
    return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def library_of(model: Any) -> str | None:
    """Whose booster or scikit-learn wrapper `model` is. Neither library is imported for this."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((name for name in LIBRARIES if name in packages), None)


def booster_of(model: Any) -> Any:
    """The trees of a fitted wrapper, `model` itself if it is a booster, or else None."""
    if library_of(model) is None:
        return None
    return model if type(model).__name__ == "Booster" else getattr(model, "_Booster", None)


def feature_names(booster: Any) -> list[str]:
    """Trained on an array, LightGBM makes up Column_0 and so on. We do the same for XGBoost."""
    if library_of(booster) == "lightgbm":
        return booster.feature_name()
    return booster.feature_names or [f"Column_{i}" for i in range(booster.num_features())]


def categories(booster: Any, values_of: Callable[[str], Iterable[Any]]) -> Categories:
    """The features that were pandas categories. `values_of` looks one up in the table."""
    if library_of(booster) == "lightgbm":
        return _lightgbm_categories(booster, values_of)
    kinds = zip(feature_names(booster), booster.feature_types or (), strict=False)
    names = [name for name, kind in kinds if kind == "c"]
    try:
        stored = dict(booster.get_categories(export_to_arrow=True).to_arrow())
    except (AttributeError, ValueError):  # XGBoost stores categories only from 3.1.
        stored = {}

    def known(name: str) -> pd.Index | None:
        if (found := stored.get(name)) is None:
            return None
        with suppress(UnicodeError):
            whole = found.to_pylist()
            if all(str(one).isascii() for one in whole) or set(values_of(name)) <= set(whole):
                return pd.Index(whole)
        _, ends, text = found.buffers()
        return _whole_names(text.to_pybytes(), np.frombuffer(ends, np.int32), values_of(name))

    return {name: known(name) for name in names}


def _whole_names(stored: bytes, ends: np.ndarray, values: Iterable[Any]) -> pd.Index | None:
    """XGBoost 3.2 counts letters but keeps that many bytes, so names beyond ASCII lose their end.

    The table's `values` fill it in. Where several fit, only a sorted list says which comes first.
    """
    text = stored.decode(errors="ignore")
    spans = list(pairwise(ends))
    names = [text[start:end] for start, end in spans if end <= len(text)]
    spare = sorted(set(map(str, values)) - set(names))
    is_certain = True
    for start, end in spans[len(names) :]:
        fits = [one for one in spare if len(one) == end - start and one.startswith(text[start:end])]
        if not fits:
            return None
        is_certain &= len(fits) == 1
        names.append(fits[0])
        spare.remove(fits[0])
    return pd.Index(names) if is_certain or names == sorted(names) else None


def _lightgbm_categories(booster: Any, values_of: Callable[[str], Iterable[Any]]) -> Categories:
    """LightGBM stores the lists in the columns' order, but not which column each belongs to.

    It marks the unordered ones as categorical. An ordered one is found by its values.
    """
    lists = booster.pandas_categorical or []
    if not lists:
        return {}
    names = booster.feature_name()
    ranges = booster.dump_model(num_iteration=1)["feature_infos"]
    values = [set(map(label_key, values_of(name))) for name in names]

    @cache
    def fit(which: int, place: int) -> float:
        seen = ranges.get(names[place], {"min_value": 0, "max_value": 0, "values": []})
        if seen["min_value"] < -1 or seen["max_value"] >= max(len(lists[which]), 1):
            return -np.inf  # In training it held something other than this list's codes.
        wanted = set(map(label_key, lists[which]))
        overlap = len(wanted & values[place]) / max(len(wanted | values[place]), 1)
        return overlap + 0.5 * bool(seen["values"])

    @cache
    def best(which: int, start: int) -> tuple[float, tuple[int, ...]]:
        """The best places from `start` on, for the lists from `which` on."""
        if which == len(lists):
            return 0.0, ()
        options = []
        for place in range(start, len(names) - len(lists) + which + 1):
            score, later = best(which + 1, place + 1)
            options.append((fit(which, place) + score, (place, *later)))
        return max(options, key=lambda option: option[0])

    return {names[place]: pd.Index(one) for place, one in zip(best(0, 0)[1], lists, strict=True)}


def _code_for_missing(booster: Any, X: pd.DataFrame) -> int | None:
    """A value that the trees never tell from the rest of a column, and treat unlike a missing one.

    0 and -1 are ordinary too, so for them the trees must show that they have seen missing values.
    """
    splits: list[list[tuple[float, bool]]] = [[] for _ in X]
    for tree in damage.xgboost_trees(json.loads(booster.save_raw("json"))["learner"]):
        fields = ("left_children", "split_indices", "split_conditions", "default_left")
        for left, place, cut, missing_goes_left in zip(*map(tree.get, fields), strict=True):
            if left >= 0:
                splits[place].append((cut, missing_goes_left))
    columns = [
        (X[name].to_numpy(np.float32, na_value=np.nan), *np.array(found, np.float32).T)
        for name, found in zip(X, splits, strict=True)
        if found and X[name].dtype.kind in "iufb"
    ]
    complete = [(cells, cuts, lefts) for cells, cuts, lefts in columns if not np.isnan(cells).any()]
    # With none in training, all missing values go one way, and no cut lies beyond the cells.
    saw_missing = len({left for *_, lefts in complete for left in lefts}) > 1
    saw_missing |= any(cuts.max() > 2 * cells.max() > 0 for cells, cuts, _ in complete)
    for code in _MISSING_CODES + (-1, 0) * saw_missing:
        matters = is_ordinary = False
        for cells, cuts, lefts in columns:
            rest = cells[(cells != code) & ~np.isnan(cells)]
            if not (cells == code).any() or not len(rest):
                continue
            unlike_missing = (code < cuts) != lefts
            alone = np.where(code < cuts, cuts <= rest.min(), cuts > rest.max())
            is_ordinary |= (unlike_missing & alone).any()
            stands_apart = code < rest.min() if code < 0 else code > 1.1 * rest.max()
            matters |= unlike_missing.any() and (stands_apart or code == 0)
        if matters and not is_ordinary:
            return code
    return None


class BoosterModel:
    """A bare booster, answering as its library's scikit-learn wrapper does.

    A booster stores no class names, so its classes are 0, 1 and so on.
    """

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.library = str(library_of(booster))
        self.notes: list[str] = []
        self.missing = np.nan
        self.wrapper = ""  # The kind of scikit-learn wrapper that saved it, if the file says.
        self.feature_names_in_ = feature_names(booster)
        self.n_features_in_ = len(self.feature_names_in_)
        classes = self._set_up_lightgbm() if self.library == "lightgbm" else self._set_up_xgboost()
        if classes:
            self.classes_ = np.arange(classes)
            if self.objective != "binary:hinge":
                self.predict_proba = self._probabilities
        self._estimator_type = "classifier" if classes else "regressor"

    def _set_up_lightgbm(self) -> int:
        """Returns the number of classes, which is 0 for a regressor."""
        about = self.booster.dump_model(num_iteration=1)
        self.objective = about.get("objective", "custom").split()[0]
        if self.objective == "binary":
            return 2
        return about["num_class"] if self.objective.startswith("multiclass") else 0

    def _set_up_xgboost(self) -> int:
        learner = json.loads(self.booster.save_config())["learner"]
        self.objective = learner["objective"]["name"]
        self.wrapper = json.loads(self.booster.attr("scikit_learn") or "{}").get("_estimator_type")
        self.rounds = 0  # All of them.
        if (best := self.booster.attr("best_iteration")) is not None:
            if self.wrapper:
                self.rounds = int(best) + 1
            elif int(best) + 1 < self.booster.num_boosted_rounds():
                self.notes.append(
                    "Training stopped early, but every tree is used, as Booster.predict does. For "
                    f"the best round only, save booster[:{int(best) + 1}]."
                )
        sizes = learner["learner_model_param"]
        if self.wrapper == "regressor" or int(sizes["num_target"]) > 1:  # Not one choice.
            return 0
        is_binary = self.objective.startswith("binary:") or self.wrapper == "classifier"
        return int(sizes["num_class"]) or 2 * is_binary

    def settle_missing(self, X: pd.DataFrame, listed: list[str] | None) -> None:
        """XGBoost's file stores neither `missing=`, nor that zeros were absent in training."""
        if self.library != "xgboost":
            return
        if listed:
            codes = pd.to_numeric(pd.Series(",".join(listed).split(",")), errors="coerce").dropna()
            self.missing = float(codes.iloc[0]) if len(codes) else np.nan
        elif (code := _code_for_missing(self.booster, X)) is not None:
            raise InputError(
                f"XGBoost's file does not store which value stood for missing, and its trees "
                f"suggest {code}. If so, add --missing={code}; for a sparse matrix that is 0. If "
                "only empty cells were missing, add --missing=NA."
            )

    def predict(self, rows: Any) -> np.ndarray:
        if not hasattr(self, "classes_"):
            return self._raw(rows)
        if self.objective == "binary:logitraw" and self.wrapper:
            return (self._raw(rows) > 0.5).astype(int)  # The wrapper's cut, though on a margin.
        return self._probabilities(rows).argmax(axis=1)

    def _probabilities(self, rows: Any) -> np.ndarray:
        raw = self._raw(rows)
        if self.objective == "multi:softmax":
            return softmax(raw, axis=1)
        if self.objective == "binary:logitraw":
            raw = expit(raw)
        return np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw

    def _raw(self, rows: Any) -> np.ndarray:
        if self.library == "lightgbm":
            return self.booster.predict(rows)
        import xgboost

        return self.booster.predict(
            xgboost.DMatrix(rows, missing=self.missing, enable_categorical=True),
            output_margin=self.objective == "multi:softmax",
            iteration_range=(0, self.rounds),
        )

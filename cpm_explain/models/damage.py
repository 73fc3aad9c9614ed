"""Refusing a saved model whose trees are damaged. Their libraries follow any index, and crash."""

import json
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpm_core.errors import DamagedFile


def check_parts(part: Any, seen: set[int]) -> None:
    """Every tree inside `part`. `seen` has the ids of the parts that were looked at already."""
    if id(part) in seen:
        return
    seen.add(id(part))
    kind = f"{type(part).__module__.partition('.')[0]}.{type(part).__name__}"
    if kind == "sklearn.Tree":
        children = [part.children_left, part.children_right]
        _check(part.children_left != -1, children, part.feature, part.n_features)
    elif kind.startswith("sklearn.HistGradientBoosting"):
        for nodes in (tree.nodes for trees in getattr(part, "_predictors", ()) for tree in trees):
            children = [nodes["left"], nodes["right"]]
            _check(nodes["is_leaf"] == 0, children, nodes["feature_idx"], part.n_features_in_)
    elif kind == "xgboost.Booster":
        check_xgboost(part.save_raw("json"))
    elif kind == "lightgbm.Booster":
        check_lightgbm(part.model_to_string())
    elif isinstance(part, list | tuple | dict) or kind == "numpy.ndarray" and part.dtype == object:
        for inner in part.values() if isinstance(part, dict) else getattr(part, "flat", part):
            check_parts(inner, seen)
    elif hasattr(part, "get_params") or kind.startswith("sklearn."):
        check_parts(getattr(part, "__dict__", None), seen)


def xgboost_trees(learner: dict[str, Any]) -> list[dict[str, Any]]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"].get("trees", [])


def check_xgboost(saved: bytes) -> None:
    learner = json.loads(saved)["learner"]
    width = int(learner["learner_model_param"]["num_feature"])
    for tree in xgboost_trees(learner):
        children = [tree["left_children"], tree["right_children"]]
        _check(np.not_equal(children[0], -1), children, tree["split_indices"], width)
        _require(max(tree["parents"][1:], default=0) < len(tree["parents"]))


def check_lightgbm(saved: str) -> None:
    """Its lists hold only the splits. A negative child is a leaf, numbered here after them."""
    fields = ("max_feature_idx", "split_feature", "left_child", "right_child")
    last, *lists = (
        [np.array(line.split(), int) for line in re.findall(rf"\n{name}=(.*)", saved)]
        for name in fields
    )
    for features, *children in zip(*lists, strict=True):
        splits = np.arange(2 * len(features) + 1) < len(features)
        children = [
            np.resize(np.where(c < 0, len(features) + ~c, c), len(splits)) for c in children
        ]
        _check(splits, children, np.resize(features, len(splits)), last[0][0] + 1)


def _check(is_split: np.ndarray, children: list[Any], features: ArrayLike, width: int) -> None:
    """The root has no parent and no node has two, so that every path ends in a leaf."""
    reached = np.asarray(children, np.int64)[:, is_split].ravel()
    used = np.asarray(features, np.int64)[is_split]
    _require(((reached > 0) & (reached < len(is_split))).all())
    _require(np.bincount(reached, minlength=1).max() <= 1)
    _require(((used >= 0) & (used < width)).all())


def _require(sound: bool | np.bool_) -> None:
    if not sound:
        raise DamagedFile("One of the model's trees is damaged. Copy or save the model again.")

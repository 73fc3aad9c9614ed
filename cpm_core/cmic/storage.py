"""The saved form of a fitted `CMIC`: one JSON file, which holds no model and no rows."""

import math
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.columns import Feature
from cpm_core.cmic.concepts import Concepts
from cpm_core.cmic.rules.conditions import Condition, Interval, Levels, Rule
from cpm_core.cmic.summary import EFFECT_COLUMNS
from cpm_core.errors import InputError
from cpm_core.files import read_versioned_json, write_json

if TYPE_CHECKING:
    from cpm_core.cmic.estimator import CMIC

FORMAT_VERSION = 1
FILE_NAME = "cmic.json"
_NUMBERS = ["support", "effect", "low", "high", "intervention", "unsupported", "stability"]


def save(cmic: "CMIC", folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder, and {FILE_NAME} is written in it.")
    concepts = cmic.concepts_
    settings = cmic.get_params(deep=False)
    del settings["model"]
    # As pairs, because a column's name may be a number and a JSON key may not.
    own = (settings["extra_concepts"] or {}).items()
    settings["extra_concepts"] = {name: list(spec.items()) for name, spec in own}
    content = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "n_features_in": cmic.n_features_in_,
        "columns": list(cmic._kinds.items()),
        "classes": cmic.classes_,
        "meanings": {n: list(map(asdict, r.conditions)) for n, r in concepts.meanings.items()},
        "features": list(map(astuple, concepts.features)),
        "detectors": concepts.detectors,
        "graph": graph_to_json(cmic.graph_),
        "effects": cmic.effects_.to_dict("records"),
        "completeness": cmic.completeness_,
        "notes": cmic.notes_,
    }
    write_json(folder / FILE_NAME, plain(content))


def load(cls: type["CMIC"], folder: Path, model: Any) -> "CMIC":
    path = folder if folder.is_file() else folder / FILE_NAME
    content = read_versioned_json(path, "saved CMIC explanation", FORMAT_VERSION)
    try:
        cmic = cls(model, **_settings(content["settings"], dict(content["columns"])))
        cmic._kinds = dict(content["columns"])
        cmic.concepts_ = Concepts(
            {n: Rule(tuple(map(_condition, parts))) for n, parts in content["meanings"].items()},
            {name: list(weights) for name, weights in content["detectors"].items()},
            tuple(Feature(*fields) for fields in content["features"]),
        )
        cmic.graph_ = graph_from_json(content["graph"])
        cmic.effects_ = effects_from_json(content["effects"])
        cmic.completeness_ = float(np.array(content["completeness"], dtype=float))
        cmic.classes_ = tuple(content["classes"])
        cmic.notes_ = list(content["notes"])
        cmic.n_features_in_ = content["n_features_in"]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
    return cmic


def plain(value: Any) -> Any:
    """Strict JSON: NaN and infinity become null, and a date or the like becomes its text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def graph_to_json(graph: nx.DiGraph) -> dict[str, Any]:
    return {"nodes": list(graph), "edges": list(graph.edges), "score": graph.graph["score"]}


def graph_from_json(stored: dict[str, Any]) -> nx.DiGraph:
    graph = nx.DiGraph(score=stored["score"])
    graph.add_nodes_from(stored["nodes"])
    graph.add_edges_from(stored["edges"])
    return graph


def effects_from_json(stored: list[dict[str, Any]]) -> pd.DataFrame:
    rows = [{**row, **{k: tuple(row[k]) for k in ("columns", "adjustment")}} for row in stored]
    effects = pd.DataFrame(rows, columns=EFFECT_COLUMNS)
    return effects.astype(dict.fromkeys(_NUMBERS, float)) if rows else effects


def _settings(stored: dict[str, Any], kinds: dict[Any, str]) -> dict[str, Any]:
    def condition(column: Any, wanted: Any) -> Any:
        return tuple(wanted) if isinstance(wanted, list) and kinds[column] != "category" else wanted

    own = stored["extra_concepts"].items()
    specs = {name: {c: condition(c, wanted) for c, wanted in pairs} for name, pairs in own}
    edges = {key: tuple(map(tuple, stored[key] or ())) for key in ("forbidden", "hidden")}
    return {**stored, **edges, "extra_concepts": specs if specs else None}


def _condition(fields: dict[str, Any]) -> Condition:
    if "levels" in fields:
        return Levels(**{**fields, "levels": tuple(fields["levels"])})
    return Interval(**{key: value for key, value in fields.items() if value is not None})

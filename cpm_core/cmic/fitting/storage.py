"""The saved form of a fitted `CMIC`: one JSON file, which holds no model and no rows."""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from cpm_core.cmic.columns import Feature
from cpm_core.cmic.concepts import Concepts
from cpm_core.cmic.conditions import Condition, Interval, Levels, Rule
from cpm_core.cmic.fitting.searches import SearchAccount
from cpm_core.cmic.fitting.tables import EDIT_COLUMNS, as_curves, as_effects
from cpm_core.cmic.structure import SINK
from cpm_core.errors import InputError
from cpm_core.files import digest, plain, read_versioned_json, write_json
from cpm_core.names import fold

FORMAT_VERSION = 3
FILE_NAME = "cmic.json"


def save(cmic: BaseEstimator, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder, and {FILE_NAME} is written in it.")
    concepts = cmic.concepts_
    settings = cmic.get_params(deep=False)
    del settings["model"]
    own = (settings["extra_concepts"] or {}).items()
    settings["extra_concepts"] = {name: _spec_to_json(spec) for name, spec in own}
    content = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "n_features_in": cmic.n_features_in_,
        "columns": list(cmic._kinds.items()),
        "classes": cmic.classes_,
        "meanings": {n: list(map(asdict, r.conditions)) for n, r in concepts.meanings.items()},
        "alternatives": {
            name: [list(map(asdict, other.conditions)) for other in rule.alternatives]
            for name, rule in concepts.meanings.items()
            if rule.alternatives
        },
        "features": list(map(astuple, concepts.features)),
        "detectors": concepts.detectors,
        "graph": graph_to_json(cmic.graph_),
        "effects": cmic.effects_.to_dict("records"),
        "curves": cmic.curves_.to_dict("records"),
        "completeness": cmic.completeness_,
        "search": cmic.search_ and asdict(cmic.search_),
        "notes": cmic.notes_,
        "unread": cmic.unread_,
    }
    content = plain(content)
    write_json(folder / FILE_NAME, content | {"checksum": digest(content)})


def load(cls: type[BaseEstimator], folder: Path, model: Any) -> BaseEstimator:
    path = folder if folder.is_file() else folder / FILE_NAME
    content = read_versioned_json(path, "saved CMIC explanation", FORMAT_VERSION)
    try:
        if content["format_version"] > 1 and content.pop("checksum") != digest(content):
            raise ValueError("it was changed after it was saved")
        cmic = cls(model, **_settings(content["settings"], dict(content["columns"])))
        cmic._kinds = dict(content["columns"])
        alternatives = content.get("alternatives", {})
        cmic.concepts_ = Concepts(
            {n: _rule(parts, alternatives.get(n, [])) for n, parts in content["meanings"].items()},
            {name: list(weights) for name, weights in content["detectors"].items()},
            tuple(Feature(*fields) for fields in content["features"]),
        )
        cmic.graph_ = graph_from_json(content["graph"])
        cmic.effects_ = effects_from_json(content["effects"])
        cmic.curves_ = as_curves([_point(p, cmic._kinds) for p in content.get("curves", [])])
        cmic.edits_ = pd.DataFrame(columns=EDIT_COLUMNS)
        cmic.completeness_ = float(np.array(content["completeness"], dtype=float))
        cmic.search_ = SearchAccount(**content["search"]) if content.get("search") else None
        cmic.classes_ = tuple(content["classes"])
        cmic.notes_ = list(content["notes"])
        cmic.unread_ = tuple(content.get("unread", ()))
        cmic.n_features_in_ = content["n_features_in"]
        _require_agreement(cmic)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
    return cmic


def _require_agreement(cmic: BaseEstimator) -> None:
    """Version 1 has no checksum, but it names each concept in several places."""
    concepts = cmic.concepts_
    meanings = {(name, str(rule)) for name, rule in concepts.meanings.items()}
    stated = set(zip(cmic.effects_["concept"], cmic.effects_["meaning"], strict=True))
    if meanings != stated or set(cmic.graph_) != {*concepts.meanings, SINK}:
        raise ValueError("its rules, graph and effects are not of the same concepts")
    found = concepts.meanings.keys() - (cmic.extra_concepts or {})
    clusters = found if fold(cmic.concepts) == "clusters" else set()
    sizes = {name: len(weights) - 1 for name, weights in concepts.detectors.items()}
    if sizes != dict.fromkeys(clusters, len(concepts.features)):
        raise ValueError("a cluster's detector is incomplete")
    if not set(concepts.columns) <= set(cmic._kinds):
        raise ValueError("a column is not listed")


def graph_to_json(graph: nx.DiGraph) -> dict[str, Any]:
    return {"nodes": list(graph), "edges": list(graph.edges), "score": graph.graph["score"]}


def graph_from_json(stored: dict[str, Any]) -> nx.DiGraph:
    graph = nx.DiGraph(score=stored["score"])
    graph.add_nodes_from(stored["nodes"])
    graph.add_edges_from(stored["edges"])
    return graph


def effects_from_json(stored: list[dict[str, Any]]) -> pd.DataFrame:
    lists = ("columns", "adjustment", "companions")
    return as_effects([row | {key: tuple(row.get(key, ())) for key in lists} for row in stored])


def _point(stored: dict[str, Any], kinds: dict[Any, Any]) -> dict[str, Any]:
    is_date = kinds[stored["column"]] == "date"
    return stored | {"value": pd.Timestamp(stored["value"])} if is_date else stored


def _spec_to_json(spec: Any) -> Any:
    """As pairs, because a column's name may be a number and a JSON key may not."""
    if isinstance(spec, Mapping):
        return list(spec.items())
    return {"or": list(map(_spec_to_json, spec))}


def _settings(stored: dict[str, Any], kinds: dict[Any, str]) -> dict[str, Any]:
    def condition(column: Any, wanted: Any) -> Any:
        return tuple(wanted) if isinstance(wanted, list) and kinds[column] != "category" else wanted

    def spec(stored: Any) -> Any:
        if isinstance(stored, dict):
            return list(map(spec, stored["or"]))
        return {column: condition(column, wanted) for column, wanted in stored}

    specs = {name: spec(one) for name, one in stored["extra_concepts"].items()}
    edges = {key: tuple(map(tuple, stored[key] or ())) for key in ("forbidden", "hidden")}
    roots = tuple(stored.get("roots") or ())
    paper = {"together": False} if fold(stored["concepts"]) == "clusters" else {}
    return {**paper, **stored, **edges, "roots": roots, "extra_concepts": specs if specs else None}


def _rule(conditions: list[dict[str, Any]], alternatives: list[Any]) -> Rule:
    return Rule(tuple(map(_condition, conditions)), tuple(_rule(one, []) for one in alternatives))


def _condition(fields: dict[str, Any]) -> Condition:
    if "levels" in fields:
        return Levels(**{**fields, "levels": tuple(fields["levels"])})
    return Interval(**{key: value for key, value in fields.items() if value is not None})

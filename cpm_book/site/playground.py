"""The recorded outputs behind the book's interactive page, written as a script for it to load.

A script, because a page opened from a file may not fetch JSON.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cpm_book.runs import scores
from cpm_book.runs.cpm_results import MODELS
from cpm_book.runs.records import Record
from cpm_book.runs.spec import Spec
from cpm_core.proxy.settings import METHOD_TITLES

QUOTED = Path("book/play-reviews.json")
SCRIPT = Path("book/_static/play-data.js")
_TABLES = {"bank": "Bank Marketing", "divorce": "Divorce"}


def write_data(source: Path) -> None:
    if (source / QUOTED).is_file():
        quoted = json.loads((source / QUOTED).read_bytes())
        data = {"blackBoxes": black_boxes(quoted), "graphs": graphs()}
        script = f"window.playData = {json.dumps(data, separators=(',', ':'))};\n"
        (source / SCRIPT).write_text(script, encoding="utf-8")


def black_boxes(quoted: dict[str, Any]) -> list[dict[str, Any]]:
    """For each backbone, the black box that has the most of the proxies on human pairs."""
    groups: dict[tuple[str, str], dict[str, Record]] = {}
    for record in scores.text_records():
        spec = record["spec"]
        main = (spec["dataset"], spec["pairs"], spec["profile"]) == ("cebab", "human", "book")
        is_unchanged = not spec["variant"] or Spec(**spec).is_repeat
        if main and is_unchanged and spec["method"] in METHOD_TITLES:
            group = groups.setdefault((spec["backbone"], record["black_box"]), {})
            group.setdefault(spec["method"], record)
    found = []
    for backbone, title in MODELS.items():
        if options := [group for (name, _), group in groups.items() if name == backbone]:
            group = max(options, key=len)
            proxies = {name: group[key] for key, name in METHOD_TITLES.items() if key in group}
            found.append(
                {
                    "name": title,
                    "proxies": {name: one.folder.name for name, one in proxies.items()},
                    "reviews": [*_test_reviews(proxies, quoted), *_own_sentences(proxies)],
                }
            )
    return found


def _rounded(values: np.ndarray) -> list[float]:
    return values.astype(float).round(4).tolist()


def _test_reviews(proxies: dict[str, Record], quoted: dict[str, Any]) -> list[dict[str, Any]]:
    """Test reviews, for which the black box's answer to each edit is known."""
    arrays = next(iter(proxies.values())).arrays
    ids = arrays["test_id"].astype(str).tolist()
    outputs = arrays["test_black_box"]
    reviews = []
    for base in map(ids.index, quoted["originals"]):
        changes = {}
        for pair in np.flatnonzero(arrays["test_base"] == base):
            edit = arrays["test_counterfactual"][pair]
            changes[" ".join(arrays["interventions"][arrays["test_asked"][pair]])] = {
                "edit": quoted["texts"][ids[edit]],
                "after": _rounded(outputs[edit]),
                "effects": {n: _rounded(r.arrays["test_effect"][pair]) for n, r in proxies.items()},
            }
        text = quoted["texts"][ids[base]]
        reviews.append({"text": text, "before": _rounded(outputs[base]), "changes": changes})
    return reviews


def _own_sentences(proxies: dict[str, Record]) -> list[dict[str, Any]]:
    """The book's own sentences, with every what-if and no truth."""
    first = next(iter(proxies.values()))
    reviews = []
    for row, text in enumerate(first["examples"]):
        effects = {name: one.arrays["example_effect"][row] for name, one in proxies.items()}
        changes = {
            " ".join(change): {"effects": {name: _rounded(e[n]) for name, e in effects.items()}}
            for n, change in enumerate(first.arrays["interventions"])
        }
        before = _rounded(first.arrays["example_black_box"][row])
        reviews.append({"text": text, "before": before, "changes": changes, "own": True})
    return reviews


def graphs() -> list[dict[str, Any]]:
    """Each classifier's first run. Bank's published graph has too many nodes to click on."""
    from cpm_book.runs.cmic import recorded_runs
    from cpm_book.runs.cmic_models import CLASSIFIERS
    from cpm_core.cmic.fitting.tables import FLAGS

    shown = [("bank", "default"), ("divorce", "default"), ("divorce", "published")]
    found = []
    for dataset, variant in shown:
        runs = recorded_runs(dataset)
        for classifier in CLASSIFIERS:
            run = next(one for one in runs if one.spec.classifier == classifier)
            concepts = json.loads(run.effects(variant).to_json(orient="index"))
            for row in concepts.values():
                row["flags"] = [f"{f}: {why}" for f, why in FLAGS.items() if f in row["flag"]]
            method = "as published" if variant == "published" else "this book's rules"
            found.append(
                {
                    "name": f"{_TABLES[dataset]}, {classifier}, {method}",
                    "record": run.record.folder.name,
                    "completeness": run.measure(variant, "completeness"),
                    "edges": list(run.graph(variant).edges),
                    "concepts": concepts,
                }
            )
    return found

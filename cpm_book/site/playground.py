"""The models and graphs of the page "Try it", written as a script for it to load.

A script, because a page opened from a file may not fetch JSON.
"""

import json
from base64 import b64encode
from pathlib import Path
from typing import Any

from cpm_book import locations
from cpm_book.runs.records import Record, read_record

PAGE = Path("book/play.md")
MODEL = Path("data/play")  # the record that play_model.py writes
SCRIPT = Path("book/_static/play-data.js")
_TABLES = {"bank": "Bank Marketing", "divorce": "Divorce"}


def write_data(source: Path) -> None:
    if (source / PAGE).is_file():
        data = {"model": model(read_record(locations.project_root() / MODEL)), "graphs": graphs()}
        script = f"window.playData = {json.dumps(data, separators=(',', ':'))};\n"
        (source / SCRIPT).write_text(script, encoding="utf-8")


def model(record: Record) -> dict[str, Any]:
    """What `book/_static/lstm.js` runs."""
    arrays = record.arrays
    names = [key.removeprefix("weights/") for key in arrays if key.startswith("weights/")]
    return {
        "vocabulary": arrays["vocabulary"].tolist(),
        "concepts": list(dict.fromkeys(arrays["interventions"][:, 0].tolist())),
        "values": list(dict.fromkeys(arrays["interventions"][:, 1].tolist())),
        "sliceWidth": record["settings"]["slice_width"],
        "sources": record["sources"],
        "weights": {
            name: {
                "bytes": b64encode(arrays[f"weights/{name}"].tobytes()).decode(),
                "scales": arrays[f"scales/{name}"].tolist(),
            }
            for name in names
        },
    }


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

"""Each record in the site: its two files, and a page that a person can read."""

import shlex
import shutil
from pathlib import Path

from cpm_book.runs.records import ARRAYS, PAGE, RECORD, RESULTS, Record, all_records, record_url
from cpm_explain.reports.templates import fill


def write_records(site: Path, notice: str = "") -> None:
    records = all_records()
    black_boxes = {
        record["weights_sha256"]: record_url(record.path, depth=4)
        for record in records
        if "weights_sha256" in record.content
    }
    for record in records:
        target = site / RESULTS / record.path
        target.mkdir(parents=True, exist_ok=True)
        for name in (RECORD, ARRAYS):
            shutil.copyfile(record.folder / name, target / name)
        (target / PAGE).write_text(_page(record, black_boxes, notice), encoding="utf-8")


def _page(record: Record, black_boxes: dict[str, str], notice: str) -> str:
    content = record.content
    hardware = content.get("hardware", {})
    versions = content.get("versions", {})
    machine = {
        "device": hardware.get("device", "cpu"),
        "processor": hardware.get("processor"),
        "precision": content.get("precision"),
        "seconds": content.get("seconds"),
        "commit": content.get("commit"),
        "libraries": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    scores = {"value": content["metrics"]}
    if "dev_metrics" in content:
        scores = {"test": content["metrics"], "dev": content["dev_metrics"]}
    page = fill(
        "cpm_book/site/templates/record.html",
        name=record.folder.name,
        notice=notice,
        spec=[(name, value) for name, value in content["spec"].items() if value != ""],
        metrics=list(content["metrics"]),
        scores=scores,
        black_box=content.get("black_box", content.get("weights_sha256")),
        black_box_page=black_boxes.get(content.get("black_box", "")),
        machine=[(name, value) for name, value in machine.items() if value],
        arrays_sha256=content["arrays_sha256"],
        command=f"cpm verify --rerun {shlex.quote(record.folder.name)}",
    )
    return str(page)

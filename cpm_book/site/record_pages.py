"""Each record in the site: its two files, and a page that a person can read."""

import shlex
import shutil
from collections import defaultdict
from math import ceil, isnan
from pathlib import Path
from typing import Any, NamedTuple

from cpm_book.datasets.published import published
from cpm_book.ledger import cmic, cpm
from cpm_book.ledger.entry import Line
from cpm_book.ledger.page import LEDGER, anchor
from cpm_book.runs.records import ARRAYS, PAGE, RECORD, RESULTS, Record, all_records, record_url
from cpm_book.runs.rerun import rerun_seconds
from cpm_explain.reports.templates import fill


class _Figure(NamedTuple):
    """A line of the ledger. Its `anchor` is the same there and on each of its records' pages."""

    anchor: str
    item: str
    how: str
    line: Line


def write_records(site: Path, notice: str = "") -> None:
    records = all_records()
    figures = _ledger_figures() if (site / f"{LEDGER}.html").exists() else {}
    black_boxes = {
        record["weights_sha256"]: record_url(record.path, depth=4)
        for record in records
        if "weights_sha256" in record.content
    }
    (site / RESULTS).mkdir(parents=True, exist_ok=True)
    for record in records:
        target = site / RESULTS / record.path
        target.mkdir(parents=True, exist_ok=True)
        for name in (RECORD, ARRAYS):
            shutil.copyfile(record.folder / name, target / name)
        seconds = rerun_seconds(record, records)
        page = _page(
            record,
            notice=notice,
            figures=figures.get(record.path, []),
            black_box_page=black_boxes.get(record.content.get("black_box", "")),
            minutes=None if isnan(seconds) else ceil(seconds / 60),
        )
        (target / PAGE).write_text(page, encoding="utf-8")
    listing = fill("cpm_book/site/templates/records.html", records=records, anchor=anchor)
    (site / RESULTS / PAGE).write_text(str(listing), encoding="utf-8")


def _ledger_figures() -> dict[str, list[_Figure]]:
    """By a record's path, the lines of the ledger that are computed from it."""
    figures = defaultdict(list)
    for paper, entries in {"cpm": cpm.entries(), "cmic": cmic.entries(published("cmic"))}.items():
        for entry in entries:
            for line in entry.lines:
                place = anchor(paper, entry.item, line.label)
                for path in {record.path for record in line.records}:
                    figures[path].append(_Figure(place, entry.item, line.how or entry.how, line))
    return figures


def _page(record: Record, **shown: Any) -> str:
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
        ledger=f"../../../../{LEDGER}.html",
        is_text=content["kind"] != "cmic",
        seed=content["spec"]["seed"],
        spec=[(name, value) for name, value in content["spec"].items() if value != ""],
        metrics=list(content["metrics"]),
        scores=scores,
        black_box=content.get("black_box", content.get("weights_sha256")),
        machine=[(name, value) for name, value in machine.items() if value],
        arrays_sha256=content["arrays_sha256"],
        command=f"cpm verify --rerun {shlex.quote(record.folder.name)}",
        **shown,
    )
    return str(page)

"""Opening a stored report. Its summary is brought up to date here, and nowhere else."""

from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError

from cpm_core.errors import DamagedFile, InputError
from cpm_core.files import read_versioned_json
from cpm_explain.reports.folder import SUMMARY
from cpm_explain.reports.summary import FORMAT_VERSION
from cpm_explain.table.report import TableReport
from cpm_explain.text.findings import title
from cpm_explain.text.report import TextReport


def load_report(folder: str | PathLike[str]) -> TableReport | TextReport:
    """Open a report that any release saved in `folder`. Loading runs no code.

    It prints, shows in a notebook and saves, like one from `explain_table` or `explain_text`.
    """
    folder = Path(folder)
    stored = read_versioned_json(folder / SUMMARY, "report's folder", FORMAT_VERSION)
    try:
        kind, upgrade = _KINDS[stored["command"]]
        if stored["format_version"] < 3:
            stored["quoted"] = True
        report = kind.read(upgrade(stored) | {"format_version": FORMAT_VERSION}, folder)
        # Between them these read the whole summary, so any damage shows now.
        repr(report)
        report._repr_html_()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, UndefinedError) as error:
        raise DamagedFile(
            f"{folder / SUMMARY} is damaged ({error!r}). Restore it, or make the report again."
        ) from error
    return report


def _table_summary(stored: dict[str, Any]) -> dict[str, Any]:
    version = stored["format_version"]
    if version < 2:
        output = "number" if stored["output"] == "number" else "label"
        measure = dict.fromkeys(["class", "threshold", "label_share"])
        stored["measure"] = measure | {"output": output, "because_rare": False}
        stored |= {"curves": [], "own_concepts": {}, "roots": [], "protected": {}}
        stored |= {"input_warnings": [], "row_name": "line"}
        for effect in stored["effects"]:
            effect |= dict.fromkeys(["intervention_low", "intervention_high", "changed", "recurs"])
            effect |= {"rows": round(effect["support"] * stored["rows_explained"])}
            effect |= {"shape": "", "differs": "", "companions": []}
            effect |= {"edits": 0, "example": None, "edit": None}
    if version < 3:
        stored["leaking_columns"] = stored.pop("giveaways")
        stored |= {"search": "", "drivers": [], "outcome_name": None}
        for name, group in stored["protected"].items():
            group["group"] = name
        stored |= {"accuracy": None, "errors": [], "comparison": None, "differences": []}
        for example in stored["examples"]:  # Its changes were of concepts, and not the least.
            changes = [
                {"cells": {name: new for name, _, new in one["cells"]}, "after": one["after"]}
                for one in example["switches"]
                if one["cells"] and one["after"] != one["before"]
            ]
            example |= {"reasons": [], "changes": changes, "searched": None}
        # The findings of version 1 rest on Equation 4, even where there was a model to ask.
        stored["by_experiment"] = version > 1 and stored["model"]["source"] != "prediction"
    return stored


def _text_summary(stored: Any) -> dict[str, Any]:
    version = stored["format_version"]
    if version < 2:  # It made no edits, and its effects are the proxy's.
        stored |= {"output": "classes", "output_range": None, "edits": 0}
        stored |= {"goes_with": [], "shown_edits": []}
        stored["editor"] = {"encoder": None, "accuracy": {}, "declined": {}}
        for effect in stored["effects"]:
            effect["by_proxy"] = effect["effect"]
    if version < 3:
        stored |= {"swaps": [], "found": [], "tried": None, "against": None, "differences": []}
        stored["title"] = title(stored)
    return stored


_KINDS: dict[str, Any] = {
    "explain table": (TableReport, _table_summary),
    "explain text": (TextReport, _text_summary),
}

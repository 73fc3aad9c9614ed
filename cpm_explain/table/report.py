"""`explain_table`: from a table and a model to a report, for Python and for the command."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from cpm_core.errors import InputError
from cpm_core.files import digest, sha256
from cpm_explain.models.files import load_model
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import UserFile, read_file
from cpm_explain.reports import folder
from cpm_explain.reports.folder import Summary
from cpm_explain.table import sentences
from cpm_explain.table.analysis import analyse
from cpm_explain.table.options import TableOptions, TableSettings
from cpm_explain.table.own_concepts import read_concepts


@dataclass(frozen=True, repr=False, eq=False)
class TableReport:
    """What `explain_table` returns. A notebook shows it, and `print` gives its findings.

    `summary`, `effects` and `edits` hold what summary.json, effects.csv and edits.csv do.
    """

    summary: Summary
    effects: pd.DataFrame
    edits: pd.DataFrame

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the report into a new or empty folder, and return the path of its page."""
        from cpm_explain.reports.render import render  # Slow to import.

        run = self.summary["run"]
        with folder.report_folder(Path(out), run) as scratch:
            folder.write_summary(scratch, run, self.summary)
            folder.write_effects(scratch, self.effects)
            if len(self.edits):
                folder.write_csv(scratch / folder.EDITS, self.edits)
            render(Path(__file__).with_name("notebook.md"), scratch, self.summary["title"])
        return Path(out) / folder.PAGE

    def __repr__(self) -> str:
        notes = [f"Note: {warning}" for warning in sentences.warnings(self.summary)]
        return "\n\n".join([*notes, sentences.as_text(self.summary)])

    def _repr_html_(self) -> str:
        from cpm_explain.table.sections import overview

        return overview(self.summary)


def explain_table(
    data: Any,
    model: Any = None,
    *,
    concepts: str | PathLike[str] | Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    **settings: Any,
) -> TableReport:
    """Explain a model of a table, as ``cpm explain table`` does.

    Parameters
    ----------
    data
        A DataFrame, a 2-D array, or the path of a file.
    model
        Anything with ``predict``, a function of a DataFrame, a LightGBM or XGBoost booster, or
        the path of a saved model. Without it, give `prediction` or `target`.
    concepts
        The path of a concepts file, or its lines as a mapping: ``{"older": "age >= 60"}``.
    out
        If given, the report is also saved in this folder.
    **settings
        The command's other flags, with underscores for hyphens. ``--class`` is `class_`, and
        ``--as`` is `as_`.

    Examples
    --------
    >>> rows = pd.DataFrame({"age": range(20, 80), "town": ["a", "b", "c"] * 20})
    >>> report = explain_table(rows, lambda rows: rows["age"] >= 65)
    >>> report.effects[["meaning", "intervention"]]
        meaning  intervention
    0  age ≥ 65           1.0
    """
    if isinstance(model, pd.DataFrame):
        raise InputError("The table comes first: explain_table(data, model).")
    checked = TableSettings.from_keywords(settings)
    checked.require_one_subject(model)
    if isinstance(data, str | PathLike):
        source = Source.of_file(read_file(Path(data), checked.sheet, checked.encoding), Path(data))
    else:
        source = Source.of_frame(data)
    report = _report(
        source, _path(model), _path(concepts), checked.run_model_code, checked, lambda _: None
    )
    if out is not None:
        report.save(out)
    return report


def run_command(file: UserFile, options: TableOptions, say: Callable[[str], None]) -> Summary:
    """Write the report on `file` into `options.out`, and return its summary."""
    options.require_one_subject(options.model)
    files = map(_path, (options.file, options.model, options.concepts))
    run = options.run_digest(*(path and sha256(path) for path in files))
    folder.check_out(options.out, run)
    source = Source.of_file(file, options.file)
    report = _report(source, options.model, options.concepts, options.run_model_code, options, say)
    say("Writing the report.")
    replace(report, summary=report.summary | {"run": run}).save(options.out)
    return report.summary


def _report(
    source: Source,
    model: Any,
    concepts: Any,
    run_model_code: bool,
    settings: TableSettings,
    say: Callable[[str], None],
) -> TableReport:
    source = replace(source, file=source.file.with_missing(settings.missing))
    own = read_concepts(concepts, source)
    name = None
    notes = []
    if isinstance(model, Path):
        name = model.name
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = load_model(model, run_model_code)
        notes = [str(one.message) for one in caught if one.category is InconsistentVersionWarning]
    summary, effects, edits = analyse(source, model, name, own, settings, say)
    summary["notes"] += notes[:1]
    return TableReport(summary | {"run": digest(summary)}, effects, edits)


def _path(given: Any) -> Any:
    """Text is a file's path. Anything else is the thing itself."""
    if not isinstance(given, str | PathLike):
        return given
    if not Path(given).is_file():
        raise InputError(f"{given} is not a file. Give the path of one, or the object itself.")
    return Path(given)

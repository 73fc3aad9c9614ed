"""`explain_table`: from a table and a model to a report, for Python and for the command."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from cpm_core.cmic.fitting.storage import effects_from_json
from cpm_core.errors import InputError
from cpm_core.files import digest, sha256
from cpm_core.names import fold
from cpm_explain.models.files import load_model
from cpm_explain.opening import open_source
from cpm_explain.options import Say
from cpm_explain.reports import folder
from cpm_explain.reports.report import Report
from cpm_explain.table import page, sentences
from cpm_explain.table.analysis import analyse
from cpm_explain.table.inputs import Given
from cpm_explain.table.options import TableSettings
from cpm_explain.table.own_concepts import read_concepts
from cpm_explain.table.summary import TableSummary


class TableReport(Report[TableSummary]):
    """What `explain_table` returns. A notebook shows it, and `print` gives its findings.

    `summary` and `effects` hold what summary.json and effects.csv do. `edits` names real rows, so
    it is saved only with `quote`.
    """

    @classmethod
    def read(cls, summary: TableSummary, source: Path) -> Self:
        effects = effects_from_json([dict(row) for row in summary["effects"]])
        named = any(isinstance(name, str) for name in summary["classes"])
        texts = ["concept", "before", "after"] if named else ["concept"]
        return cls(summary, effects, folder.read_csv(source / folder.EDITS, texts))

    def _opening(self) -> str:
        return sentences.as_text(self.summary)

    def _body(self) -> str:
        return page.body(self.summary)


def explain_table(
    data: Any,
    model: Any = None,
    *,
    against: Any = None,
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
    against
        A second model to compare it with, given in the same way, or the name of a column of its
        outputs.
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
    return make_report(data, model, against, concepts, TableSettings.from_keywords(settings), out)


def make_report(
    data: Any,
    model: Any,
    against: Any,
    concepts: Any,
    settings: TableSettings,
    out: str | PathLike[str] | None,
    say: Say = lambda _: None,
) -> TableReport:
    settings.require_one_subject(model)
    model = _path(model)
    concepts = _path(concepts)
    source = open_source(data, settings, say)
    own = read_concepts(concepts, source)
    is_column = isinstance(against, str) and fold(against) in map(fold, source.file.cells)
    models = [model, against if is_column else _path(against)]
    is_object = any(not isinstance(one, Path | str | None) for one in models)
    contents = [sha256(one) if isinstance(one, Path) else one for one in models]
    saved: list[Any] = [one for one in contents if isinstance(one, str)] or [None]
    run = settings.run_digest(source.about["sha256"], own.texts, own.roots, *saved)
    if out is not None and not is_object:
        folder.check_out(Path(out), run, settings.quote)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        first, second = (_loaded(one, settings) for one in models)
    notes = [str(one.message) for one in caught if one.category is InconsistentVersionWarning]
    summary, effects, edits = analyse(source, first, second, own, settings, say)
    summary["notes"] += notes[:1]
    # A model in memory has no file to tell it by, so its answers do.
    answers = [edits.to_csv(), summary["completeness"], summary["comparison"]]
    summary["run"] = digest([run, *answers]) if is_object else run
    report = TableReport(summary, effects, edits)
    if out is not None:
        say("Writing the report.")
        report.save(out)
    return report


def _loaded(model: Any, settings: TableSettings) -> Given:
    if isinstance(model, Path):
        return Given(load_model(model, settings.run_model_code), model.name)
    return Given(model)


def _path(given: Any) -> Any:
    """Text is a file's path. Anything else is the thing itself."""
    if not isinstance(given, str | PathLike):
        return given
    if not Path(given).is_file():
        raise InputError(f"{given} is not a file. Give the path of one.")
    return Path(given)

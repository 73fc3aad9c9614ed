"""`explain_text`: from texts and a model to a report, for Python and for the command."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import sha256
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_explain.cache import cache_dir
from cpm_explain.models.text.opening import open_model
from cpm_explain.options import Say
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import read_file
from cpm_explain.reports import folder
from cpm_explain.reports.folder import Summary
from cpm_explain.reports.render import render
from cpm_explain.text import findings, page
from cpm_explain.text.analysis import analyse
from cpm_explain.text.inputs import TextInputs, text_inputs
from cpm_explain.text.lengths import within_limit
from cpm_explain.text.options import TextOptions, TextSettings

PROXY = "proxy"
LABELS = "labels.csv"


@dataclass(frozen=True, repr=False, eq=False)
class TextReport:
    """What `explain_text` returns. A notebook shows it, and `print` gives its findings.

    `summary`, `effects`, `edits` and `labels` hold what the files of those names do. `proxy` is
    None for a model that a proxy cannot copy.
    """

    summary: Summary
    effects: pd.DataFrame
    edits: pd.DataFrame
    labels: pd.DataFrame
    proxy: CausalProxy | None

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the report into a new or empty folder, and return the path of its page."""
        run = self.summary["run"]
        with folder.report_folder(Path(out), run) as scratch:
            folder.write_summary(scratch, run, self.summary)
            folder.write_effects(scratch, self.effects)
            for name, table in ((folder.EDITS, self.edits), (LABELS, self.labels)):
                if len(table):
                    folder.write_csv(scratch / name, table)
            if self.proxy is not None:
                self.proxy.save(scratch / PROXY)
            render(Path(__file__).with_name("notebook.md"), scratch, findings.title(self.summary))
        return Path(out) / folder.PAGE

    def __repr__(self) -> str:
        parts = ("findings", "goes_with", "warnings")
        return "\n".join(sentence for part in parts for sentence in self.summary[part])

    def _repr_html_(self) -> str:
        return page.overview(self.summary)


def explain_text(
    data: Any, model: Any, *, out: str | PathLike[str] | None = None, **settings: Any
) -> TextReport:
    """Explain a model of texts, as ``cpm explain text`` does.

    Parameters
    ----------
    data
        A DataFrame with a column of texts, or the path of a file.
    model
        A function from a list of texts to their probabilities, labels or scores; a scikit-learn or
        transformers pipeline; (model, tokenizer); or whatever ``--model`` takes.
    out
        If given, the report is also saved in this folder.
    **settings
        The command's other flags, with underscores for hyphens, such as ``concepts``.

    Examples
    --------
    .. code-block:: python

        report = explain_text(reviews, pipeline, concepts=["food", "service"])
        report.effects
    """
    if isinstance(model, pd.DataFrame):
        raise InputError("The texts come first: explain_text(data, model).")
    checked = TextSettings.from_keywords(settings)
    if isinstance(data, str | PathLike):
        source = Source.of_file(read_file(Path(data), checked.sheet, checked.encoding), Path(data))
    else:
        source = Source.of_frame(data)
    inputs = text_inputs(source.file, checked)
    # The number of calls to an endpoint is worth a warning, since they may cost money.
    say = logging.getLogger(__name__).warning if checked.endpoint else lambda _: None
    return _report(inputs, source.about, model, checked, None if out is None else Path(out), say)


def run_command(inputs: TextInputs, options: TextOptions, say: Say) -> TextReport:
    """Write the report into `options.out`."""
    about = {"name": options.file.name, "sha256": sha256(options.file)}
    return _report(inputs, about, options.model, options, options.out, say)


def _report(
    inputs: TextInputs,
    about: dict[str, Any],
    given: Any,
    settings: TextSettings,
    out: Path | None,
    say: Say,
) -> TextReport:
    model = open_model(given, settings, say)
    if model.limit:
        inputs = within_limit(inputs, model.limit, settings.long)
    run = settings.run_digest(about["sha256"], model.try_out(inputs.texts, settings.seed))
    if out is not None:
        folder.check_out(out, run)
    with _unfinished(run) as work:
        summary, *rest = analyse(inputs, about["name"], model, settings, work, say)
        report = TextReport(summary | {"run": run}, *rest)
        if out is not None:
            say("Writing the report.")
            report.save(out)
    return report


@contextmanager
def _unfinished(run: str) -> Iterator[Path]:
    """A folder that outlives an interrupted run, so that the same command goes on from there."""
    work = cache_dir() / "unfinished" / run[:24]
    try:
        yield work
    except InputError:
        shutil.rmtree(work, ignore_errors=True)
        raise
    shutil.rmtree(work, ignore_errors=True)

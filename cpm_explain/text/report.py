"""`explain_text`: from texts and a model to a report, for Python and for the command."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

import cpm_core
from cpm_core.errors import InputError
from cpm_explain.cache import cache_dir
from cpm_explain.models.text.opening import open_model
from cpm_explain.opening import open_source
from cpm_explain.options import Say
from cpm_explain.reports import folder
from cpm_explain.reports.report import Report
from cpm_explain.text import findings, page
from cpm_explain.text.averages import CHANGE
from cpm_explain.text.inputs import MODEL_LABELLED, text_inputs
from cpm_explain.text.lengths import within_limit
from cpm_explain.text.options import TextSettings
from cpm_explain.text.summary import TextSummary
from cpm_explain.text.swaps import read_swaps
from cpm_explain.text.wording import Wording

PROXY = "proxy"
LABELS = "labels.csv"


@dataclass(frozen=True, repr=False, eq=False)
class TextReport(Report[TextSummary]):
    """What `explain_text` returns. A notebook shows it, and `print` gives its findings.

    `summary` and `effects` hold what the files of those names do. `edits` and `labels` hold real
    texts, so they are saved only with `quote`.
    """

    labels: pd.DataFrame
    _open_proxy: "Callable[[], cpm_core.CausalProxy | None]"

    @cached_property
    def proxy(self) -> "cpm_core.CausalProxy | None":
        """Loaded or trained on first use. None with no concepts, or if none can copy the model."""
        return self._open_proxy()

    @classmethod
    def read(cls, summary: TextSummary, source: Path) -> Self:
        edits = folder.read_csv(source / folder.EDITS, ["text", "edited", *CHANGE])
        labels = folder.read_csv(source / LABELS, ["text", *summary["concepts"], MODEL_LABELLED])
        saved = source.resolve() / PROXY

        def proxy() -> "cpm_core.CausalProxy | None":
            return cpm_core.CausalProxy.load(saved) if saved.is_dir() else None

        return cls(summary, _effects(summary), edits, labels, proxy)

    def _write(self, scratch: Path) -> None:
        super()._write(scratch)
        if self.summary["quoted"]:
            if len(self.labels):
                folder.write_csv(scratch / LABELS, self.labels)
        elif made_up := [edit for edits in self.summary["shown_edits"] for edit in edits]:
            folder.write_csv(scratch / folder.EDITS, pd.DataFrame(made_up))
        if self.summary["method"] and self.proxy is not None:
            self.proxy.save(scratch / PROXY)

    def _opening(self) -> str:
        summary = self.summary
        claims = [one["claim"] for one in summary["differences"]]
        rows = [Wording.of(summary).example(one) for one in summary["examples"] if "line" in one]
        said = [*summary["findings"], *claims, *rows, *summary["goes_with"], *summary["warnings"]]
        return "\n".join(said)

    def _body(self) -> str:
        return page.body(self.summary)


def _effects(summary: TextSummary) -> pd.DataFrame:
    tables = [findings.concept_effects(summary), findings.found_effects(summary).round(4)]
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def explain_text(
    data: Any, model: Any, *, out: str | PathLike[str] | None = None, **settings: Any
) -> TextReport:
    """Explain a model of texts, as ``cpm explain text`` does.

    Parameters
    ----------
    data
        A list of texts, a DataFrame with a column of them, or the path of a file.
    model
        A function from a list of texts to their probabilities, labels or scores; a scikit-learn or
        transformers pipeline; (model, tokenizer); or whatever ``--model`` takes.
    out
        If given, the report is also saved in this folder.
    **settings
        The command's other flags, with underscores for hyphens, such as ``concepts``. With no
        concepts, it finds them. ``against`` is a second model, and ``swaps`` may be a mapping.

    Examples
    --------
    .. code-block:: python

        explain_text(reviews, pipeline)
        explain_text(reviews, pipeline, concepts=["food", "service"]).effects
        explain_text(reviews, pipeline, swaps={"gender": [("he", "she")]}, against=other, row=[3])
    """
    if isinstance(model, pd.DataFrame):
        raise InputError("The texts come first: explain_text(data, model).")
    is_column = isinstance(data, list | tuple | pd.Series | pd.Index | np.ndarray)
    if is_column and np.ndim(data) == 1:
        data = pd.DataFrame({settings.get("text", "text"): data})
    checked = TextSettings.from_keywords(settings)
    # The number of calls to an endpoint is worth a warning, since they may cost money.
    say = logging.getLogger(__name__).warning if checked.endpoint else lambda _: None
    return make_report(data, model, checked, out, say)


def make_report(
    data: Any, given: Any, settings: TextSettings, out: str | PathLike[str] | None, say: Say
) -> TextReport:
    source = open_source(data, settings, say)
    inputs = text_inputs(source.file, settings)
    swaps = {} if settings.swaps is None else read_swaps(settings.swaps)
    # Neither a mistake in the file nor a stored report should wait for what this imports.
    from cpm_explain.text.analysis import analyse

    models = [open_model(given, settings, say)]
    if settings.against is not None:
        models.append(open_model(settings.against, settings, say))
    for model in models:
        if model.limit:
            inputs = within_limit(inputs, model.limit, settings.long)
    digests = [model.try_out(inputs.texts, settings.seed) for model in models]
    run = settings.run_digest(source.about["sha256"], swaps, *digests)
    if out is not None:
        folder.check_out(Path(out), run, settings.quote)
    with _unfinished(run) as work:
        name = source.about["name"]
        summary, edits, labels, trained = analyse(inputs, name, models, swaps, settings, work, say)
        can_train = bool(models[0].cache and inputs.has_concepts and not trained)

        def proxy() -> "cpm_core.CausalProxy | None":
            if not can_train:
                return trained
            return make_report(data, given, replace(settings, proxy=True), None, say).proxy

        report = TextReport(summary | {"run": run}, _effects(summary), edits, labels, proxy)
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

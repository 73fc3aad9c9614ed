"""`explain_text`: from texts and a model to a report, for Python and for the command."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

import cpm_core
from cpm_core.errors import InputError
from cpm_explain.cache import cache_dir
from cpm_explain.opening import open_source
from cpm_explain.options import Say
from cpm_explain.reports import folder
from cpm_explain.reports.report import Report
from cpm_explain.text import page
from cpm_explain.text.averages import CHANGE, FIGURES
from cpm_explain.text.inputs import MODEL_LABELLED, text_inputs
from cpm_explain.text.lengths import within_limit
from cpm_explain.text.options import TextSettings
from cpm_explain.text.summary import TextSummary

PROXY = "proxy"
LABELS = "labels.csv"


@dataclass(frozen=True, repr=False, eq=False)
class TextReport(Report[TextSummary]):
    """What `explain_text` returns. A notebook shows it, and `print` gives its findings.

    `summary` and `effects` hold what the files of those names do. `edits` and `labels` hold real
    texts, so they are saved only with `quote`.
    """

    labels: pd.DataFrame
    _proxy: "cpm_core.CausalProxy | Path | None"

    @cached_property
    def proxy(self) -> "cpm_core.CausalProxy | None":
        """None for a model that a proxy cannot copy. A stored one is loaded on first use."""
        proxy = self._proxy
        return cpm_core.CausalProxy.load(proxy) if isinstance(proxy, Path) else proxy

    @classmethod
    def read(cls, summary: TextSummary, source: Path) -> Self:
        effects = pd.DataFrame(summary["effects"]).astype(dict.fromkeys(FIGURES, float))
        edits = folder.read_csv(source / folder.EDITS, ["text", "edited", *CHANGE])
        labels = folder.read_csv(source / LABELS, ["text", *summary["concepts"], MODEL_LABELLED])
        proxy = source.resolve() / PROXY
        return cls(summary, effects, edits, labels, proxy if proxy.is_dir() else None)

    def _write(self, scratch: Path) -> None:
        super()._write(scratch)
        if self.summary["quoted"]:
            if len(self.labels):
                folder.write_csv(scratch / LABELS, self.labels)
        elif made_up := [edit for edits in self.summary["shown_edits"] for edit in edits]:
            folder.write_csv(scratch / folder.EDITS, pd.DataFrame(made_up))
        if self.proxy is not None:
            self.proxy.save(scratch / PROXY)

    def _opening(self) -> str:
        summary = self.summary
        return "\n".join([*summary["findings"], *summary["goes_with"], *summary["warnings"]])

    def _body(self) -> str:
        return page.body(self.summary)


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
    # The number of calls to an endpoint is worth a warning, since they may cost money.
    say = logging.getLogger(__name__).warning if checked.endpoint else lambda _: None
    return make_report(data, model, checked, out, say)


def make_report(
    data: Any, given: Any, settings: TextSettings, out: str | PathLike[str] | None, say: Say
) -> TextReport:
    source = open_source(data, settings, say)
    inputs = text_inputs(source.file, settings)
    # These import torch, which neither a mistake in the file nor a stored report should wait for.
    from cpm_explain.models.text.opening import open_model
    from cpm_explain.text.analysis import analyse

    model = open_model(given, settings, say)
    if model.limit:
        inputs = within_limit(inputs, model.limit, settings.long)
    run = settings.run_digest(source.about["sha256"], model.try_out(inputs.texts, settings.seed))
    if out is not None:
        folder.check_out(Path(out), run, settings.quote)
    with _unfinished(run) as work:
        summary, *rest = analyse(inputs, source.about["name"], model, settings, work, say)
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

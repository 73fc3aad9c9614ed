"""What every report can do: print its findings, show its page, and save its folder."""

import re
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from cpm_core.files import write_json
from cpm_explain.reports import blocks, folder
from cpm_explain.reports.summary import Summary
from cpm_explain.reports.templates import fill

KindOfSummary = TypeVar("KindOfSummary", bound=Summary)


@dataclass(frozen=True, repr=False, eq=False)
class Report(ABC, Generic[KindOfSummary]):
    summary: KindOfSummary
    effects: pd.DataFrame
    edits: pd.DataFrame

    @abstractmethod
    def _opening(self) -> str:
        """The findings and warnings, as plain text."""

    @abstractmethod
    def _body(self) -> str:
        """The whole page, as HTML."""

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the report into a new or empty folder, or its own, and return its page's path."""
        names = folder.write(Path(out), self.summary["run"], self.summary["quoted"], self._write)
        return Path(out) / names[folder.PAGE]

    def _write(self, scratch: Path) -> None:
        write_json(scratch / folder.SUMMARY, self.summary)
        folder.write_csv(scratch / folder.EFFECTS, self.effects)
        if self.summary["quoted"] and len(self.edits):
            folder.write_csv(scratch / folder.EDITS, self.edits)
        body = self._repr_html_()
        folder.write_notebook(scratch / folder.NOTEBOOK, body, self._opening())
        page = fill("cpm_explain/reports/page.html", title=self.summary["title"], body=body)
        (scratch / folder.PAGE).write_text(str(page), encoding="utf-8", newline="\n")

    @cached_property
    def _html(self) -> str:
        return blocks.protected(self._body())

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        # A cell may hold a terminal's control codes, and a console's encoding may lack ≥. The
        # command sets its own stream to escape such letters, but a library may not.
        text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", self._opening())
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)

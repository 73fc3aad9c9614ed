"""All that a report knows of a text model, whatever kind it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.progress import bar
from cpm_core.repeatable import TEXTS_ASKED_TWICE, TOLERANCE, require_repeatable
from cpm_explain.models.text.answers import Answers, refuse_constant
from cpm_explain.models.text.outputs import as_answers, as_rows
from cpm_explain.models.text.tokens import TokenLimit

if TYPE_CHECKING:
    from cpm_core.proxy.black_box import BlackBoxCache

REPEATED_CALLS = TEXTS_ASKED_TWICE + TEXTS_ASKED_TWICE // 10  # made to see that the answers repeat
_TEXTS_AT_ONCE = 256
TEXTS_TRIED = 300


@dataclass
class TextModel:
    """`function` maps a list of texts to an answer for each."""

    name: str
    function: Callable[[list[str]], Any]
    classes: list[str] = field(default_factory=list)  # as the user names them
    output: str | None = None  # what its numbers are, if the user or the model has said
    limit: TokenLimit | None = None
    cache: "BlackBoxCache | None" = None  # for training a proxy, if one can copy this model
    fingerprint: str = ""  # if there is a better one than a digest of its answers
    warnings: list[str] = field(default_factory=list)  # about the answers that it has given
    _known: dict[str, Any] = field(default_factory=dict, init=False)

    def ask(self, texts: list[str]) -> Answers:
        """Its answers to these texts and to all earlier ones. It is asked about none twice."""
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        known = self._known | dict(zip(new, self._rows(new), strict=True))
        answers = as_answers(list(known.values()), list(known), self.classes, self.output)
        self._known = known
        return answers

    def _rows(self, texts: list[str]) -> list[Any]:
        read = [self.limit.cut(text) for text in texts] if self.limit else texts
        rows = []
        with bar("Asking the model", len(texts), "text") as progress:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                some = read[start : start + _TEXTS_AT_ONCE]
                rows += as_rows(self._call(some), len(some))
                progress.update(len(some))
        return rows

    def _call(self, texts: list[str]) -> Any:
        try:
            return self.function(list(texts))
        except InputError:
            raise
        except Exception as error:  # It is the user's code, which can raise anything.
            raise InputError(
                f"{self.name} failed on a list of {len(texts)} texts "
                f"({type(error).__name__}: {str(error)[:200]}). It must take such a list."
            ) from error

    def try_out(self, texts: list[str], seed: int) -> str:
        """Refuse a constant or unrepeatable model before any long work. Returns a digest of it."""
        order = np.random.default_rng(seed).permutation(len(texts))
        tried = [texts[number] for number in order[:TEXTS_TRIED]]
        first = self.ask(tried)
        rows = list(self._known.values())
        refuse_constant(first)

        def ask_again(places: np.ndarray) -> np.ndarray:
            # Read beside the first answers, since a few may not show what kind they are.
            some = [tried[place] for place in places]
            both = as_answers(rows + self._rows(some), tried + some, self.classes, self.output)
            return both.table.reindex(columns=first.classes).to_numpy()[len(rows) :]

        outputs = first.table.to_numpy()
        tolerance = TOLERANCE * max(1, np.ptp(outputs))
        require_repeatable(ask_again, outputs[:TEXTS_ASKED_TWICE], "text", tolerance)
        return self.fingerprint or digest(first.table.round(3).to_dict("list"))

"""Editing labelled texts with the splice editor, in rounds, until the effects are clear."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from cpm_core.errors import InputError
from cpm_explain.models.text.answers import SCORE, Answers
from cpm_explain.models.text.model import TextModel
from cpm_explain.options import Say
from cpm_explain.text.averages import CHANGE
from cpm_explain.text.inputs import first_rows
from cpm_explain.text.options import TextSettings
from cpm_explain.text.pairs import EDIT_COLUMNS
from cpm_explain.text.verdicts import judged, leading, one_class_each

if TYPE_CHECKING:
    from cpm_core.proxy.splice.editor import ConceptEditor

MOST_EDITS = 120  # for the change that a concept's finding is about
_OTHER_EDITS = 60  # for any other change; also the fewest for a finding, which may rest on flips
_ROUND = 30
_NARROW = 0.04  # Half an interval's width is narrow below this,
_NARROW_SHARE = 0.3  # or, if no finding quotes it, below this share of the effect.
# The editor reads every clause that it is given, so it gets a sample. A proxy needs more.
_MOST_CHARACTERS = {False: 180_000, True: 600_000}
_FEWEST_TEXTS = 300
_COLUMNS = [*EDIT_COLUMNS, "control"]

Change = tuple[str, str, str]


@dataclass(frozen=True)
class Spliced:
    """`is_checked` marks the `edits` whose control edit the model was asked about."""

    edits: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))
    editor: ConceptEditor | None = None
    declined: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def splice(labels: pd.DataFrame, model: TextModel, settings: TextSettings, say: Say) -> Spliced:
    """Fit the editor on the texts that index `labels`, which are in random order, and edit some."""
    from cpm_core.proxy.splice.editor import ConceptEditor  # It imports torch.

    lengths = labels.index.str.len().to_numpy().cumsum()
    fitting = max((lengths <= _MOST_CHARACTERS[settings.proxy]).sum(), 10 * (settings.edits or 0))
    some = labels.iloc[first_rows(labels, [[name] for name in labels], max(fitting, _FEWEST_TEXTS))]
    editor = ConceptEditor(settings.seed, encoder=settings.encoder)
    try:
        editor.fit(some.reset_index(names="text"))
    except InputError:
        if settings.pairs or settings.encoder != TextSettings.encoder:
            raise
        # A model in a folder can still be explained with no network.
        reason = "Its encoder could not be downloaded. Connect once, or give --encoder a folder."
        return Spliced(declined=dict.fromkeys(labels, reason))
    notes = [
        f"The splice editor could not tell {', '.join(map(repr, values))} from the other values of "
        f"{concept!r}, so no edit sets that."
        for concept, values in editor.left_out_.items()
        if values
    ]
    if len(some) < len(labels):
        notes.append(f"The splice editor was given a sample of {len(some):,} texts.")
    rounds = _Rounds(editor, some, model, settings)
    most = len(labels) + 2 * len(rounds.waiting) * (settings.edits or MOST_EDITS)
    say(f"Editing the texts, with at most {most:,} calls to the model.")
    return Spliced(rounds.run(), editor, editor.declined_, tuple(notes))


class _Rounds:
    def __init__(
        self, editor: ConceptEditor, labels: pd.DataFrame, model: TextModel, settings: TextSettings
    ) -> None:
        self.editor = editor
        self.model = model
        self.settings = settings
        self.rows: list[tuple[str, ...]] = []
        self.checked: set[Change] = set()
        # The changes take their texts in one order, so that the model is asked about fewer.
        self.waiting: dict[Change, list[str]] = {}
        readings = editor.read(labels.index).set_index(labels.index)
        for concept, values in editor.concepts_.items():
            # Where the label and the editor's reading differ, one of them is wrong.
            agreed = labels[concept].isna() | (labels[concept] == readings[concept])
            for base_value, texts in readings[agreed].groupby(concept).groups.items():
                for value in values:
                    if value != base_value:
                        self.waiting[concept, str(base_value), value] = list(texts)

    def run(self) -> pd.DataFrame:
        fixed = self.settings.edits or (MOST_EDITS if self.settings.proxy else None)
        wanted = dict.fromkeys(self.waiting, fixed or _ROUND)
        while True:
            for change, count in wanted.items():
                self._edit(change, count)
            edits = pd.DataFrame(self.rows, columns=_COLUMNS)
            if edits.empty:
                return edits
            edits["is_checked"] = pd.MultiIndex.from_frame(edits[CHANGE]).isin(list(self.checked))
            controls = edits["control"][edits["is_checked"]]
            answers = self.model.ask([*edits["text"], *edits["counterfactual"], *controls])
            table = judged(answers.answered(edits), answers)
            changes = one_class_each(table, answers.kind, answers.classes).set_index(CHANGE)
            quoted = set(leading(changes.reset_index()).set_index(CHANGE).index)
            wanted = {} if fixed else self._unclear(changes, quoted, answers)
            if not wanted and quoted <= self.checked:
                return edits
            # Only a finding needs its control. One that fails gives way to the next change.
            if not wanted:
                self.checked |= quoted

    def _unclear(
        self, changes: pd.DataFrame, quoted: set[Change], answers: Answers
    ) -> dict[Change, int]:
        """How many more edits to make of each change."""
        narrow = _NARROW * (answers.spread if answers.kind == SCORE else 1)
        wanted = {}
        for change, row in zip(changes.index, changes.itertuples(), strict=True):
            made = int(row.edits)
            most = MOST_EDITS if change in quoted and row.margin > narrow else _OTHER_EDITS
            is_narrow = row.margin <= max(narrow, _NARROW_SHARE * abs(row.effect))
            if made < most and self.waiting[change] and (change in quoted or not is_narrow):
                wanted[change] = min(_ROUND, most - made)
        return wanted

    def _edit(self, change: Change, count: int) -> None:
        """Make `count` edits, but give up on a change that few texts allow."""
        concept, _, value = change
        limit = self.model.limit if self.settings.long != "truncate" else None
        goal = len(self.rows) + count
        for _ in range(3):
            texts = self.waiting[change][: goal - len(self.rows)]
            del self.waiting[change][: len(texts)]
            edits = self.editor.controlled_edits(texts, concept, value, 1) if texts else []
            for text, made in zip(texts, edits, strict=True):
                if made and (not limit or limit.fits(made[0].text)):
                    self.rows.append((text, made[0].text, *change, made[0].control or text))

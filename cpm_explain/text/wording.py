"""How a text report writes its figures, and the sentences that state an edit's effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cpm_explain.models.text.answers import SCORE
from cpm_explain.text import verdicts
from cpm_explain.text.summary import PATTERN, TOPIC, WORDS, Example, Found, TextSummary

_MOST_QUOTED = 6


def quoted(words: Sequence[str]) -> str:
    """Such as: “a”, “b” or “c”."""
    names = [f"“{word}”" for word in words[:_MOST_QUOTED]]
    rest = len(words) - _MOST_QUOTED
    *others, last = names + [f"{rest} more like them"] * (rest > 0)
    return f"{', '.join(others)} or {last}" if others else last


@dataclass(frozen=True)
class Wording:
    """A change in a probability is in percentage points, and one in a score in its own unit."""

    output: str
    output_range: float | None

    @classmethod
    def of(cls, summary: TextSummary) -> Self:
        return cls(summary["output"], summary["output_range"])

    @property
    def is_score(self) -> bool:
        return self.output == SCORE

    @property
    def range(self) -> float:
        """What the thresholds are shares of."""
        return (self.output_range or 1.0) if self.is_score else 1.0

    @property
    def unit(self) -> str:
        return "" if self.is_score else ", in percentage points"

    def number(self, change: float, sign: str = "+") -> str:
        if self.is_score:
            decimals = max(2, 2 - int(np.log10(max(self.range, 1e-6))))
        else:
            change *= 100
            decimals = int(0 < abs(change) < 9.5)
        return f"{change:{sign if change else ''}z.{decimals}f}".replace("-", "−")

    def amount(self, change: float, sign: str = "") -> str:
        return self.number(change, sign) + " percentage points" * (not self.is_score)

    def level(self, value: float) -> str:
        return self.number(value, "") if self.is_score else f"{value:.0%}"

    def interval(self, middle: Any, low: Any = None, high: Any = None) -> str:
        """Such as "+12 (+10 to +14)"."""
        if pd.isna(middle):
            return ""
        ends = (
            "" if pd.isna(low) or low == high else f" ({self.number(low)} to {self.number(high)})"
        )
        return self.number(middle) + ends

    def outcome(self, name: str) -> str:
        if self.is_score:
            return "the score" if name == SCORE else f"the output “{name}”"
        return f"the probability of “{name}”"

    def moves(self, row: Any) -> str:
        verb = "raises" if row["effect"] > 0 else "lowers"
        return f"{verb} {self.outcome(row['class'])} by {self.amount(abs(row['effect']))}"

    def flips(self, row: Any) -> str:
        edits = int(row["edits"])
        count = round(row["changed"] * edits)
        gained, lost = int(row["gained"]), int(row["lost"])
        what = "move it by over a tenth of its range" if self.is_score else "change the decision"
        if not count:
            return f"Of {edits:,} edits, none {what}."
        ways = f"{gained:,} to “{row['class']}” and {lost:,} away from it"
        if self.is_score:
            ways = f"{gained:,} up and {lost:,} down"
        if others := count - gained - lost:
            ways += f", and {others:,} among the other classes"
        return f"Of {edits:,} edits, {count:,} {what}: {ways}."

    def step(self, row: Any) -> str:
        start = f"from “{row['base_value']}” " if row["base_value"] else ""
        return f"{start}to “{row['value']}”"

    def effect(self, row: Any) -> str:
        """What a change of a concept does, in one sentence."""
        concept = f"“{row['concept']}”"
        outcome = self.outcome(row["class"])
        if row["verdict"] == verdicts.CLEAR:
            return f"Changing {concept} {self.step(row)} {self.moves(row)} on average."
        if row["verdict"] == verdicts.SOME_TEXTS:
            return (
                f"Changing {concept} {self.step(row)} matters in some texts: on average it moves "
                f"{outcome} by {self.amount(row['moved'])} up or down, and by "
                f"{self.number(row['effect'])} on balance."
            )
        has_control = pd.notna(row["control"])
        said = {
            verdicts.SMALL: f"has a small effect, under {self.amount(self.small)}",
            verdicts.UNCLEAR: "cannot be told from chance" + " or from rewording" * has_control,
            verdicts.NOTHING: "has no clear effect",
        }[row["verdict"]]
        control = f", and a control edit by {self.number(row['control'])}" if has_control else ""
        return (
            f"{concept} {said}: editing it {self.step(row)} moves {outcome} by "
            f"{self.amount(row['effect'], '+')} on average{control}."
        )

    @property
    def small(self) -> float:
        return verdicts.SMALL_EFFECT * self.range

    def found(self, one: Found) -> str:
        """What a word, pattern or topic does, in one sentence."""
        subject = {
            WORDS: f"Having the word {quoted(one['members'])}",
            PATTERN: f"Having {one['name']}",
            TOPIC: f"What a text says on the topic “{one['name']}”",
        }[one["kind"]]
        if not one["both_ways"]:
            return f"{subject} {self.moves(one)} on average."
        size = self.amount(one["effect"] if one["kind"] == TOPIC else one["moved"])
        return f"{subject} moves {self.outcome(one['class'])} up or down, by {size} on average."

    def prediction(self, example: Example) -> str:
        level = self.level(example["probability"])
        if self.is_score:
            return f"The model gives {level} as {self.outcome(example['prediction'])}"
        return f"The model says “{example['prediction']}” ({level})"

    def what_ifs(self, example: Example) -> pd.DataFrame:
        table = pd.DataFrame(example["what_ifs"])
        changes = list(map(self.interval, table["change"], table["low"], table["high"]))
        table = table[["concept", "value", "prediction"]].assign(Change=changes)
        table.columns = ["If", "were", "it would say", "Change"]
        return table.loc[:, (table != "").any()]

    def example(self, example: Example) -> str:
        """One text's measured explanation, for a terminal."""
        scores = pd.Series(example["attribution"], example["words"])
        scores = scores[scores != 0].sort_values(key=abs, ascending=False, kind="stable").head(5)
        falls = [f"“{word.removeprefix('##')}” {self.number(-one)}" for word, one in scores.items()]
        start = f"Row {example['line']}: " if "line" in example else ""
        lines = [
            f"{start}{self.prediction(example)}. How that changes without one word{self.unit}: "
            f"{', '.join(falls) or 'not at all'}."
        ]
        if example["what_ifs"]:
            lines.append(self.what_ifs(example).to_string(index=False, max_colwidth=60))
        return "\n".join(lines)

    def disagreement(self, count: int, texts: int, name: str, only: list[int]) -> str:
        if self.is_score:
            return (
                f"The two models differ by over a tenth of the range on {count:,} of {texts:,} "
                f"texts. The first is higher on {only[0]:,}, and the second on {only[1]:,}."
            )
        return (
            f"The two models decide differently on {count:,} of {texts:,} texts. Only the first "
            f"says “{name}” on {only[0]:,}, and only the second on {only[1]:,}."
        )

    def difference(
        self, edits: pd.DataFrame, name: str, means: tuple, flips: list, is_size: bool
    ) -> str:
        row = edits.iloc[0].fillna("")
        subject = f"Changing “{row['concept']}” {self.step(row)}"
        if row["sign"]:  # Only what was found has one.
            kind = {WORDS: "word", PATTERN: "pattern", TOPIC: "topic"}[row["value"]]
            subject = f"The {kind} “{row['concept']}”"
        way, sign = (" up or down", "") if is_size or (edits["sign"] < 0).any() else ("", "+")
        first, second = (f"{one['gained']:,} up and {one['lost']:,} down" for one in flips)
        return (
            f"{subject} moves {self.outcome(name)}{way} by {self.amount(means[0], sign)} in the "
            f"first model, and by {self.number(means[1], sign)} in the second. Of {len(edits):,} "
            f"edits, it flips {first} in the first, and {second} in the second."
        )

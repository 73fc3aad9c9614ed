"""The options of `cpm explain table`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_explain.options import MAX_EXAMPLES, File, Out, Settings

MAX_CONCEPTS = 40
OUTPUTS = ("label", "probability", "log-odds")
Columns = list[str] | None


@dataclass(kw_only=True)
class TableSettings(Settings):
    """What to explain and how, for a file or a DataFrame."""

    prediction: Annotated[
        str | None, Option(metavar="COL", help="A column of a model's outputs.")
    ] = None
    target: Annotated[
        str | None,
        Option(metavar="COL", help="Fit gradient boosting to this column, and explain that."),
    ] = None
    output: Annotated[
        str | None,
        Option(help="label, probability or log-odds. Default: label, unless that is rare."),
    ] = None
    class_: Annotated[
        str | None, Option("--class", metavar="NAME", help="Explain this class against the rest.")
    ] = None
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Give the class as the label from this probability up."),
    ] = None
    protected: Annotated[
        Columns,
        Option(metavar="COLS", help="Compare each column's groups, and split each gap by column."),
    ] = None
    truth: Annotated[
        str | None, Option(metavar="COL", help="The true outcome, to find where the model errs.")
    ] = None
    together: Annotated[
        Columns, Option(metavar="A,B", help="These columns are one thing. May be repeated.")
    ] = None
    fixed: Annotated[
        Columns, Option(metavar="COLS", help="What a person cannot change, for --row.")
    ] = None
    as_: Annotated[str, Option("--as", help="Whether the predictions are classes or a number.")] = (
        "auto"
    )
    ignore: Annotated[Columns, Option(metavar="COLS", help="Leave these columns out.")] = None
    keep: Annotated[
        Columns, Option(metavar="COLS", help="Use these though they look like ids or free text.")
    ] = None
    categorical: Annotated[
        Columns, Option(metavar="COLS", help="These columns' numbers are codes, not amounts.")
    ] = None
    model_input: Annotated[
        list[str] | None,
        Option(metavar="COL=FORM", help="How the model takes a column, if that is in doubt."),
    ] = None
    row: Annotated[
        list[int] | None,
        Option(metavar="LINE", help="Explain the row on this line of the file. May be repeated."),
    ] = None
    examples: Annotated[
        int, Option(min=0, max=MAX_EXAMPLES, help="How many rows to show, without --row.")
    ] = 3
    max_concepts: Annotated[
        int | None, Option(min=1, max=MAX_CONCEPTS, help="Default: 12, or more for many classes.")
    ] = None
    decimal: Annotated[str | None, Option(help="point or comma, if 1.234 could be either.")] = None
    dates: Annotated[
        str | None, Option(help="day-first or month-first, if 01/02/2024 could be either.")
    ] = None

    def __post_init__(self) -> None:
        given: Any = self.together
        super().__post_init__()
        if isinstance(given, list | tuple):  # From Python, each may be a list of columns.
            self.together = list(given)
        self.as_ = choose(self.as_, ("auto", "classes", "number"), "value of --as")
        if self.output is not None:
            self.output = choose(self.output, OUTPUTS, "value of --output")
        if self.threshold is not None:
            if not (isinstance(self.threshold, int | float) and 0 < self.threshold < 1):
                raise InputError(
                    f"--threshold is a probability between 0 and 1, such as 0.2: {self.threshold}."
                )
            if self.output not in (None, "label"):
                raise InputError(
                    f"--threshold makes a label, so it cannot go with --output {self.output}. "
                    "Leave out one of them."
                )
        if self.as_ == "number" and self.output == "label":
            raise InputError("A label is not a number. Leave out --as number or --output label.")

    def require_one_subject(self, model: object) -> None:
        if sum(one is not None for one in (self.prediction, self.target, model)) != 1:
            raise InputError(
                "Say what to explain with exactly one of --prediction COL (a column of a model's "
                "outputs), --model FILE (a saved model) or --target COL (a column to fit one to)."
            )


@dataclass
class TableOptions(TableSettings):
    """The settings, and the flags that name a file."""

    file: File
    out: Out
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="A model saved by skops, LightGBM or XGBoost."),
    ] = None
    against: Annotated[
        str | None,
        Option(metavar="MODEL", help="A second saved model, or a column of its outputs."),
    ] = None
    concepts: Annotated[
        Path | None,
        Option(metavar="FILE", help="Your own, one to a line: 'older: age >= 60 or job = retired'"),
    ] = None

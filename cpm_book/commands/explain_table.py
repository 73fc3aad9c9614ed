"""`cpm explain table`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cpm_book.commands import say
from cpm_book.commands.file_options import Encoding, File, Out, Sheet

_MOST_EXAMPLES = 20
Text = str | None
Columns = list[str] | None


def register(explain: typer.Typer) -> None:
    explain.command()(table)


def table(
    file: File,
    out: Out,
    prediction: Annotated[
        Text, Option(metavar="COL", help="A column of a model's outputs.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="A scikit-learn model, saved with skops.")
    ] = None,
    target: Annotated[
        Text, Option(metavar="COL", help="Fit gradient boosting to this column, and explain that.")
    ] = None,
    run_model_code: Annotated[
        bool,
        Option(
            "--run-model-code",
            help="Let --model be a pickle or joblib file. Loading one runs any code in it.",
        ),
    ] = False,
    output: Annotated[
        str, Option("--as", help="Whether the predictions are classes or a number.")
    ] = "auto",
    ignore: Annotated[Columns, Option(metavar="COLS", help="Leave these columns out.")] = None,
    keep: Annotated[
        Columns, Option(metavar="COLS", help="Use these though they look like ids or free text.")
    ] = None,
    categorical: Annotated[
        Columns, Option(metavar="COLS", help="These columns' numbers are codes, not amounts.")
    ] = None,
    row: Annotated[
        list[int] | None,
        Option(metavar="LINE", help="Explain the row on this line of the file. May be repeated."),
    ] = None,
    examples: Annotated[
        int, Option(min=0, max=_MOST_EXAMPLES, help="How many rows to show, without --row.")
    ] = 3,
    max_concepts: Annotated[
        int | None, Option(min=1, max=40, help="Default: 12, or two for each class.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Annotated[Text, Option(help="point or comma, if 1.234 could be either.")] = None,
    dates: Annotated[
        Text, Option(help="day-first or month-first, if 01/02/2024 could be either.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Explain a model of a table by concepts. Give --prediction, --model or --target."""
    from cpm_explain.reading.user_files import read_file
    from cpm_explain.table.options import Request

    request = Request(
        file=file,
        prediction=prediction,
        target=target,
        model=model,
        run_model_code=run_model_code,
        output=output,
        ignore=tuple(ignore or ()),
        keep=tuple(keep or ()),
        categorical=tuple(categorical or ()),
        row=tuple(row or ()),
        examples=examples,
        max_concepts=max_concepts,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        dates=dates,
        seed=seed,
    )
    contents = read_file(file, sheet, encoding)
    from cpm_explain.reports.folder import PAGE
    from cpm_explain.table import sentences
    from cpm_explain.table.report import explain_table

    summary = explain_table(contents, request, out, say)
    for warning in sentences.warnings(summary):
        say(f"Note: {warning}")
    claims = "\n".join(f"- {finding['claim']}" for finding in summary["findings"])
    said = [sentences.subject(summary), claims, sentences.coverage(summary)]
    text = "\n\n".join([*said, f"Open {(out / PAGE).resolve().as_uri()}"])
    # A console's encoding may lack ≥, and a cell may hold a terminal's control codes.
    shown = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    print(shown.encode(code := sys.stdout.encoding or "utf-8", "backslashreplace").decode(code))

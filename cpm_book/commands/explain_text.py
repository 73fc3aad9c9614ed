"""`cpm explain text`."""

from typing import Annotated

import typer
from typer import Option

from cpm_book.commands import say
from cpm_book.commands.file_options import Encoding, File, Out, Sheet
from cpm_explain.text.options import LABELLER, MAX_TEXTS, MAX_TEXTS_TO_LABEL, TextRequest


def register(explain: typer.Typer) -> None:
    explain.command()(text)


def text(
    file: File,
    model: Annotated[str, Option(help="The classifier to explain: a hub name or a folder.")],
    out: Out,
    text: Annotated[str, Option(help="The column of texts.")] = "text",
    concepts: Annotated[
        list[str] | None,
        Option(
            help="Such as food,service: columns of labels, or else concepts for a zero-shot model "
            "to label. price=cheap/expensive gives that model the values."
        ),
    ] = None,
    counterfactual: Annotated[
        str | None, Option(help="The column of edited texts, if there is one.")
    ] = None,
    edited: Annotated[
        str | None, Option(help="The column that names each edit's concept. Default: concept.")
    ] = None,
    value: Annotated[
        str | None, Option(help="The column of each edit's new value. Default: value.")
    ] = None,
    zero_shot: Annotated[
        bool, Option("--zero-shot", help="Label each concept that is no column, however alike.")
    ] = False,
    labeller: Annotated[
        str | None, Option(help=f"The zero-shot (NLI) model. Default: {LABELLER}.")
    ] = None,
    method: Annotated[str, Option(help="The proxy: plus, hi or in.")] = TextRequest.method,
    steps: Annotated[int, Option(help="Training steps.")] = TextRequest.steps,
    examples: Annotated[int, Option(help="Texts to quote and explain.")] = TextRequest.examples,
    max_texts: Annotated[
        int | None,
        Option(
            help=f"Sample a longer file. Default: {MAX_TEXTS}, or {MAX_TEXTS_TO_LABEL} to label."
        ),
    ] = None,
    skip_long: Annotated[
        bool, Option("--skip-long", help="Leave out texts past the model's token limit.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    seed: int = 0,
) -> None:
    """Explain a text classifier by the concepts in your texts, and write a report."""
    request = TextRequest(
        model=model,
        text=text,
        concepts=tuple(concepts or ()),
        counterfactual=counterfactual,
        edited=edited,
        value=value,
        zero_shot=zero_shot,
        labeller=labeller,
        method=method,
        steps=steps,
        examples=examples,
        max_texts=max_texts,
        skip_long=skip_long,
        sheet=sheet,
        encoding=encoding,
        seed=seed,
    ).checked()
    from cpm_explain.text.inputs import read_study

    study = read_study(file, request)  # A mistake in the file is found before torch loads.
    from cpm_explain.checkpoint import FileCheckpoint
    from cpm_explain.reports.folder import PAGE
    from cpm_explain.text.report import explain_text

    summary = explain_text(study, request, out, FileCheckpoint, say)
    print("\n".join([*summary["findings"], *summary["warnings"]]))
    print(f"Open {(out / PAGE).resolve().as_uri()}")

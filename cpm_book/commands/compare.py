"""`cpm compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cpm_book.commands import PROFILE_HELP, say
from cpm_explain.options import Encoding, Out, RunModelCode, Sheet
from cpm_explain.text.options import Model, Output


def compare(
    file: Annotated[
        Path, Argument(help="Pairs: text, counterfactual, concept, value, and perhaps split.")
    ],
    model: Model,
    out: Out,
    split: Annotated[str, Option(help="The pairs to score: dev or test.")] = "dev",
    include: Annotated[
        str | None, Option(help="Such as plus,splice,cace. Default: all that apply.")
    ] = None,
    profile: Annotated[str, Option(help=PROFILE_HELP)] = "quick",
    classes: Annotated[str | None, Option(help="Names for numbered classes: ham,spam.")] = None,
    output: Output = None,
    run_model_code: RunModelCode = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    seed: int = 0,
) -> None:
    """Score the book's explainers on your own human pairs and model."""
    from cpm_book.compare.comparing import compare_explainers
    from cpm_book.compare.folder import CHART, SUMMARY

    result = compare_explainers(
        pairs=file,
        model=model,
        out=out,
        split=split,
        include=include,
        profile=profile,
        say=say,
        classes=classes,
        output=output,
        run_model_code=run_model_code,
        sheet=sheet,
        encoding=encoding,
        seed=seed,
    )
    print(f"{result}\n\nWrote {out / SUMMARY} and {out / CHART}")

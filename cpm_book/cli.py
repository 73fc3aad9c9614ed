"""The `cpm` command. Each command imports what it needs, so that `cpm --help` is instant."""

import gc
import io
import json
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cpm_book.commands import (
    PROFILE_HELP,
    AsJson,
    book,
    explain,
    lab,
    say,
    verify,
)
from cpm_book.commands.compare import compare
from cpm_book.commands.new_chapter import new_chapter
from cpm_book.commands.teaching import assign, mark
from cpm_book.commands.whatif import whatif
from cpm_book.runs.spec import Spec, pairs_for
from cpm_core.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
lab.register(app)
book.register(app)
app.command()(new_chapter)
app.command()(verify.verify)
app.command()(assign)
app.command()(mark)
explain.register(app)
app.command()(whatif)
app.command()(compare)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cpm {metadata.version('cpm-core')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What would the model have said if a concept had been different?"""


@app.command()
def data(name: Annotated[str | None, Argument(help="A data set to fetch.")] = None) -> None:
    """List the data sets and where each was found, or fetch one."""
    from cpm_book.datasets.catalogue import CATALOGUE, fetch_one, whereabouts

    for listed in [fetch_one(name)] if name else CATALOGUE:
        print(f"{listed:<10} {CATALOGUE[listed].title:<25} {whereabouts(listed)}")


@app.command()
def train(
    out: Annotated[Path, Option(help="A new or empty folder, or this run's own to resume it.")],
    dataset: Annotated[str, Option(help="cebab or generated.")] = Spec.dataset,
    backbone: Annotated[
        str, Option(help="minilm, bert, roberta, gpt2, lstm, a hub name or a folder.")
    ] = Spec.backbone,
    method: Annotated[
        str, Option(help="hi, in, plus, splice, combined, or a baseline such as s_learner.")
    ] = Spec.method,
    pairs: Annotated[
        str | None,
        Option(help="human, sampled, spliced or none. Default: human, if the method uses pairs."),
    ] = None,
    profile: Annotated[str, Option(help=PROFILE_HELP)] = Spec.profile,
    seed: int = Spec.seed,
    variant: Annotated[str, Option(help="An ablation, or settings such as site=3,epochs=2.")] = "",
) -> None:
    """Train a black box and an explainer for it, and score the explainer."""
    pairs = pairs or pairs_for(method)[-1]
    spec = Spec(dataset, backbone, method, pairs, variant, profile, seed).checked()
    from cpm_book.runs.pipeline import PROXY, run

    scores = run(spec, out)["metrics"]
    print(
        f"Test error: L2 {scores['l2']:.3f}, cosine {scores['cosine']:.3f}, "
        f"NormDiff {scores['normdiff']:.3f}. "
        f'Answering "no effect" has L2 {scores["no_effect_l2"]:.3f}.'
    )
    if scores["macro_f1"] is None:
        print(f"Wrote {out / 'record.json'}")
    else:
        print(f"The proxy's macro-F1 is {scores['macro_f1']:.3f}.")
        print(f"Wrote {out / 'record.json'} and {out / PROXY}")


@app.command()
def results(csv: Annotated[bool, Option("--csv", help="Print CSV, unrounded.")] = False) -> None:
    """List the recorded text runs, one row for each."""
    from cpm_book.runs.scores import results_table, text_records

    table = results_table(text_records())
    if csv:
        print(table.to_csv(index=False, lineterminator="\n"), end="")
    else:
        print(table.round(3).to_string(index=False, na_rep="") if len(table) else "No records.")


@app.command()
def reproduce(
    results: Annotated[
        list[str] | None, Argument(help="Such as table1 or figure2. Default: all.")
    ] = None,
    profile: Annotated[str, Option(help=PROFILE_HELP)] = "book",
    scheduler: Annotated[str | None, Option(help="A dask scheduler's address.")] = None,
    backbone: Annotated[
        list[str] | None, Option(help="Only this backbone's runs. May be repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the missing runs and stop.")] = False,
    paired: Annotated[
        bool, Option("--paired", help="Run again what was recorded on another machine's black box.")
    ] = False,
) -> None:
    """Run whatever records are missing for the CPM paper's tables and figures."""
    from cpm_book.runs.plan import specs_for
    from cpm_book.runs.queue import paired_repeats
    from cpm_book.runs.reproduce import work_through

    if paired and scheduler:
        raise InputError("--paired uses this machine's black boxes. Leave out --scheduler.")
    specs = specs_for(results or [], profile, backbone or [])
    if paired:
        specs = paired_repeats(specs)
    if paired and not specs:
        typer.echo("Nothing to pair: this machine has no black box that differs from the records'.")
    elif not work_through(specs, scheduler, dry_run, typer.echo):
        raise typer.Exit(1)


@app.command()
def bench(as_json: AsJson = False) -> None:
    """Measure the speed ratios, each beside its baseline. Takes some minutes on an idle machine."""
    from cpm_book.bench.report import in_words, measure

    report = measure(say)
    print(json.dumps(report, indent=1) if as_json else in_words(report))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may lack some letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch or pandas makes millions of objects, and no garbage worth looking for.
    gc.set_threshold(50_000, 20, 100)
    os.environ.setdefault("CPM_PROGRESS", "1")
    try:
        app(prog_name="cpm")
    except (InputError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2)

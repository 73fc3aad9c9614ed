"""`cpm whatif`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cpm_book.commands import AsJson, say
from cpm_core.errors import InputError
from cpm_explain.options import RunModelCode
from cpm_explain.text.options import Output, TextSettings

_AS_FOR_REPORTS = "As in `cpm explain text`."


def whatif(
    words: Annotated[
        list[str], Argument(metavar="[PROXY] TEXT", help="A saved proxy's folder, and the text.")
    ],
    model: Annotated[
        str | None, Option(help=f"Ask this model, and no proxy. {_AS_FOR_REPORTS}")
    ] = None,
    run_model_code: RunModelCode = False,
    swaps: Annotated[Path | None, Option(help=_AS_FOR_REPORTS)] = None,
    classes: Annotated[list[str] | None, Option(help=_AS_FOR_REPORTS)] = None,
    output: Output = None,
    endpoint: Annotated[str | None, Option(help=_AS_FOR_REPORTS)] = None,
    prompt: Annotated[Path | None, Option(help=_AS_FOR_REPORTS)] = None,
    as_json: AsJson = False,
) -> None:
    """Show the prediction for one text, and what would change it."""
    *folders, text = words
    if len(folders) != (model is None):
        raise InputError('Write cpm whatif PROXY "TEXT", or cpm whatif --model MODEL "TEXT".')
    if not text.strip():
        raise InputError("The text is empty. Put a review in quotes, as the last argument.")
    about: dict[str, Any] = {"swaps": swaps, "classes": classes, "output": output}
    about |= {"endpoint": endpoint, "prompt": prompt, "run_model_code": run_model_code}
    if folders and any(about.values()):
        raise InputError("A saved proxy takes no option but --json. Add --model, or leave it out.")
    if model is not None:
        from cpm_explain.text.one_text import ask_model

        result, said = ask_model(model, text, TextSettings(**about), say)
    else:
        from cpm_explain.whatif import answer, in_words

        result = answer(_load_proxy(Path(folders[0])), text)
        said = in_words(result)
    print(json.dumps(result, indent=1) if as_json else said)


def _load_proxy(folder: Path) -> Any:
    if not folder.exists() and (folder.parent / "summary.json").exists():
        raise InputError(
            f"The report in {folder.parent} has no proxy. Make one with --proxy and a new --out, "
            'or ask the model itself: cpm whatif --model MODEL "TEXT".'
        )
    from cpm_core.proxy.fitting.estimator import CausalProxy

    return CausalProxy.load(folder)

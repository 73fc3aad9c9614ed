"""The options that both `cpm explain` commands take. `cpm --help` imports this, so it is light."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from typer import Argument, Option
from typer.models import ParameterInfo

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import choose

MAX_EXAMPLES = 20
# None of these changes a finding. For a file, its content goes into the digest instead.
_NOT_IN_DIGEST = ("file", "out", "model", "against", "swaps", "prompt", "run_model_code", "quote")

Say = Callable[[str], None]  # tells the user what is being done

File = Annotated[Path, Argument(help="CSV, Excel (.xlsx), Parquet or JSON lines.")]
Out = Annotated[Path, Option(help="A new or empty folder, or this same run's own.")]
RunModelCode = Annotated[
    bool,
    Option("--run-model-code", help="Let --model be code or a pickle. Loading either runs it."),
]
Sheet = Annotated[str | None, Option(help="A workbook's sheet. Default: the longest.")]
Encoding = Annotated[str | None, Option(help="Such as cp1250, if the detected one is wrong.")]


@dataclass(kw_only=True)
class Settings:
    """Each field, here and in a subclass, is a flag of the command and a keyword in Python."""

    quote: Annotated[
        bool, Option("--quote", help="Put real rows or texts, and rare values, into the report.")
    ] = False
    run_model_code: RunModelCode = False
    sheet: Sheet = None
    encoding: Encoding = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="The only words for no value, such as '?,-999'. '' for none."),
    ] = None
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0

    def __post_init__(self) -> None:
        for one in fields(self):
            given = getattr(self, one.name)
            if given is not one.default:
                setattr(self, one.name, _checked(one.name, given, *get_args(one.type)))

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any]) -> Self:
        names = [one.name for one in fields(cls)]
        return cls(**{choose(name, names, "setting"): value for name, value in given.items()})

    def run_digest(self, *contents: Any) -> str:
        """Equal for the same settings and `contents`, which stand for the data and the model."""
        chosen = {
            one.name: repr(value)
            for one in fields(self)
            if (value := getattr(self, one.name)) != one.default
            and one.name not in _NOT_IN_DIGEST
            and not isinstance(value, Path)
        }
        return digest([chosen, *contents])


def _checked(name: str, given: Any, kind: Any, flag: ParameterInfo) -> Any:
    """Check and convert a keyword from Python, as the command line does its flag."""
    if kind is bool and not isinstance(given, bool):
        raise InputError(f"{name} must be True or False: {given!r}.")
    if flag.min is not None and flag.max is not None:
        if not (isinstance(given, Integral) and flag.min <= int(given) <= flag.max):
            raise InputError(
                f"{name} must be a whole number from {flag.min:,} to {flag.max:,}: {given!r}."
            )
        return int(given)
    if kind in (list[str] | None, list[int] | None):  # Python may give one, or any sequence.
        several = isinstance(given, Iterable) and not isinstance(given, str)
        items = list(given) if several else [given]
        return list(map(str, items)) if kind == list[str] | None else items
    return given

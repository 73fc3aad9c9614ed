"""The options of `cpm explain text`, and its limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from cpm_core.errors import InputError
from cpm_core.names import choose, fold
from cpm_core.proxy.settings import METHODS
from cpm_explain.options import MAX_EXAMPLES, File, Out, Settings

LABELLER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
OUTPUTS = ("classes", "labels", "logits", "score")
MAX_TEXTS = 5000
MAX_TEXTS_TO_LABEL = 1000
MIN_TEXTS = 40
STEPS = {"human": 300, "sampled": 300, "spliced": 150}  # by the kind of pairs

Model = Annotated[
    str, Option(help="A hub name, a folder, a saved scikit-learn pipeline, or module:function.")
]
Output = Annotated[
    str | None, Option(help="What the model's numbers are: classes, labels, logits or score.")
]


@dataclass(kw_only=True)
class TextSettings(Settings):
    """What to explain and how, for a file or a DataFrame of texts."""

    text: Annotated[str, Option(help="The column of texts.")] = "text"
    concepts: Annotated[
        list[str] | None,
        Option(
            help="Such as food,service: columns of labels. With --zero-shot, "
            "price=cheap/expensive gives the values of a concept that is no column. "
            "Default: find the concepts."
        ),
    ] = None
    swaps: Annotated[
        Path | None,
        Option(metavar="FILE", help="Words to swap: JSON, or the columns concept, first, second."),
    ] = None
    against: Annotated[
        str | None, Option(metavar="MODEL", help="A second model to compare, given as --model is.")
    ] = None
    row: Annotated[
        list[int] | None,
        Option(metavar="LINE", help="Explain the text on this line of the file. May be repeated."),
    ] = None
    counterfactual: Annotated[
        str | None, Option(help="The column of edited texts, if there is one.")
    ] = None
    edited: Annotated[
        str | None, Option(help="The column that names each edit's concept. Default: concept.")
    ] = None
    value: Annotated[
        str | None, Option(help="The column of each edit's new value. Default: value.")
    ] = None
    zero_shot: Annotated[
        bool, Option("--zero-shot", help="Have a model label each concept that is no column.")
    ] = False
    labeller: Annotated[
        str | None, Option(help=f"The zero-shot (NLI) model. Default: {LABELLER}.")
    ] = None
    pairs: Annotated[
        str | None,
        Option(help="spliced (the default) edits the labelled texts. sampled only compares them."),
    ] = None
    edits: Annotated[
        int | None,
        Option(
            min=10, max=10_000, help="Texts to edit for each change. Default: until it is clear."
        ),
    ] = None
    encoder: Annotated[
        str,
        Option(help="What reads clauses: minilm, multilingual, a hub name or a folder."),
    ] = "minilm"
    endpoint: Annotated[
        str | None, Option(help="An OpenAI-compatible address, at which --model is a name.")
    ] = None
    prompt: Annotated[
        Path | None, Option(help="The endpoint's prompt: a file in which {text} marks the text.")
    ] = None
    classes: Annotated[
        list[str] | None,
        Option(help="Such as ham,spam: an endpoint's answers, or names for numbered classes."),
    ] = None
    output: Output = None
    proxy: Annotated[
        bool, Option("--proxy", help="Also train a proxy. --method and --steps imply this.")
    ] = False
    method: Annotated[str | None, Option(help="The proxy: plus (the default), hi or in.")] = None
    steps: Annotated[
        int | None,
        Option(
            min=1, max=100_000, help="The proxy's training steps. Default: 300, or 150 if spliced."
        ),
    ] = None
    examples: Annotated[int, Option(min=0, max=MAX_EXAMPLES, help="Texts to explain.")] = 4
    max_texts: Annotated[
        int | None,
        Option(
            min=MIN_TEXTS,
            max=50_000,
            help=f"Sample a longer file. Default: {MAX_TEXTS}, or {MAX_TEXTS_TO_LABEL} to label.",
        ),
    ] = None
    long: Annotated[
        str, Option(help="For texts past the model's token limit: refuse, skip or truncate.")
    ] = "refuse"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.proxy = bool(self.proxy or self.method or self.steps)
        self.method = choose(self.method or "plus", METHODS, "method") if self.proxy else None
        self.encoder = str(self.encoder)
        if self.pairs is not None:
            self.pairs = choose(self.pairs, ["spliced", "sampled"], "kind of pairs")
        if self.output is not None:
            self.output = choose(self.output, OUTPUTS, "value of --output")
        self.long = choose(
            self.long or "refuse", ["refuse", "skip", "truncate"], "choice for --long"
        )
        self._check_endpoint()

    def _check_endpoint(self) -> None:
        if self.prompt and not self.endpoint:
            raise InputError("--prompt is for a language model. Give its address with --endpoint.")
        if self.endpoint and not (self.prompt and len(self.class_names()) > 1):
            raise InputError(
                "--endpoint needs --prompt FILE, and two or more --classes, as in A,B."
            )
        if self.endpoint and self.output not in (None, "classes"):
            raise InputError("An endpoint answers with one of --classes. Leave out --output.")
        if self.endpoint and not self.endpoint.startswith(("http://", "https://")):
            raise InputError("--endpoint must be an address, such as http://localhost:8000/v1.")

    def class_names(self) -> list[str]:
        parts = [part.strip() for listed in self.classes or [] for part in listed.split(",")]
        names = [part for part in parts if part]
        if len(set(map(fold, names))) < len(names):
            raise InputError("--classes names one class twice. Give each a name of its own.")
        return names

    def prompt_text(self) -> str:
        from cpm_explain.reading.delimited import decode  # Slow to import.

        path = Path(str(self.prompt))
        if not path.is_file():
            raise InputError(f"--prompt takes the path of a text file, and {path} is none.")
        return decode(path.read_bytes(), None)[0].replace("\r\n", "\n")


@dataclass
class TextOptions(TextSettings):
    """The settings, and what the command reads and writes."""

    file: File
    model: Model
    out: Out

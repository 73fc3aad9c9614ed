"""Getting a classifier from the Hugging Face hub, a folder or the caller. No file's code is run."""

import copy
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils import logging

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.networks.families import AS_FUNCTION, family_of
from cpm_core.proxy.networks.lstm import AttentionLSTM
from cpm_core.proxy.settings import BACKBONES
from cpm_core.proxy.training import seeded


def is_pipeline(given: Any) -> bool:
    """By name, because importing transformers' pipelines takes seconds."""
    return type(given).__name__ == "TextClassificationPipeline"


def open_black_box(given: Any) -> BlackBox:
    """A trained classifier: a hub name, a folder, or (model, tokenizer), which is copied."""
    if isinstance(given, BlackBox):
        return given
    if is_pipeline(given):
        given = (given.model, given.tokenizer)
    if isinstance(given, str | Path):
        check_family(str(given))
    model, tokenizer = load_classifier(given)
    family_of(model.config.model_type)
    if not chooses_one_class(model.config):
        raise InputError(
            "The black box must choose one of two or more classes; this one gives a score, or "
            f"several labels. {AS_FUNCTION} For a sigmoid's p, they are [1 - p, p]."
        )
    return BlackBox(model, tokenizer)


def chooses_one_class(config: Any) -> bool:
    problem = getattr(config, "problem_type", None)
    return config.num_labels >= 2 and problem in (None, "single_label_classification")


def load_classifier(given: Any) -> tuple[Any, Any]:
    """A model of any family and its tokenizer: loaded by name, or copied from a pair."""
    if isinstance(given, str | Path):
        model, report = load_pretrained(
            AutoModelForSequenceClassification,
            given,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and refused below
        )
        if misfits := sorted(name for name, *_ in report["mismatched_keys"]):
            raise InputError(
                f"In {given}, the size of {misfits[0]} is not what config.json says. "
                "See that id2label there has one name for each of the model's outputs."
            )
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{given} is not a trained sequence classifier: it has no weights for "
                f"{missing[0]}. Fine-tune it first, or name a model that has been."
            )
        (saved_by, *_) = model.config.architectures or [type(model).__name__]
        if saved_by != type(model).__name__ and saved_by not in dir(transformers):
            warnings.warn(
                f"{given} was saved by the class {saved_by}, whose code is not run. It is read as "
                f"a {type(model).__name__}. To check that the two agree, pass (model, tokenizer).",
                stacklevel=2,
            )
        tokenizer = load_tokenizer(str(given))
    elif isinstance(given, tuple | list) and len(given) == 2 and hasattr(given[0], "config"):
        model, tokenizer = given
        heads = ("ForSequenceClassification", "AttentionLSTM")
        if not any(kind.__name__.endswith(heads) for kind in type(model).__mro__):
            raise InputError(
                f"A {type(model).__name__} has no classification head. "
                "Load it with AutoModelForSequenceClassification."
            )
        if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
            raise InputError("The tokenizer must be one of transformers'. Use AutoTokenizer.")
        model = copy.deepcopy(model)
        model.use_kernels = False  # for the reason given in `load_pretrained`
    else:
        raise InputError(
            "The black box must be a hub name, a folder or (model, tokenizer), "
            f"not {type(given).__name__}."
        )
    return model, tokenizer


def new_black_box(backbone: str, classes: Sequence[str], seed: int) -> BlackBox:
    """A pretrained backbone under a new, random head for `classes`."""
    source = backbone_source(backbone)
    check_family(source)
    numbers = {name: number for number, name in enumerate(classes)}
    labels = {"id2label": dict(enumerate(classes)), "label2id": numbers}
    with seeded(seed):
        body = load_pretrained(AutoModel, source)
        if fold(backbone) == "lstm":
            model = AttentionLSTM.with_word_vectors(body.get_input_embeddings().weight, **labels)
        else:
            body.config.update({**labels, "problem_type": None})
            model = AutoModelForSequenceClassification.from_config(body.config)
            model.base_model.load_state_dict(body.state_dict(), strict=False)
    return BlackBox(model, load_tokenizer(source))


def save_black_box(black_box: BlackBox, folder: Path) -> None:
    """Write an ordinary transformers folder."""
    with _quiet():
        black_box.network.model.save_pretrained(folder)
        black_box.tokenizer.save_pretrained(folder)


def backbone_source(backbone: str) -> str:
    return BACKBONES.get(fold(backbone), backbone)


def check_family(source: str) -> None:
    """Fetch the configuration first, to refuse an architecture before its weights download."""
    path = Path(source) / "config.json" if Path(source).is_dir() else config_file(source)
    try:
        config = json.loads(path.read_bytes())
        model_type = config["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{source} is not a transformers model: {path} is missing or damaged."
        ) from error
    if config.get("is_decoder") and model_type != "gpt2":
        model_type = f"{model_type} decoder"
    family_of(model_type)


def config_file(name: str) -> Path:
    """A hub model's configuration, from this machine's cache if it is there."""
    try:
        try:
            return Path(hf_hub_download(name, "config.json", local_files_only=True))
        except hub_errors.LocalEntryNotFoundError:
            with _quiet():
                return Path(hf_hub_download(name, "config.json"))
    except hub_errors.GatedRepoError as error:
        raise InputError(
            f"{name!r} is a gated model. Accept its terms on its Hugging Face page, then sign in "
            "with `hf auth login`, or set HF_TOKEN."
        ) from error
    except hub_errors.RemoteEntryNotFoundError as error:
        raise InputError(
            f"{name!r} is on the Hugging Face hub, but is no whole transformers model: it has no "
            "config.json. If it is an adapter, merge it into its base model and pass that folder."
        ) from error
    except Exception as error:  # the hub's client passes on its HTTP library's own errors
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        refused = getattr(response, "status_code", None) in (401, 403, 404)
        if refused or isinstance(error, hub_errors.HFValidationError):
            raise InputError(
                f"{name!r} is neither a folder nor a model that the Hugging Face hub will serve. "
                "Check its spelling, and if it is private, sign in with `hf auth login`. "
                f"The built-in backbones are: {', '.join(BACKBONES)}."
            ) from error
        raise InputError(
            f"The Hugging Face hub could not be reached, and {name!r} is neither a folder nor in "
            "the hub's cache on this machine. Connect once, with HF_HUB_OFFLINE unset, or pass a "
            "folder that holds the model."
        ) from error


def load_tokenizer(source: str) -> Any:
    tokenizer = load_pretrained(AutoTokenizer, source)
    if not _has_words(tokenizer):
        raise InputError(f"{source} has no tokenizer files. Save the tokenizer beside the model.")
    return tokenizer


def _has_words(tokenizer: Any) -> bool:
    """`len` will not tell: an empty DeBERTa counts two markers twice. An empty T5 has a space."""
    return len(set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)) > 1


def load_pretrained(kind: Any, source: str | Path, **options: Any) -> Any:
    """From this machine if it is all here, so that a slow or absent network costs nothing."""
    if not Path(source).is_dir():
        config_file(str(source))  # says why, if the hub will not serve it
    options["trust_remote_code"] = False
    if kind not in (AutoConfig, AutoTokenizer):
        # On a GPU the default fetches compiled code from the hub, and fails with no network.
        options["use_kernels"] = False
    with _quiet():
        try:
            try:
                loaded = kind.from_pretrained(source, local_files_only=True, **options)
                # With its files not yet downloaded, a tokenizer loads all the same, but empty.
                if kind is not AutoTokenizer or _has_words(loaded):
                    return loaded
            except (OSError, ValueError):
                pass
            return kind.from_pretrained(source, **options)
        except Exception as error:  # each file format's reader has error types of its own
            raise InputError(
                f"{source} could not be loaded: its files are damaged or incomplete, or the "
                f"Hugging Face hub could not be reached. ({str(error).splitlines()[0]})"
            ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Hush transformers' report on unused weights, and the bar that flashes by on each load."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)

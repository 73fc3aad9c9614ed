"""Getting a classifier from the Hugging Face hub, a folder or the caller. No file's code is run."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.networks.families import AS_FUNCTION, family_of
from cpm_core.proxy.networks.lstm import AttentionLSTM
from cpm_core.proxy.settings import BACKBONES
from cpm_core.proxy.training import seeded

# Weights that a checkpoint may keep from pretraining or for its loss, and that no answer uses.
_LEFT_OVER = re.compile(r"pooler|position_ids|loss|^cls\.|lm_head|_predictions|^config$")


def is_pipeline(given: Any) -> bool:
    """By name, because importing transformers' pipelines takes seconds."""
    return type(given).__name__ == "TextClassificationPipeline"


def open_black_box(given: Any) -> BlackBox:
    """A trained classifier: a hub name, a folder, or (model, tokenizer), which is copied."""
    if isinstance(given, BlackBox):
        return given
    if is_pipeline(given):
        return _open_pipeline(given)
    if isinstance(given, str | Path):
        check_family(str(given))
    return as_black_box(*load_classifier(given))


def _open_pipeline(pipeline: Any) -> BlackBox:
    black_box = open_black_box((pipeline.model, pipeline.tokenizer))
    activation = pipeline._postprocess_params.get("function_to_apply")
    cut_at = pipeline._preprocess_params.get("max_length") or black_box.network.max_tokens
    if (activation and activation.value != "softmax") or cut_at < black_box.network.max_tokens:
        raise InputError(
            f"A proxy would ignore this pipeline's function_to_apply or max_length. {AS_FUNCTION}"
        )
    return black_box


def as_black_box(model: Any, tokenizer: Any) -> BlackBox:
    problem = model.config.problem_type
    if model.config.num_labels < 2 or problem not in (None, "single_label_classification"):
        raise InputError(
            "The black box must choose one of two or more classes; this one gives a score, or "
            f"several labels. {AS_FUNCTION} For a sigmoid's p, they are [1 - p, p]."
        )
    return BlackBox(model, tokenizer)


def load_classifier(given: Any) -> tuple[Any, Any]:
    """A model of any family and its tokenizer: loaded by name, or copied from a pair."""
    if isinstance(given, str | Path):
        return load_trained(given), load_tokenizer(str(given))
    if not (isinstance(given, tuple | list) and len(given) == 2 and hasattr(given[0], "config")):
        raise InputError(
            "The black box must be a hub name, a folder, (model, tokenizer) or a function that "
            f"gives probabilities, not {type(given).__name__}."
        )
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
    return model, tokenizer


def load_trained(source: str | Path, is_checked: bool = False) -> Any:
    """`is_checked` says that the model was seen to answer as transformers' own class does."""
    options = {"output_loading_info": True, "ignore_mismatched_sizes": True}  # refused below
    model, report = load_pretrained(AutoModelForSequenceClassification, source, **options)
    if lacking := [*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]:
        raise InputError(
            f"{source} is not a trained sequence classifier: it has no {min(lacking)} of the size "
            "in config.json. Fine-tune it first, or give id2label there a name for each output."
        )
    (saved_by, *_) = model.config.architectures or [type(model).__name__]
    is_own_class = saved_by != type(model).__name__ and saved_by not in dir(transformers)
    head = [key for key in report["unexpected_keys"] if not key.startswith(model.base_model_prefix)]
    unused = [key for key in head if not _LEFT_OVER.search(key)]
    if (is_own_class or unused) and not is_checked:
        raise InputError(
            f"{source} needs code of its own for {min(unused, default=saved_by)}, which is not "
            "run. Load it yourself, and pass a function or (model, tokenizer). If that code only "
            f"changes training, save the model as a plain {type(model).__name__}."
        )
    return model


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
    config = load_pretrained(AutoConfig, source)
    is_decoder = getattr(config, "is_decoder", False) and config.model_type != "gpt2"
    family_of(f"{config.model_type} decoder" if is_decoder else config.model_type)


def config_file(name: str) -> Path:
    """A hub model's configuration, from this machine's cache if it is there."""
    try:
        with suppress(LocalEntryNotFoundError):
            return Path(hf_hub_download(name, "config.json", local_files_only=True))
        # With no network this fails at once, where a download would try for half a minute.
        with suppress(HfHubHTTPError):
            get_hf_file_metadata(hf_hub_url(name, "config.json"))
        return Path(hf_hub_download(name, "config.json"))
    except Exception as error:  # the hub's client passes on its HTTP library's own errors
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
        reason = " ".join(str(cause).split())[:300]
        raise InputError(
            f"{name!r} is no folder, and the Hugging Face hub did not serve it ({reason}). Check "
            "its spelling and your connection. If it is private or gated, sign in with "
            "`hf auth login`. After too many requests, wait some minutes or sign in."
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
            with suppress(OSError, ValueError):
                loaded = kind.from_pretrained(source, local_files_only=True, **options)
                # With its files not yet downloaded, a tokenizer loads all the same, but empty.
                if kind is not AutoTokenizer or _has_words(loaded):
                    return loaded
            return kind.from_pretrained(source, **options)
        except Exception as error:  # each file format's reader has error types of its own
            raise InputError(
                f"{source} is not a transformers model, or its files are damaged or could not all "
                f"be downloaded. ({str(error).splitlines()[0]})"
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

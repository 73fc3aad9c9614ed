"""A transformers classifier: run block by block if a proxy can copy it, or else by a pipeline."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import transformers

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, class_names, probabilities
from cpm_core.proxy.loading import as_black_box, is_pipeline, load_classifier
from cpm_core.proxy.networks import hardware
from cpm_explain.cache import weights_sha256
from cpm_explain.models.text.answers import CLASSES, LABELS, SCORE
from cpm_explain.models.text.classes import renamed
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.outputs import LOGITS
from cpm_explain.models.text.tokens import TokenLimit

_BATCH_SIZE = 16
_OUTPUTS = {"regression": SCORE, "multi_label_classification": LABELS}  # by problem_type
_ACTIVATIONS = {SCORE: "none", LOGITS: "none", LABELS: "sigmoid"}  # by --output
_SAMPLE_TEXT = "The soup was good, but the room was loud."


def open_if_transformer(
    given: Any, name: str | None, classes: list[str], output: str | None
) -> TextModel | None:
    if isinstance(given, BlackBox):
        given = (given.network.model, given.tokenizer)
    if isinstance(given, str | tuple | list):
        return open_transformer(given, name or "the model", classes, output)
    if is_pipeline(given):
        return open_pipeline(given, name or "the pipeline", classes, output)
    return None


def open_transformer(given: Any, name: str, classes: list[str], output: str | None) -> TextModel:
    """`given` is a hub name, a folder or (model, tokenizer)."""
    model, tokenizer = load_classifier(given)
    if output in (None, CLASSES) and (black_box := _if_a_proxy_can_copy(model, tokenizer)):
        return _open_black_box(black_box, name, classes)
    model.config.id2label = dict(enumerate(class_names(model.config.id2label)))
    pipeline = new_pipeline("text-classification", model, tokenizer)
    return open_pipeline(pipeline, name, classes, output)


def _if_a_proxy_can_copy(model: Any, tokenizer: Any) -> BlackBox | None:
    with suppress(InputError):  # It is of another kind or family, or computes something else.
        black_box = as_black_box(model, tokenizer)
        black_box.check_outputs([_SAMPLE_TEXT])
        return black_box
    return None


def _open_black_box(black_box: BlackBox, name: str, classes: list[str]) -> TextModel:
    if classes:  # They keep the model's order, which is the proxy's too.
        new_name = renamed(black_box.classes, classes)
        black_box.classes = [new_name[own] for own in black_box.classes]
        config = black_box.network.model.config
        config.id2label = dict(enumerate(black_box.classes))
        config.label2id = {label: number for number, label in config.id2label.items()}
    # It keeps no states until training starts, since most texts are read only once.
    cache = BlackBoxCache(black_box, depth=0, cap=0)
    return TextModel(
        name,
        lambda texts: pd.DataFrame(probabilities(cache.logits(texts)), columns=black_box.classes),
        limit=TokenLimit(black_box.tokenizer, black_box.network.max_tokens),
        cache=cache,
        fingerprint=weights_sha256(black_box),
    )


def open_pipeline(pipeline: Any, name: str, classes: list[str], output: str | None) -> TextModel:
    config = pipeline.model.config

    def scores(texts: list[str]) -> pd.DataFrame:
        """It lists labels from the likeliest down, so they are put in the model's order."""
        activation = _ACTIVATIONS.get(output or "")
        answers = run_pipeline(pipeline, texts, top_k=None, function_to_apply=activation)
        rows = [{one["label"]: one["score"] for one in answer} for answer in answers]
        return pd.DataFrame(rows, columns=class_names(config.id2label))

    limit = TokenLimit.of(pipeline.model, pipeline.tokenizer)
    return TextModel(name, scores, classes, output or _OUTPUTS.get(config.problem_type), limit)


def new_pipeline(task: str, model: Any, tokenizer: Any) -> Any:
    """It takes `model` over."""
    hardware.limit_kernel_cache()
    # Padding on the left, or with a token that the model takes for a word, changes its answer.
    padding = tokenizer.pad_token_id
    is_agreed = padding is not None and padding == getattr(model.config, "pad_token_id", None)
    batch_size = _BATCH_SIZE if is_agreed and tokenizer.padding_side == "right" else 1
    options = {"tokenizer": tokenizer, "device": hardware.device(), "batch_size": batch_size}
    return transformers.pipeline(task, model.float().eval(), **options)


def run_pipeline(pipeline: Any, texts: Sequence[str], **options: Any) -> list[Any]:
    """Texts of like length share a batch, so that it needs little padding."""
    by_length = sorted(texts, key=len)
    answers = dict(zip(by_length, pipeline(by_length, **options), strict=True))
    return [answers[text] for text in texts]

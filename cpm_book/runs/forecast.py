"""How long runs will take, from their arithmetic and this machine's speed. Good to about half."""

import time
from functools import cache

import torch

from cpm_book.baselines.catalogue import BASELINES
from cpm_book.models.backbones import backbone_shape
from cpm_book.models.schedule import black_box_schedule
from cpm_book.runs.black_boxes import load_corpus
from cpm_book.runs.contents import ATTRIBUTED_EXAMPLES, EXAMPLE_STEPS, SAMPLE_STEPS
from cpm_book.runs.spec import Spec
from cpm_core.proxy import hardware
from cpm_core.proxy.settings import Shape, proxy_settings
from cpm_core.proxy.training import total_steps

_TOKENS = 29  # in CEBaB's average text
_SHARE_OF_PEAK = 0.65
_ONE_REWRITE = 550 * 2 * 106e6  # a prompt's tokens through the default editor


def matmul_peak(seconds: float = 0.5) -> float:
    """The best fp32 FLOP/s seen on a matrix product the size of BERT's largest."""
    device = hardware.device()
    left, right = torch.ones(2048, 768, device=device), torch.ones(768, 3072, device=device)
    best, until = 0.0, time.perf_counter() + seconds
    while (started := time.perf_counter()) < until or not best:
        float((left @ right)[0, 0])  # reading a value waits for a GPU to finish
        best = max(best, 2 * 2048 * 768 * 3072 / (time.perf_counter() - started))
    return best


class Forecast:
    """Ask in the queue's order: the first run to need a black box pays for training it."""

    def __init__(self) -> None:
        self._speed = _SHARE_OF_PEAK * matmul_peak()
        self._trained: set[Spec] = set()
        self._rewritten: set[tuple[str, int]] = set()
        self._shape = cache(backbone_shape)

    def seconds(self, spec: Spec, needs_black_box: bool = True) -> float:
        shape = self._shape(spec.backbone)
        passes = (_baseline_passes if spec.method in BASELINES else _proxy_passes)(spec, shape)
        if needs_black_box and spec.black_box() not in self._trained:
            passes += _black_box_passes(spec, shape)
            self._trained.add(spec.black_box())
        per_token = (32 if shape.family == "attention-lstm" else 24) * shape.width**2
        operations = passes * _TOKENS * per_token
        if spec.method == "editor" and (spec.pairs, spec.seed) not in self._rewritten:
            self._rewritten.add((spec.pairs, spec.seed))
            operations += len(load_corpus(spec.dataset).pairs("test")) * _ONE_REWRITE
        return operations / self._speed


@cache
def _counts(dataset: str, kind: str, reviews: int) -> tuple[int, int, int]:
    """Training pairs, their distinct base texts, and the distinct questions that they ask."""
    corpus = load_corpus(dataset)
    pairs = (corpus.with_edits_of(reviews, 0) if reviews else corpus).pairs(kind)
    questions = pairs.drop_duplicates(["text", "concept", "value"])
    return len(pairs), pairs["text"].nunique(), len(questions)


def _training_passes(spec: Spec, shape: Shape) -> float:
    """Forward passes of one text through one block, to train a black box: three a step."""
    schedule = black_box_schedule(shape, spec.profile)
    trained = max(1, shape.depth - 1) - schedule.frozen
    return 3 * schedule.epochs * len(load_corpus(spec.dataset).exclusive) * trained


def _black_box_passes(spec: Spec, shape: Shape) -> float:
    corpus = load_corpus(spec.dataset)
    paired = _counts(spec.dataset, "human", spec.scope().reviews)[1]
    asked = len(corpus.exclusive) + 2 * len(corpus.dev) + paired
    return _training_passes(spec, shape) + max(1, shape.depth - 1) * asked


def _baseline_passes(spec: Spec, shape: Shape) -> float:
    corpus = load_corpus(spec.dataset)
    reading = shape.depth * (len(corpus.exclusive) + 2 * len(corpus.dev))
    if spec.method == "causalm":
        training = 3 * spec.settings(shape).epochs * len(corpus.exclusive) * shape.depth
        return (len(corpus.concepts) + 1) * (training + reading)
    # The six learners of one black box share a concept reader.
    return reading / 4 + ("learner" in spec.method) * _training_passes(spec, shape) / 6


def _proxy_passes(spec: Spec, shape: Shape) -> float:
    corpus, scope = load_corpus(spec.dataset), spec.scope()
    settings = proxy_settings(shape, spec.method, spec.profile, spec.changes())
    pairs, texts, questions = _counts(spec.dataset, spec.pairs, scope.reviews)
    if settings.batch_by == "pair":
        texts, questions = pairs * (2 if spec.method == "hi" else 1), pairs
    # A transformer's last block computes one token, and so does a question to a causal one.
    full = max(1, shape.depth - 1)
    site = settings.site if spec.method == "hi" else settings.frozen
    each_question = 0.1 if shape.family == "gpt2" else max(0, full - site - 0.25)
    each_question *= spec.method != "plus"
    epoch = texts * (full - settings.frozen) + questions * each_question
    steps = max(1, (texts if settings.batch_by == "text" else pairs) // settings.batch_size)
    epochs = total_steps(settings, steps) / steps
    held_out = len(corpus.dev)
    evaluation = held_out * (full - settings.frozen + 2 * each_question)
    checks = epochs * steps / (settings.check_every or steps)
    passes = 3 * epochs * epoch + (checks + 2) * evaluation
    if scope.inspected:
        attributed = (
            4 * ATTRIBUTED_EXAMPLES * EXAMPLE_STEPS * (epochs + 1)
            + 1.5 * SAMPLE_STEPS * scope.attributed_pairs
        )
        passes += (epochs + 2) * evaluation + 2 * full * attributed
    return passes

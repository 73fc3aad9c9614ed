"""Training and explaining, timed beside the reference recipe on the same pairs and model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from cpm_book.bench import reference, with_pyvene
from cpm_book.datasets.corpus import Corpus
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fitting import FittedProxy, fit_proxy, new_proxy
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.pairs import Interventions, clean_pairs, concept_labels
from cpm_core.proxy.settings import proxy_settings
from cpm_core.proxy.training import History, make_optimizer, take_step

STEPS = 8
PLAIN_STEPS = 2
REFERENCE_PAIRS = 8
PYVENE_PAIRS = 16
EXPLAINED_TEXTS = 96
REFERENCE_TEXTS = 2
ALL_LAYERS = {"frozen": 0, "dropout": 0.1}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if hardware.device().type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def matmul_peak(seconds: float = 2.0) -> float:
    """The best fp32 FLOP/s seen on a matrix product the size of BERT's largest."""
    left = torch.ones(2048, 768, device=hardware.device())
    right = torch.ones(768, 3072, device=hardware.device())
    times: list[float] = []
    while sum(times) < seconds:
        times.append(seconds_of(lambda: left @ right))
    return 2 * 2048 * 768 * 3072 / min(times)


def pairs_of_random_texts(pairs: pd.DataFrame, texts: int) -> pd.DataFrame:
    chosen = pairs["text"].drop_duplicates().sample(texts, random_state=0)
    return clean_pairs(pairs[pairs["text"].isin(chosen)])


class TrainingBenchmark:
    """One black box and one sample of training pairs. Each method returns pairs per second.

    A step is the loss, its gradients, clipping and AdamW. Each method first takes one step
    that is not timed.
    """

    def __init__(self, black_box: BlackBox, corpus: Corpus) -> None:
        self.black_box = black_box
        self.corpus = corpus
        self.book = proxy_settings(black_box.shape, "hi", "book")
        self.cache = BlackBoxCache(black_box, self.book.frozen)
        every_pair, labelled = corpus.training_set("human")
        pairs = pairs_of_random_texts(every_pair, STEPS * self.book.batch_size)
        texts = list(dict.fromkeys([*pairs["text"], *pairs["counterfactual"]]))
        self.interventions = Interventions.found_in(every_pair)
        labels = concept_labels(pairs, labelled[labelled["text"].isin(texts)], self.interventions)
        per_text = seconds_of(lambda: self.cache.logits(texts)) / len(texts)
        # What a whole run pays once for the black box's logits and states, spread over its epochs.
        texts_per_pair = every_pair["text"].nunique() / len(every_pair)
        self.setup_per_pair = per_text * texts_per_pair / self.book.epochs
        self.training = TrainingPairs(pairs, labels, self.interventions, self.cache)

    def _proxy(self, method: str, changes: dict[str, Any]) -> tuple[Proxy, BlackBoxCache]:
        settings = proxy_settings(self.black_box.shape, method, "book", changes)
        cache = self.cache
        if settings.frozen != cache.depth:
            cache = BlackBoxCache(self.black_box, settings.frozen)
        return new_proxy(cache, method, self.interventions, settings, 0).train(), cache

    def _epoch(self, proxy: Proxy) -> list[Batch]:
        generator = np.random.default_rng(0)
        return list(self.training.epoch(proxy.settings, proxy.needs_sources, generator))

    def _plain(self, proxy: Proxy, size: int) -> list[reference.PlainBatch]:
        generator = np.random.default_rng(0)
        settings = replace(proxy.settings, sources_from="pool")
        chosen = generator.permutation(len(self.training.base))[: size * PLAIN_STEPS]
        batches = []
        for rows in chosen.reshape(-1, size):
            batch = self.training.batch(rows, settings, proxy.needs_sources, generator)
            batches.append(reference.PlainBatch.like(batch, rows, self.training))
        return batches

    @staticmethod
    def _time(
        proxy: Proxy, loss: Callable[[Any], Tensor], batches: Sequence[Any], warm_up: Any
    ) -> float:
        optimizer = make_optimizer(proxy, proxy.settings)

        def steps(some: Sequence[Any]) -> None:
            for batch in some:
                take_step(loss(batch), optimizer, proxy.settings.clip, 1.0)

        steps([warm_up])
        return seconds_of(partial(steps, batches))

    def _plain_rate(self, proxy: Proxy, loss: Callable, size: int, warm_up_size: int) -> float:
        warm_up = self._plain(proxy, warm_up_size)[0]
        return size * PLAIN_STEPS / self._time(proxy, loss, self._plain(proxy, size), warm_up)

    def ours(self, method: str, changes: dict[str, Any]) -> float:
        proxy, cache = self._proxy(method, changes)

        def loss(batch: Batch) -> Tensor:
            with hardware.autocast(proxy.network.device):
                return proxy.loss(cache, batch)

        batches = self._epoch(proxy)
        return len(self.training.base) / self._time(proxy, loss, batches, batches[0])

    def flops_per_pair(self, method: str, changes: dict[str, Any]) -> float:
        """In the matrix products of `ours`, as torch counts them."""
        proxy, cache = self._proxy(method, changes)
        with FlopCounterMode(display=False) as counter:
            for batch in self._epoch(proxy):
                proxy.loss(cache, batch).backward()
        return counter.get_total_flops() / len(self.training.base)

    def reference(self, method: str) -> float:
        proxy, _ = self._proxy(method, ALL_LAYERS)
        loss = partial(reference.reference_loss, proxy, self.black_box)
        return self._plain_rate(proxy, loss, REFERENCE_PAIRS, warm_up_size=1)

    def pyvene(self) -> float:
        proxy, _ = self._proxy("hi", ALL_LAYERS)
        loss = partial(with_pyvene.pyvene_loss, with_pyvene.intervenable(proxy), proxy, self.cache)
        return self._plain_rate(proxy, loss, PYVENE_PAIRS, warm_up_size=2)

    def explaining(self) -> tuple[float, float]:
        """Explanations a second, of texts not seen before: `what_if`, and then the reference."""
        proxy = self._proxy("hi", {})[0].eval()
        estimator = CausalProxy.from_fitted(FittedProxy(self.black_box, proxy, History(), None))
        texts = list(self.corpus.dev["text"].sample(EXPLAINED_TEXTS, random_state=0))
        sources = [drawn[0] for drawn in self.training.draw_sources(1, 0)]
        ids = torch.arange(len(sources), device=proxy.network.device)

        def plainly() -> None:
            for text in texts[:REFERENCE_TEXTS]:
                batch = reference.PlainBatch([text] * len(sources), [], sources, ids, ids)
                reference.reference_effects(proxy, self.black_box, batch)

        fast = seconds_of(lambda: estimator.what_if(texts))
        plain = seconds_of(plainly)
        return len(sources) * EXPLAINED_TEXTS / fast, len(sources) * REFERENCE_TEXTS / plain


def scaling(black_box: BlackBox, corpus: Corpus, reviews: int = 6) -> dict[str, float]:
    """A whole one-epoch fit from cold, on some reviews and then on ten times as many."""
    changes = {"epochs": 1, "min_steps": 0, "source_count": 1}
    settings = proxy_settings(black_box.shape, "hi", "book", changes)
    sizes = []
    seconds = []
    for count in (reviews, 10 * reviews):
        pairs, _ = corpus.with_edits_of(count, 0).training_set("human")
        cache = BlackBoxCache(black_box, settings.frozen)
        fit = partial(fit_proxy, cache, "hi", settings, 0, pairs, dev=pairs[: len(pairs) // 10])
        seconds.append(seconds_of(fit))
        sizes.append(len(pairs))
    return {
        "pairs_ratio": sizes[1] / sizes[0],
        "seconds_ratio": seconds[1] / seconds[0],
        "cache_gb": cache.bytes / 1e9,
        "cache_cap_gb": cache.cap / 1e9,
    }

"""All that a record keeps of a model, since its weights are not kept.

`book/reference/records.md` lists the arrays.
"""

from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cpm_book.datasets.corpus import Corpus
from cpm_core.progress import bar
from cpm_core.proxy.black_box import BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.batches import TrainingPairs
from cpm_core.proxy.fast.models import HiddenProxy
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import UNKNOWN
from cpm_explain.attribution import concept_slices, integrated_gradients

Arrays = dict[str, np.ndarray]

# Written for this book.
EXAMPLES = (
    "The band was deafening and the room looked shabby, "
    "but our waiter was kind and the risotto was superb.",
    "Wonderful food and a lovely, attentive staff. We will be back.",
    "The soup was cold and the waitress ignored us.",
    "A beautiful dining room, and quiet enough to talk.",
    "Decent pizza, slow service.",
    "We came for a birthday dinner on Saturday.",
    "The steak was perfect, though we had to shout over the music.",
    "Friendly people, but I could not finish the greasy noodles.",
)
ATTRIBUTED_EXAMPLES = 2
EXAMPLE_STEPS = 50  # of integrated gradients
SAMPLE_STEPS = 20
FAVOURABLE = (-2, -1)  # the paper attributes the sum of the four- and five-star logits
PROBED_TEXTS = 500
SOURCE_CHOICES = ("effect_single_source", "effect_random_source", "effect_probe_source")


def black_box_arrays(cache: BlackBoxCache, corpus: Corpus) -> Arrays:
    """The dev and test sets as ids and labels, with the black box's output on every text."""
    # Rounding depends on the batch, so every run asks about the texts in this one order.
    cache.logits(list(corpus.exclusive["text"]))
    interventions = Interventions.found_in(corpus.pairs("test"))
    arrays = {
        "classes": np.array(corpus.classes),
        "interventions": np.array(interventions.listed),
        "example_black_box": probabilities(cache.logits(EXAMPLES)).astype(np.float32),
    }
    for split in ("dev", "test"):
        texts = getattr(corpus, split)
        pairs = corpus.pairs(split)
        outputs = probabilities(cache.logits(list(texts["text"])))
        row_of = pd.Index(texts["id"]).get_indexer
        arrays |= {
            f"{split}_id": np.array(texts["id"], dtype="S"),
            f"{split}_group": pd.factorize(texts["group"])[0].astype(np.int32),
            f"{split}_label": texts["label"].to_numpy(np.int8),
            f"{split}_concepts": interventions.label_ids(texts).astype(np.int8),
            f"{split}_base": row_of(pairs["base_id"]).astype(np.int32),
            f"{split}_counterfactual": row_of(pairs["counterfactual_id"]).astype(np.int32),
            f"{split}_asked": interventions.numbers(pairs).astype(np.int8),
            f"{split}_black_box": outputs.astype(np.float32),
        }
    return arrays


def training_arrays(cache: BlackBoxCache, corpus: Corpus) -> Arrays:
    """The black box's output on every training text, which only its own record keeps."""
    pairs = corpus.pairs("human")
    cache.logits([*pairs["text"], *pairs["counterfactual"]])  # in the order that a proxy asks
    texts = pd.concat([corpus.exclusive, corpus.inclusive]).drop_duplicates("id")
    outputs = probabilities(cache.logits(list(texts["text"])))
    return {
        "train_id": np.array(texts["id"], dtype="S"),
        "train_black_box": outputs.astype(np.float32),
    }


def split_arrays(
    proxy: Proxy,
    cache: BlackBoxCache,
    corpus: Corpus,
    split: str,
    other_sources: Tensor | None = None,
) -> Arrays:
    """The proxy's factual outputs and estimated effects, each from one text alone.

    Given `other_sources`, it also answers with each of those, and with each concept unknown.
    """
    texts = list(getattr(corpus, split)["text"])
    pairs = corpus.questions(split)
    bases = pd.Index(getattr(corpus, split)["id"]).get_indexer(pairs["base_id"])
    ids = proxy.interventions.numbers(pairs)
    questions = {"effect": np.column_stack([bases, ids])}  # each array's texts and interventions
    vectors = proxy.vectors
    if other_sources is not None:
        vectors = torch.cat([proxy.vectors, other_sources])
        for number, name in enumerate(SOURCE_CHOICES, 1):
            questions[name] = np.column_stack([bases, ids + number * len(proxy.vectors)])
        unknown = [proxy.interventions.number(concept, UNKNOWN) for concept in corpus.concepts]
        questions["debiased"] = np.array([(t, n) for n in unknown for t in range(len(texts))])
    found = proxy.estimate(cache, texts, np.concatenate(list(questions.values())), vectors)
    arrays: Arrays = {
        f"{split}_proxy": found.factual.astype(np.float32),
        f"{split}_expected_error": found.expected_errors[: len(bases)].astype(np.float16),
    }
    start = 0
    for name, some in questions.items():
        rows = slice(start, start + len(some))
        values = found.effects[rows]
        if name == "debiased":
            values = found.outputs[rows].reshape(len(corpus.concepts), len(texts), -1)
        arrays[f"{split}_{name}"] = values.astype(np.float16)
        start = rows.stop
    return arrays


def other_sources(
    proxy: HiddenProxy, cache: BlackBoxCache, training: TrainingPairs, seed: int
) -> Tensor:
    """Table 9's ways to choose one source for each intervention, in `SOURCE_CHOICES`' order."""
    generator = np.random.default_rng([seed, 9])
    single = proxy.site_vectors(cache, [texts[0] for texts in training.draw_sources(1, seed)])
    drawn = generator.permutation(len(training.texts))[:PROBED_TEXTS]
    pool = proxy.site_vectors(cache, [training.texts[number] for number in drawn])
    with torch.no_grad():
        read = proxy.read_concepts(pool).softmax(-1)
    by_probe = []
    for concept, value in zip(proxy.concept_of, proxy.value_of, strict=True):
        # The pool is in random order, so its first match is a uniform draw.
        matches = (read[:, concept].argmax(-1) == value).nonzero()
        by_probe.append(pool[matches[0, 0] if len(matches) else read[:, concept, value].argmax()])
    return torch.cat([single, pool[:1].expand_as(single), torch.stack(by_probe)])


def example_arrays(proxy: Proxy, cache: BlackBoxCache) -> Arrays:
    count = len(proxy.vectors)
    found = proxy.estimate(cache, EXAMPLES, np.array(list(np.ndindex(len(EXAMPLES), count))))
    return {
        "example_proxy": found.factual.astype(np.float32),
        "example_effect": found.effects.reshape(len(EXAMPLES), count, -1).astype(np.float32),
    }


def example_tokens(cache: BlackBoxCache) -> list[list[str]]:
    spell = cache.black_box.tokenizer.convert_ids_to_tokens
    return [spell(ids.tolist()) for ids in cache.ids(EXAMPLES[:ATTRIBUTED_EXAMPLES])]


def example_attributions(
    proxy: Proxy, cache: BlackBoxCache, of_black_box: bool = False
) -> dict[str, Any]:
    """Each example's (routes, tokens) scores: through each concept's slice, then unrestricted."""
    network = cache.black_box.network if of_black_box else proxy.network
    attribute = partial(integrated_gradients, cache.black_box, network, steps=EXAMPLE_STEPS)
    scores = []
    for route in [*concept_slices(proxy).values(), None]:
        found = [attribute(t, FAVOURABLE, route) for t in EXAMPLES[:ATTRIBUTED_EXAMPLES]]
        scores.append(np.concatenate([one.scores for one in found]).tolist())
    return {"attribution": scores, "attribution_total": [one.total for one in found]}


def sample_attributions(proxy: Proxy, cache: BlackBoxCache, corpus: Corpus, size: int) -> Arrays:
    """Attributions for test pairs that edit an original, with the tokens that each edit changed.

    The sample is the same for every run: one pair for each edited concept of a review.
    """
    pairs = corpus.pairs("test")
    originals = corpus.test["id"][corpus.test["edited"].isna()]
    edits = pairs[pairs["base_id"].isin(originals) & (pairs["base_value"] != UNKNOWN)]
    edits = edits.sample(frac=1, random_state=0).drop_duplicates(["base_id", "concept"])
    chosen = edits.iloc[np.argsort(pd.factorize(edits["base_id"])[0], kind="stable")[:size]]
    attribute = partial(integrated_gradients, cache.black_box, steps=SAMPLE_STEPS)
    routes = concept_slices(proxy)
    unrestricted = {}  # the black box's attribution of each text
    mediated = []
    changed = []
    with bar("Attributing", len(chosen), "pair") as progress:
        for pair in chosen.itertuples():
            if pair.text not in unrestricted:
                unrestricted[pair.text] = attribute(cache.black_box.network, pair.text, FAVOURABLE)
            mediated.append(attribute(proxy.network, pair.text, FAVOURABLE, routes[pair.concept]))
            before, after = cache.ids([pair.text, pair.counterfactual])
            changed.append(changed_tokens(before.tolist(), after.tolist()))
            progress.update()
    whole = [unrestricted[text] for text in chosen["text"]]
    return {
        "sample_pair": chosen.index.to_numpy(np.int32),
        "sample_length": np.array([len(mask) for mask in changed], dtype=np.int32),
        "sample_changed": np.concatenate(changed),
        "sample_proxy": np.concatenate([one.scores for one in mediated]).astype(np.float16),
        "sample_black_box": np.concatenate([one.scores for one in whole]).astype(np.float16),
        "sample_black_box_total": np.array([one.total for one in whole], np.float32),
    }


def changed_tokens(before: list[int], after: list[int]) -> np.ndarray:
    """True for each token of `before` that the edit replaced or removed."""
    changed = np.ones(len(before), dtype=bool)
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for start, _, size in matcher.get_matching_blocks():
        changed[start : start + size] = False
    return changed

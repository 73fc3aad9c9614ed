"""The checks of the proxy assignment. `checking` says how they reach an answer."""

import copy
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, kl_divergence

from cpm_book.assignments.checking import Answer, by_name, task_check
from cpm_book.assignments.proxy import data
from cpm_book.assignments.proxy.data import CONCEPTS, Batch, Network, Pairs, Reviews
from cpm_book.exercises.checker import expect, expect_choice, require, returned
from cpm_core.metrics import icace_error, no_effect_error

_WORDS = 20
_NEGATIVE = 0
_POSITIVE = 2
_LARGEST_RELATIVE_ERROR = 0.5
_STARS_TOLERANCE = 0.2


def _network(rng: np.random.Generator, like: Network | None = None) -> Network:
    """A tiny network whose output depends clearly on every word, the padding included."""
    widths = int(rng.integers(3, 7)), 4 * int(rng.integers(2, 5))
    network = copy.deepcopy(like) or Network(_WORDS, *widths)
    for weights in network.parameters():
        weights.data = torch.tensor(rng.normal(0, 0.4, weights.shape), dtype=torch.float32)
    return network


def _texts(rng: np.random.Generator, count: int) -> Tensor:
    lengths = rng.permutation(np.arange(count) % 5 + 2)
    return torch.tensor(rng.integers(1, _WORDS, (count, 6)) * (np.arange(6) < lengths[:, None]))


def _batch(rng: np.random.Generator) -> Batch:
    """A pair for each of the twelve interventions."""
    concept, value = torch.tensor(rng.permutation(list(product(range(4), range(3))))).T
    return Batch(_texts(rng, 12), _texts(rng, 12), concept, value, _texts(rng, 12))


def _numbered_reviews(rng: np.random.Generator, count: int) -> Reviews:
    """Each review's only word is its row number plus one, so that it can be traced."""
    return Reviews(
        torch.arange(1, count + 1)[:, None], torch.tensor(rng.integers(0, 3, (count, 4)))
    )


def _intervene(proxy: Any, batch: Batch) -> Tensor:
    return returned(proxy.intervene(batch.base, batch.concept, batch.value, batch.source))


class _StandIn(nn.Module):
    """A proxy that is neither of the two, so that a task does not depend on earlier ones."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor) -> Tensor:
        return self.network(ids)

    def intervene(self, base: Tensor, concept: Tensor, value: Tensor, source: Tensor) -> Tensor:
        return self(base) * (1 + concept[:, None]) - self(source) * value[:, None]


@task_check(hint="Average the expected stars over each of the two groups, and subtract.")
def compare_averages(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    drawn = rng.permutation(np.repeat([0, 1, 2], rng.choice(np.arange(5, 15), 3, replace=False)))
    probabilities = rng.dirichlet(np.ones(5), len(drawn))
    for values in (drawn, 2 - drawn, (drawn + 1) % 3):
        given = answer(torch.tensor(probabilities, dtype=torch.float32), torch.tensor(values))
        expect(given, _gap_in_stars(probabilities, values), "Your difference")


def _gap_in_stars(probabilities: np.ndarray, values: np.ndarray) -> float:
    means = np.bincount(values, probabilities @ np.arange(1, 6)) / np.bincount(values)
    return means[_POSITIVE] - means[_NEGATIVE]


@task_check(hint="Put the rows into a dictionary, with the tuple of their four labels as the key.")
def sample_pairs(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    reviews = _numbered_reviews(rng, 100)
    pairs, again = (Pairs._make(map(np.array, answer(reviews, other))) for other in rng.spawn(2))
    labels = reviews.labels.numpy()
    base = pairs.base[:, 0] - 1
    new = labels[pairs.counterfactual[:, 0] - 1]
    differs = labels[base] != new
    require(
        np.array_equal(differs, np.eye(4, dtype=bool)[pairs.concept]),
        "In some pair, the two reviews do not differ in exactly the concept that it names.",
    )
    expect(pairs.value, new[differs], "Your `value`")
    rows, others = np.nonzero((labels[:, None] != labels).sum(-1) == 1)
    possible = {(row, *labels[other]) for row, other in zip(rows, others, strict=True)}
    made = Counter(map(tuple, np.column_stack([base, new])))
    require(max(made.values(), default=0) <= 1, "Some review has two pairs for the same change.")
    require(set(made) == possible, "Some change that has a matching review has no pair.")
    is_repeated = np.array_equal(again.counterfactual, pairs.counterfactual)
    require(not is_repeated, "Your matches are not random.")


@task_check(hint="For each concept and value, first list the rows of the reviews that have it.")
def make_batches(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    reviews = _numbered_reviews(rng, 100)
    drawn = _batch(rng)
    pairs = Pairs(reviews.ids[:12], reviews.ids[12:24], drawn.concept, drawn.value)
    size = int(rng.integers(5, 10))
    batches = [Batch(*map(torch.tensor, one)) for one in answer(pairs, reviews, size, 60, rng)]
    expect([len(batch.base) for batch in batches], [size] * 60, "The list of your batches' sizes")
    every = Batch(*map(torch.cat, zip(*batches, strict=True)))
    rows = every.base[:, 0] - 1
    for name, given, wanted in zip(Pairs._fields, every, pairs, strict=False):
        require(given.equal(wanted[rows]), f"Your `{name}` does not belong to your `base`.")
    require(len(rows.unique()) == 12, "Some pairs are never drawn.")
    repeats = any(len(batch.base.unique()) < size for batch in batches)
    require(repeats, "No batch holds a pair twice. Draw the pairs at random, with replacement.")
    require(
        reviews.labels[every.source[:, 0] - 1, every.concept].equal(every.value),
        "In some source, the concept does not have the new value.",
    )
    require(len(every.source.unique()) > 24, "Your sources are not drawn at random.")


def _gradients(module: Any, loss: Tensor) -> Tensor:
    """The loss's gradient for all of the module's weights, in one row."""
    loss.backward()
    for name, weights in module.named_parameters():
        require(weights.grad is not None, f"No gradient reaches `{name}`.")
    return torch.cat([weights.grad.flatten() for weights in module.parameters()])


def _outputs(
    kind: Callable, black_box: Network, trained: Network, batch: Batch, tokens: Any
) -> list:
    """What a proxy of the student's class gives when it is new, and with trained weights."""
    proxy = kind(black_box)
    new = returned(proxy(batch.base))
    shared = set(proxy.network.parameters()) & set(black_box.parameters())
    require(not shared, "Your proxy shares weights with the black box. It needs a copy.")
    proxy.network.load_state_dict(trained.state_dict())
    if tokens is not None:
        require(isinstance(proxy.tokens, nn.Parameter), "Your `tokens` is not an nn.Parameter.")
        expect(proxy.tokens.shape, tokens.shape, "The shape of your `tokens`")
        proxy.tokens.data = tokens
    logits = _intervene(proxy, batch)
    gradients = _gradients(proxy.network, logits.sum())
    if tokens is not None:
        require(proxy.tokens.grad is not None, "No gradient reaches your `tokens`.")
        # The reference has them as words 1 to 12 of the embedding, whose weights come first.
        gradients[black_box.width :][: tokens.numel()] += proxy.tokens.grad.flatten()
    return [new, proxy(batch.base), logits, gradients]


def _try_proxy(
    answer: Answer, rng: np.random.Generator, intervene: Callable, has_tokens: bool
) -> None:
    black_box = _network(rng)
    trained = _network(rng, like=black_box)
    batch = _batch(rng)
    tokens = trained.embed.weight.data[1:13].reshape(4, 3, -1).clone() if has_tokens else None
    new, later, logits, gradients = answer.probe(_outputs, black_box, trained, batch, tokens)
    expect(new, black_box(batch.base), "The output of a new proxy")
    wanted = intervene(trained, batch)
    own_copy = "Run the proxy's own copy, `self.network`, and never the black box."
    for what, given, right, stale in [
        ("The output once `network` is trained", later, trained(batch.base), black_box(batch.base)),
        ("The output under an intervention", logits, wanted, intervene(black_box, batch)),
    ]:
        expect(given, right, what, mistakes={own_copy: stale})
    flows = np.allclose(gradients, _gradients(trained, wanted.sum()), atol=1e-3)
    require(flows, "The gradient must flow through all that the proxy reads. Detach nothing.")


def _with_word(network: Network, batch: Batch) -> Tensor:
    """With a word's embedding for each token, an intervention is the same as adding that word."""
    return network(torch.column_stack([batch.base, 1 + 3 * batch.concept + batch.value]))


@task_check(hint="The vectors and the mask each need one more column.")
def cpm_in(answer: Answer, seed: int) -> None:
    for rng in np.random.default_rng(seed).spawn(3):
        _try_proxy(answer, rng, _with_word, has_tokens=True)


def _with_slice(network: Network, batch: Batch) -> Tensor:
    base, source = (
        network.encode(network.embed(ids), ids != 0).view(12, 4, -1)
        for ids in (batch.base, batch.source)
    )
    own = (torch.arange(12), batch.concept)
    return network.classify(base.index_put(own, source[own]).flatten(1))


@task_check(hint="Make a (pairs, hidden_width) mask that is True on each pair's own slice.")
def cpm_hi(answer: Answer, seed: int) -> None:
    for rng in np.random.default_rng(seed).spawn(3):
        _try_proxy(answer, rng, _with_slice, has_tokens=False)


def _loss(function: Callable, proxy: nn.Module, black_box: Network, *others: Any) -> list:
    loss = returned(function(proxy, black_box, *others))
    gradients = _gradients(proxy, loss)
    require(black_box.embed.weight.grad is None, "A gradient reaches the black box.")
    return [loss, gradients]


@task_check(hint="Which text does the black box read in each term, and which does the proxy read?")
def proxy_loss(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for temperature, weight in [(1.0, 0.0), (1.0, 1.0), rng.uniform(2.5, 4, 2).tolist()]:
        black_box = _network(rng)
        proxy = _StandIn(_network(rng))
        batch = _batch(rng)
        loss, gradients = answer.probe(_loss, proxy, black_box, batch, temperature, weight)
        targets = torch.stack([black_box(batch.base), black_box(batch.counterfactual)])
        outputs = torch.stack([proxy(batch.base), _intervene(proxy, batch)])
        p, q = (Categorical(logits=logits / temperature) for logits in (targets, outputs))
        wanted = temperature**2 * kl_divergence(p, q).mean(1) @ torch.tensor([1, weight])
        what = f"Your loss with temperature {temperature:.2g} and weight {weight:.2g}"
        expect(loss, wanted, what, tolerance=1e-3)
        flows = np.allclose(gradients, _gradients(proxy, wanted), atol=1e-3)
        require(flows, "The gradient of both terms must reach the proxy. Detach only the targets.")


def _squared_error(model: nn.Linear, target: Tensor) -> Tensor:
    return (model.weight - target).square().sum()


def _training(train: Callable, model: nn.Linear, targets: list[Tensor], rate: float) -> list:
    return [returned(train(model, partial(_squared_error, model), targets, rate)), model.weight]


@task_check(hint="Make one optimiser. For each batch, clear the gradients, compute them, and step.")
def train(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for steps in (4, 9):
        rate = rng.uniform(0.05, 0.2)
        start, *targets = torch.tensor(rng.normal(size=(steps + 1, 1, 3)), dtype=torch.float32)
        model = nn.Linear(3, 1, bias=False)
        model.weight.data = start
        losses, weights = answer.probe(_training, model, targets, rate)
        optimizer = torch.optim.Adam(model.parameters(), rate)
        wanted = []
        for target in targets:
            wanted.append(_squared_error(model, target))
            (model.weight.grad,) = torch.autograd.grad(wanted[-1], model.weight)
            optimizer.step()
        expect(weights, model.weight, f"The array of weights after {steps} steps")
        expect(losses, wanted, "Your list of losses")


@task_check(hint="An effect is a difference of probabilities, and not of logits.")
def relative_error(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for _ in range(3):
        black_box = _network(rng)
        proxy = _StandIn(_network(rng))
        batch = _batch(rng)
        wanted = _relative_error(_intervene(proxy, batch), black_box, batch)
        expect(answer(proxy, black_box, batch), wanted, "Your relative error", tolerance=1e-3)


@torch.no_grad()
def _relative_error(logits: Tensor, black_box: Network, pairs: Batch | Pairs) -> float:
    before = black_box(pairs.base).softmax(-1)
    true = (black_box(pairs.counterfactual).softmax(-1) - before).numpy()
    error = icace_error((logits.softmax(-1) - before).numpy(), true)
    return error["l2"].mean() / no_effect_error(true)["l2"].mean()


@task_check()
def best_proxy(answer: Answer, seed: int) -> None:
    own = data.load(seed)
    pairs = data.unseen_pairs(seed)
    rng = np.random.default_rng(seed)
    sources = np.zeros(len(pairs.base), int)
    for concept, value in product(range(4), range(3)):
        asked = np.flatnonzero((pairs.concept == concept) & (pairs.value == value))
        having = np.flatnonzero(own.reviews.labels[:, concept] == value)
        sources[asked] = rng.choice(having, len(asked))
    # The proxy is not sent the counterfactuals.
    batch = Batch(*pairs, own.reviews.ids[sources])._replace(counterfactual=pairs.base)
    logits = torch.tensor(answer.probe(_intervene, batch))
    expect(logits.shape, (len(sources), 5), "The shape of its logits")
    error = _relative_error(logits, own.black_box, pairs)
    require(error < _LARGEST_RELATIVE_ERROR, f"Its relative error on unseen pairs is {error:.2f}.")


@task_check()
@torch.no_grad()
def effects_in_stars(answer: Answer, seed: int) -> None:
    given = answer.probe(by_name)
    black_box = data.load(seed).black_box
    pairs = data.unseen_pairs(seed)
    for number, concept in enumerate(CONCEPTS):
        stars = []
        for value in (_POSITIVE, _NEGATIVE):
            # Each review has two pairs for a concept. If neither sets the value, it had it already.
            rows = torch.nonzero(pairs.concept == number).view(-1, 2)
            sets = (pairs.value[rows] == value)[..., None]
            changed = (pairs.counterfactual[rows] * sets).sum(1)
            texts = torch.where(sets.any(1), changed, pairs.base[rows[:, 0]])
            stars.append(black_box(texts).softmax(-1).mean(0) @ torch.arange(1.0, 6))
        expect(given[concept], stars[0] - stars[1], f"The effect of {concept}", _STARS_TOLERANCE)


@task_check()
@torch.no_grad()
def ignored(answer: Answer, seed: int) -> None:
    given = answer.probe(by_name)
    weights = data.planted_weights(seed)
    concept = min(weights, key=weights.__getitem__)
    expect_choice(given["concept"], concept, "The concept")
    own = data.load(seed)
    probabilities = own.black_box(own.reviews.ids).softmax(-1).numpy()
    gap = _gap_in_stars(probabilities, own.reviews.labels[:, CONCEPTS.index(concept)].numpy())
    expect(given["compare_averages"], gap, "The difference of averages", tolerance=0.02)

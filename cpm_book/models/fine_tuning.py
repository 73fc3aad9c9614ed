"""Training the black box, and the models inside some baselines, with the proxies' loop."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.settings import Schedule
from cpm_core.proxy.training import Checkpoint, History, Task, train, trained_weights
from cpm_explain.checkpoint import FileCheckpoint


def task_over_rows(
    label: str, count: int, size: int, loss: Callable[[np.ndarray], Tensor]
) -> Task[np.ndarray]:
    """A task whose every epoch shuffles the numbers below `count` into batches of `size`."""

    def batches(generator: np.random.Generator) -> list[np.ndarray]:
        return np.split(generator.permutation(count), range(size, count, size))

    return Task(label, math.ceil(count / size), batches, loss)


def train_part(
    model: nn.Module, task: Task, schedule: Schedule, seed: int, checkpoint: FileCheckpoint | None
) -> None:
    """`train` a model that is only one part of a run, and so must outlast its own training.

    The result is kept without the optimiser's state, of twice its size.
    """
    history = train(model, task, schedule, seed, checkpoint)
    if checkpoint:
        checkpoint.keep({"weights": trained_weights(model), "best": {}, "history": vars(history)})


def fine_tune(
    cache: BlackBoxCache,
    texts: Sequence[str],
    labels: Sequence[int],
    schedule: Schedule,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train the black box above `cache` to predict `labels`. Ask it for logits only afterwards."""
    network = cache.black_box.network
    targets = torch.tensor(list(labels))
    network.prepare_training(cache.depth, schedule.dropout)
    cache.warm(texts)

    def loss(rows: np.ndarray) -> Tensor:
        states = cache.states([texts[row] for row in rows], network)
        wanted = hardware.send(targets[rows], network.device)
        return F.cross_entropy(network.logits(states, cache.depth), wanted)

    task = task_over_rows("Training the black box", len(texts), schedule.batch_size, loss)
    return train(network, task, schedule, seed, checkpoint)

"""The one training loop, for the black box, the proxies and the baselines."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from numbers import Integral
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.settings import Schedule

Batch = TypeVar("Batch")


class Checkpoint(Protocol):
    """Somewhere to keep the loop's state, so that an interrupted run can go on."""

    def load(self) -> dict[str, Any] | None: ...

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        """Called after every step; store `state()` as often as is worth it."""


@dataclass
class Task(Generic[Batch]):
    """A model's batches and loss. `check` scores it on dev, and "cosine" decides when to stop."""

    label: str
    steps_per_epoch: int
    batches: Callable[[np.random.Generator], Iterable[Batch]]
    loss: Callable[[Batch], Tensor]
    check: Callable[[], dict[str, float]] | None = None
    observe: Callable[[], dict[str, Any]] | None = None


@dataclass
class History:
    """`checks` has the dev scores, and `epochs` whatever `observe` returned after each epoch."""

    steps: int = 0
    best_step: int = 0
    checks: list[dict[str, Any]] = field(default_factory=list)
    epochs: list[dict[str, Any]] = field(default_factory=list)

    def checks_since_best(self) -> int:
        return sum(check["step"] > self.best_step for check in self.checks)


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"random_state must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    return int(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random state back after it."""
    on = hardware.device()
    gpus = [] if on.type == "cpu" else [on]
    with torch.random.fork_rng(devices=gpus, device_type=on.type):
        _set_seed(seed, on)
        yield


def _set_seed(seed: int, on: torch.device) -> None:
    """`torch.manual_seed` would reach every GPU of the machine, and not only the one in use."""
    torch.default_generator.manual_seed(int(seed))
    if on.type != "cpu":
        torch.get_device_module(on.type).manual_seed(int(seed))


def total_steps(schedule: Schedule, steps_per_epoch: int) -> int:
    if schedule.epochs == 0:
        return 0
    steps = steps_per_epoch * max(schedule.epochs, math.ceil(schedule.min_steps / steps_per_epoch))
    return min(steps, schedule.max_steps) if schedule.max_steps else steps


def make_optimizer(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """Whatever a proxy adds beside its `network` starts at random, and so learns faster."""
    inherited = set(getattr(model, "network", model).parameters())
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p in inherited], "peak": schedule.learning_rate},
        {"params": [p for p in trained if p not in inherited], "peak": schedule.new_learning_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)


def take_step(
    loss: Tensor, optimizer: torch.optim.Optimizer, clip: float, rate_share: float
) -> None:
    if not loss.isfinite():
        raise InputError("Training diverged: the loss is not finite. Lower learning_rate.")
    loss.backward()
    if clip:
        trained = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        nn.utils.clip_grad_norm_(trained, clip, foreach=True if loss.is_cpu else None)
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * rate_share
    optimizer.step()
    optimizer.zero_grad()


def train(
    model: nn.Module,
    task: Task,
    schedule: Schedule,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train `model` in place, and leave it in eval mode with the weights that did best on dev.

    Each step's batch and dropout depend only on the seed and the step's number, so a resumed run
    ends exactly where an unbroken one does.
    """
    total = total_steps(schedule, task.steps_per_epoch)
    optimizer = make_optimizer(model, schedule)
    weights = trained_weights(model)
    device = next(model.parameters()).device
    history = History()
    best = {}  # the weights that did best on dev
    if checkpoint and (saved := checkpoint.load()):
        history = History(**saved["history"])
        best = saved["best"]
        if "optimizer" in saved:
            optimizer.load_state_dict(saved["optimizer"])
        model.load_state_dict(saved["weights"], strict=False)  # all but the frozen ones

    def state() -> dict[str, Any]:
        moments = optimizer.state_dict()
        return {"weights": weights, "best": best, "optimizer": moments, "history": vars(history)}

    with bar(task.label, total, "step", history.steps) as progress, seeded(seed):
        for batch in _remaining_batches(task, seed, history.steps, total):
            if history.checks_since_best() >= schedule.patience:
                break
            _set_seed(seed * 1_000_003 + history.steps, device)
            model.train()
            with hardware.autocast(device):
                loss = task.loss(batch)
            take_step(loss, optimizer, schedule.clip, _rate_share(history.steps, total, schedule))
            history.steps += 1
            model.eval()
            if _evaluate_on_dev(task, schedule, history, last=history.steps == total):
                best = {name: weight.clone() for name, weight in weights.items()}
            if checkpoint:
                checkpoint.offer(state)
            progress.update()
    model.load_state_dict(best, strict=False)
    model.eval()
    return history


def trained_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: p.data for name, p in model.named_parameters() if p.requires_grad}


def _remaining_batches(task: Task[Batch], seed: int, done: int, total: int) -> Iterator[Batch]:
    first_epoch, skipped = divmod(done, task.steps_per_epoch)
    epochs = range(first_epoch, math.ceil(total / task.steps_per_epoch))
    generators = (np.random.default_rng([seed, epoch]) for epoch in epochs)
    batches = chain.from_iterable(map(task.batches, generators))
    return islice(batches, skipped, skipped + total - done)


def _rate_share(step: int, total: int, schedule: Schedule) -> float:
    warm = round(schedule.warmup * total)
    return (step + 1) / warm if step < warm else (total - step) / (total - warm)


def _evaluate_on_dev(task: Task, schedule: Schedule, history: History, last: bool) -> bool:
    """Run the checks that are due, and say whether the model is the best so far."""
    moment = {"step": history.steps, "epoch": round(history.steps / task.steps_per_epoch, 3)}
    if task.observe and (last or history.steps % task.steps_per_epoch == 0):
        history.epochs.append({**moment, **task.observe()})
    due = last or history.steps % (schedule.check_every or task.steps_per_epoch) == 0
    if not (task.check and due):
        return False
    history.checks.append({**moment, **task.check()})
    history.best_step = min(history.checks, key=lambda check: check["cosine"])["step"]
    return history.best_step == history.steps

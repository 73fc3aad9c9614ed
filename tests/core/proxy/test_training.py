import copy

import pytest
import torch
from torch import nn

from cpm_core.proxy.networks import hardware
from cpm_core.proxy.settings import Schedule
from cpm_core.proxy.training import Task, seeded, train


class StopAfter:
    """A checkpoint in memory, which interrupts the run just after saving one step."""

    def __init__(self, step):
        self.step, self.saved = step, None

    def load(self):
        return self.saved

    def offer(self, state):
        if state()["history"]["steps"] == self.step:
            self.saved = copy.deepcopy(state())
            raise KeyboardInterrupt


def regression(check=None):
    with seeded(0):
        model, rows = nn.Sequential(nn.Dropout(0.3), nn.Linear(3, 1)), torch.randn(20, 3)
    task = Task(
        "test",
        5,
        lambda generator: generator.permutation(20).reshape(5, 4),
        lambda batch: (model(rows[batch]) - 1).square().mean(),
        check or (lambda: {"cosine": abs(model[1].bias.item() - 0.2)}),
    )
    return model, task


@pytest.mark.parametrize("step", [3, 5, 13, 20])
def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(step):
    schedule, checkpoint = Schedule(4, 0.1, 4), StopAfter(step)
    unbroken, task = regression()
    expected = train(unbroken, task, schedule, seed=7)
    assert expected.best_step < 20
    with pytest.raises(KeyboardInterrupt):
        train(*regression(), schedule, 7, checkpoint)
    resumed, task = regression()
    assert train(resumed, task, schedule, 7, checkpoint) == expected
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_patience_stops_the_run_and_the_best_weights_are_kept():
    cosines, biases = iter([0.5, 0.3, 0.4, 0.35, 0.1]), []

    def check():
        biases.append(model[1].bias.item())
        return {"cosine": next(cosines)}

    model, task = regression(check)
    history = train(model, task, Schedule(10, 0.1, 4, check_every=2, patience=2), seed=0)
    assert (history.steps, history.best_step) == (8, 4)
    assert model[1].bias.item() == biases[1] != biases[3]


def test_the_rate_warms_up_and_then_decays_to_zero():
    # Under a constant gradient, each of Adam's steps is exactly the learning rate.
    model, seen = nn.Linear(1, 1), []
    task = Task(
        "test", 6, lambda _: range(6), lambda _: seen.append(model.bias.item()) or -model.bias.sum()
    )
    train(model, task, Schedule(1, 1.0, 1, warmup=1 / 3, weight_decay=0), seed=0)
    assert torch.tensor([*seen, model.bias.item()]).diff().tolist() == pytest.approx(
        [0.5, 1, 1, 0.75, 0.5, 0.25], abs=1e-5
    )


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16"), (False, "fp32")])
def test_bf16_is_used_only_where_the_processor_has_it(native, expected, monkeypatch):
    monkeypatch.delenv("CPM_PRECISION")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert hardware.precision(torch.device("cpu")) == expected

"""Seeding touches the device in use and no other. The machine's four GPUs are pretended."""

from operator import setitem

import pytest
import torch

from cpm_core.proxy.training import seeded


@pytest.fixture
def gpu_seeds(monkeypatch):
    """The seed of each GPU. The first is the one in use."""
    seeds = [10, 11, 12, 13]
    pretended = {
        "device_count": lambda: len(seeds),
        "is_available": lambda: True,
        "get_rng_state": lambda device: seeds[torch.device(device).index or 0],
        "set_rng_state": lambda seed, device: setitem(seeds, torch.device(device).index or 0, seed),
        "manual_seed": lambda seed: setitem(seeds, 0, seed),
        "manual_seed_all": lambda seed: setitem(seeds, slice(None), [seed] * len(seeds)),
    }
    for name, function in pretended.items():
        monkeypatch.setattr(torch.cuda, name, function)
    return seeds


@pytest.mark.parametrize(("device", "first_seed"), [("cpu", 10), ("cuda", 7)])
def test_only_the_chosen_device_is_seeded_and_restored(gpu_seeds, monkeypatch, device, first_seed):
    monkeypatch.setenv("CPM_DEVICE", device)
    before = torch.get_rng_state()
    with seeded(7):
        assert torch.rand(3).equal(torch.rand(3, generator=torch.Generator().manual_seed(7)))
        assert gpu_seeds == [first_seed, 11, 12, 13]
    assert gpu_seeds == [10, 11, 12, 13] and torch.get_rng_state().equal(before)

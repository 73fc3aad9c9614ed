"""`BlackBox` leaves the caller's model where it was."""

import tiny
import torch

from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.networks import hardware


def test_a_model_is_not_moved_to_another_device(monkeypatch):
    model, tokenizer = tiny.classifier()
    monkeypatch.setattr(hardware, "device", lambda: torch.device("meta"))
    assert BlackBox(model, tokenizer).network.device.type == "meta"
    assert model.device.type == "cpu"


def test_a_model_keeps_its_precision():
    model, tokenizer = tiny.classifier()
    model.half()
    assert BlackBox(model, tokenizer).network.model.dtype == torch.float32
    assert model.dtype == torch.float16

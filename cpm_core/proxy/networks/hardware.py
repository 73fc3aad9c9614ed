"""The device and the precision, chosen by asking the hardware."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

from cpm_core.names import choose, fold


def limit_kernel_cache() -> None:
    """oneDNN keeps kernels for 1,024 shapes. Each batch has a new shape, which costs gigabytes."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")


def batch_tokens(on: torch.device) -> int:
    """A processor is fastest on a batch that fits its cache, and a GPU on a far larger one."""
    return 1024 if on.type == "cpu" else 32 * 1024


def device() -> torch.device:
    """CUDA or MPS when present, unless `CPM_DEVICE` names another."""
    if fold(os.environ.get("CPM_DEVICE")) == "cpu":  # Even asking for a GPU starts its driver.
        return torch.device("cpu")
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    names = [name for name, found in present.items() if found]
    return torch.device(choose(os.environ.get("CPM_DEVICE") or names[0], names, "CPM_DEVICE"))


def precision(on: torch.device) -> str:
    """The precision of training steps, unless `CPM_PRECISION` sets it. Answers are always fp32.

    bf16 is several times slower than fp32 on a processor that has to emulate it.
    """
    if chosen := os.environ.get("CPM_PRECISION"):
        return choose(chosen, ["fp32", "bf16"], "CPM_PRECISION")
    if on.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    native = on.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bf16" if native else "fp32"


def send(values: torch.Tensor, to: torch.device) -> torch.Tensor:
    """Copy to a device without waiting for its queue to empty, where that is safe."""
    return values.to(to, non_blocking=to.type == "cuda")


def autocast(on: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(on.type, torch.bfloat16, enabled=precision(on) == "bf16")

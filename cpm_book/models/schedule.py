"""How each profile trains a black box."""

from cpm_core.names import choose
from cpm_core.proxy.settings import PROFILES, Schedule, Shape, frozen_blocks


def black_box_schedule(shape: Shape, profile: str) -> Schedule:
    if choose(profile, PROFILES, "profile") == "paper":
        rate = 1e-3 if shape.kind == "lstm" else 2e-5
        return Schedule(34, rate, batch_size=128, warmup=0.0, weight_decay=0.0, clip=0.0)
    rate = {"lstm": 1e-3, "wide": 1e-4, "narrow": 2e-4}[shape.kind]
    epochs = {"lstm": 10, "wide": 6, "narrow": 8}[shape.kind] if profile == "book" else 5
    return Schedule(epochs, rate, batch_size=16, frozen=frozen_blocks(shape, profile))

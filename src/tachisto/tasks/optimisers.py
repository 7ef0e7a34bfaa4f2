"""Optimisers and learning-rate schedules."""

import math
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

_WARM_UP_SHARE = 0.1


def make_optimizer(
    kind: str, groups: list[dict[str, Any]], momentum: float, **common: Any
) -> Optimizer:
    if kind == "sgd":
        return torch.optim.SGD(groups, momentum=momentum, **common)
    adam = torch.optim.AdamW if kind == "adamw" else torch.optim.Adam
    return adam(groups, betas=(momentum, 0.999), **common)


def warm_cosine(optimizer: Optimizer, steps: int) -> LambdaLR:
    """Rises over the first tenth of the steps, then falls to zero along a cosine."""
    warm_up = math.ceil(_WARM_UP_SHARE * steps)

    def factor(step: int) -> float:
        if step < warm_up:
            return (step + 1) / warm_up
        return (1 + math.cos(math.pi * (step - warm_up) / max(steps - warm_up, 1))) / 2

    return LambdaLR(optimizer, factor)

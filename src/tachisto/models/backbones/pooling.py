"""Adaptive average pooling whose gradient repeats exactly on CUDA, which torch's own does not."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional


@functools.cache
def _averaging(inputs: int, outputs: int, device: torch.device) -> Tensor:
    """(inputs, outputs): torch's own windows, read off its pooling of each unit impulse."""
    with torch.inference_mode(False):
        return functional.adaptive_avg_pool1d(torch.eye(inputs), outputs).to(device)


class RepeatablePool(nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        sides = (
            self.output_size
            if isinstance(self.output_size, tuple | list)
            else [self.output_size] * 2
        )
        height, width = (side or own for side, own in zip(sides, input.shape[-2:], strict=True))
        if (height, width) == input.shape[-2:]:
            return input.clone()
        if not input.is_cuda or height == width == 1:
            return super().forward(input)
        down = _averaging(input.shape[-2], height, input.device).to(input.dtype)
        return down.T @ input @ _averaging(input.shape[-1], width, input.device).to(input.dtype)


def use_repeatable_pools(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is nn.AdaptiveAvgPool2d:
            module.__class__ = RepeatablePool

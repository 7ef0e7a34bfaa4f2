"""Adaptive average pooling that works on every device.

On CUDA the gradient of torch's own does not repeat exactly, and on Apple's MPS it fails unless the
output's size divides the input's.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@functools.cache
def _averaging(inputs: int, outputs: int, device: torch.device) -> Tensor:
    """(inputs, outputs): torch's own windows, read off its pooling of each unit impulse."""
    with torch.inference_mode(False):
        return functional.adaptive_avg_pool1d(torch.eye(inputs), outputs).to(device)


def pool_by_products(maps: Tensor, height: int, width: int) -> Tensor:
    down = _averaging(int(maps.shape[-2]), height, maps.device).to(maps.dtype)
    return down.T @ maps @ _averaging(int(maps.shape[-1]), width, maps.device).to(maps.dtype)


def average_pool(maps: Tensor, size: Any) -> Tensor:
    sides = size if isinstance(size, tuple | list) else [size] * 2
    height, width = (side or own for side, own in zip(sides, maps.shape[-2:], strict=True))
    if (height, width) == maps.shape[-2:]:
        return maps.clone()
    if maps.is_cpu or height == width == 1:
        return functional.adaptive_avg_pool2d(maps, (height, width))
    return pool_by_products(maps, height, width)


class PortablePool(nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        return average_pool(input, self.output_size)


def use_portable_pools(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if name and type(module) is nn.AdaptiveAvgPool2d:
            network.set_submodule(name, PortablePool(module.output_size).train(module.training))

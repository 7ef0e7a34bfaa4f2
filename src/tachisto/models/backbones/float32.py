"""Keeps in float32 the convolutions that a CPU trains more slowly in bf16."""

import math

import torch
from torch import Tensor, nn


class Float32Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(torch.get_autocast_dtype("cpu"))


def _is_slow_in_bf16(layer: nn.Conv2d) -> bool:
    if layer.in_channels == 1:
        # Its output is smaller than the image, which costs more to convert than to convolve.
        return layer.out_channels < math.prod(layer.stride)
    # oneDNN takes up to 100 times as long for a strided depthwise layer's input gradient, and up
    # to 4 times for a wide one's kernel.
    strided_or_wide = max(layer.stride) > 1 or max(layer.kernel_size) > 3
    return layer.groups == layer.in_channels and strided_or_wide


def _is_plain(layer: nn.Conv2d) -> bool:
    """Pruning and weight normalisation work out the weight before each pass."""
    return isinstance(layer.weight, nn.Parameter)


def keep_slow_layers_in_float32(network: nn.Module) -> None:
    """Their names and weights stay as they are."""
    for name, old in list(network.named_modules()):
        if name and type(old) is nn.Conv2d and _is_slow_in_bf16(old) and _is_plain(old):
            names = "kernel_size", "stride", "padding", "dilation", "groups", "padding_mode"
            shape = {own: getattr(old, own) for own in names}
            new = Float32Conv2d(old.in_channels, old.out_channels, **shape, device="meta")
            new.weight, new.bias = old.weight, old.bias
            network.set_submodule(name, new.train(old.training))

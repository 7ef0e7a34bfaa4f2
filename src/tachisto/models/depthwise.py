"""Keeps the depthwise convolutions whose bf16 gradients are slow on a CPU in float32.

oneDNN takes up to 100 times as long for a strided one's input gradient, and up to 4 times for a
wide one's kernel. MobileNet would then train more slowly in bf16 than without it.
"""

import torch
from torch import Tensor, nn


class Float32Depthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(torch.get_autocast_dtype("cpu"))


def use_float32_depthwise(network: nn.Module) -> None:
    """The layers' names and weights stay as they are."""
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.groups == module.in_channels > 1
            and (max(module.stride) > 1 or max(module.kernel_size) > 3)
        ):
            module.__class__ = Float32Depthwise

"""A colour network's first convolution, in a third of the arithmetic where the image is grey."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tachisto.models.backbones.trace import Call

# With a smaller kernel, adding the two terms costs more than it saves.
_NARROWEST = 7


def mark_as_grey(normalised: Tensor, grey: Tensor, gain: Tensor, offset: Tensor) -> None:
    """Says that `normalised` is `grey * gain + offset`. Any tensor made from it has no mark."""
    vars(normalised)["made_from"] = grey, gain, offset


class _AddToEach(torch.autograd.Function):
    """Autograd's own sum over a channels-last batch is several times slower."""

    @staticmethod
    def forward(context: Any, batch: Tensor, shared: Tensor) -> Tensor:
        context.mark_dirty(batch)
        return batch.add_(shared)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (each,) = gradients
        return each, each.permute(0, 2, 3, 1).sum(dim=0, keepdim=True).permute(0, 3, 1, 2)


class GreyStem(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        made_from = vars(input).get("made_from")
        # The two terms below nearly cancel, which bf16 is too coarse for.
        if not made_from or input.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        grey, gain, offset = made_from
        summed = (self.weight * gain[..., :1, :1]).sum(dim=1, keepdim=True)
        summed = summed.clone(memory_format=torch.channels_last)
        if self.padding == (0, 0):
            # With no border of zeros, the offset adds the same at every place.
            level = (self.weight * offset[..., :1, :1]).sum(dim=(1, 2, 3))
            bias = level if self.bias is None else level + self.bias
            return functional.conv2d(grey, summed, bias, self.stride, 0, self.dilation)
        own = functional.conv2d(grey, summed, None, self.stride, self.padding, self.dilation)
        if not own.requires_grad:
            return own.add_(super().forward(offset))
        return _AddToEach.apply(own, super().forward(offset))


def use_grey_stem(body: nn.Module, calls: dict[str, Call]) -> None:
    """Switch over a plain convolution that takes the image just as the network got it."""
    images = calls[""].input
    if images is None or images.is_inference() or images._version:
        return
    for name, call in calls.items():
        module = body.get_submodule(name)
        if (
            type(module) is nn.Conv2d
            and call.input is images
            and module.in_channels > 1
            and (module.groups, module.padding_mode) == (1, "zeros")
            and min(module.kernel_size) >= _NARROWEST
        ):
            module.__class__ = GreyStem

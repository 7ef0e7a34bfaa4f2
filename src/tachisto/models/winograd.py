"""3×3 and 5×5 convolutions in fewer multiplications (Lavin and Gray 2016), for float32 on a CPU.

Torch's own kernels already run at the processor's peak there, so only less arithmetic is faster.
Every step is a gather or a matrix product, which leaves the gradients to autograd.
"""

import functools
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Where the polynomials are evaluated, beside infinity. More or larger points lose precision.
_POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)
_TILE = 4
# Below these, the transforms cost more than they save: multiplications for each value that a
# convolution reads or writes, and tiles that share one transform of the kernel.
_LEAST_WORK, _FEWEST_TILES = 500, 48
# Images are taken a few at a time, so that their transformed tiles stay in the processor's cache.
_VALUES_AT_ONCE = 4_000_000


@functools.cache
def _transforms(kernel: int) -> tuple[Tensor, Tensor, Tensor]:
    """Toom-Cook matrices for a flattened input tile, kernel and output tile."""
    tile = _TILE
    span = tile + kernel - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack(
            [np.vander(_POINTS[: span - 1], terms, increasing=True), np.eye(terms)[-1]]
        )

    matrices = np.linalg.inv(evaluation(span)).T, evaluation(kernel), evaluation(tile).T
    with torch.inference_mode(False):
        first, second, third = (torch.tensor(np.kron(m, m), dtype=torch.float32) for m in matrices)
    return first, second, third


def winograd_conv2d(
    images: Tensor, weight: Tensor, bias: Tensor | None, padding: tuple[int, int]
) -> Tensor:
    filters, channels, kernel, _ = weight.shape
    tile = _TILE
    span = tile + kernel - 1
    of_input, of_kernel, of_output = _transforms(kernel)
    height, width = (
        n + 2 * pad - kernel + 1 for n, pad in zip(images.shape[2:], padding, strict=True)
    )
    down, across = math.ceil(height / tile), math.ceil(width / tile)
    margins = (
        *(0, 0),
        *(padding[1], padding[1] + across * tile - width),
        *(padding[0], padding[0] + down * tile - height),
    )
    kernels = of_kernel @ weight.permute(2, 3, 0, 1).reshape(kernel**2, -1)
    kernels = kernels.view(span**2, filters, channels).mT

    def convolve(part: Tensor) -> Tensor:
        padded = functional.pad(part.permute(0, 2, 3, 1), margins)
        pixels = torch.arange(math.prod(padded.shape[:3])).view(padded.shape[:3])
        windows = pixels.unfold(1, span, tile).unfold(2, span, tile).permute(3, 4, 0, 1, 2)
        tiles = padded.reshape(-1, channels).index_select(0, windows.flatten())
        products = (of_input @ tiles.view(span**2, -1)).view(span**2, -1, channels) @ kernels
        output = (of_output @ products.view(span**2, -1)).view(-1, filters)
        places = torch.arange(len(output)).view(tile, tile, len(part), down, across)
        places = places.permute(2, 3, 0, 4, 1).reshape(len(part), down * tile, across * tile)
        return output.index_select(0, places[:, :height, :width].flatten())

    values = len(images) * down * across * span**2 * max(channels, filters)
    parts = [convolve(part) for part in images.chunk(math.ceil(values / _VALUES_AT_ONCE))]
    output = parts[0] if len(parts) == 1 else torch.cat(parts)
    if bias is not None:
        output += bias
    return output.view(len(images), height, width, filters).permute(0, 3, 1, 2)


class WinogradConv2d(nn.Conv2d):
    """An ordinary Conv2d wherever the other way would not be faster."""

    def forward(self, input: Tensor) -> Tensor:
        plain = input.device.type != "cpu" or input.dtype != torch.float32 or input.ndim != 4
        if plain or torch.is_autocast_enabled("cpu") or isinstance(self.padding, str):
            return super().forward(input)
        tiles = input[:, 0].numel() / _TILE**2
        if tiles < _FEWEST_TILES:
            return super().forward(input)
        return winograd_conv2d(input, self.weight, self.bias, (self.padding[0], self.padding[1]))


def use_winograd(network: nn.Module) -> None:
    """Switch over the convolutions that gain from it. Their names and weights stay as they are."""
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.kernel_size in ((3, 3), (5, 5))
            and module.stride == module.dilation == (1, 1)
            and (module.groups, module.padding_mode) == (1, "zeros")
            and module.weight.numel() >= _LEAST_WORK * (module.in_channels + module.out_channels)
        ):
            module.__class__ = WinogradConv2d

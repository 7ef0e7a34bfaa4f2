"""3×3 and 5×5 convolutions in fewer multiplications (Lavin and Gray 2016), for float32 on a CPU.

Torch's own kernels already run at the processor's peak there, so only less arithmetic is faster.
Every step is a gather or a matrix product, which leaves the gradients to autograd.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

# Where the polynomials are evaluated, beside infinity. More or larger points lose precision.
_POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)
_TILE = 4
# Below these, the transforms cost more than they save: multiplications for each value that a
# convolution reads or writes, and tiles that share one transform of the kernel.
_LEAST_WORK, _FEWEST_TILES = 500, 48
# Images are taken a few at a time, so that their transformed tiles stay in the processor's cache.
_VALUES_AT_ONCE, _VALUES_A_BAND = 5_000_000, 600_000
# Tiles, from which on it pays that oneDNN repacks the kernels at each call.
_REPACKING_PAYS = 300

_sharing = ContextVar("sharing", default=True)
# Not on the layers, whose attributes are copied and fingerprinted.
_kept: WeakKeyDictionary[nn.Module, tuple[object, Tensor]] = WeakKeyDictionary()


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


@functools.lru_cache(maxsize=64)
def _tiling(
    shape: tuple[int, int, int], kernel: int, padding: tuple[int, int], side: int
) -> tuple[Tensor, Tensor]:
    """Which input pixel each place in a tile holds, and which place gives each output pixel.

    Images lie `side` by `side` on sheets, sharing their padding. The index past the last
    pixel stands for a zero.
    """
    count, height, width = shape
    span, sheets = _TILE + kernel - 1, count // side**2
    outputs = [n + 2 * pad - kernel + 1 for n, pad in zip(shape[1:], padding, strict=True)]
    steps = [n + pad for n, pad in zip(shape[1:], padding, strict=True)]
    down, across = (
        math.ceil(((side - 1) * step + n) / _TILE) for step, n in zip(steps, outputs, strict=True)
    )
    pixels = np.arange(count * height * width).reshape(sheets, side, side, height, width)
    canvas = np.full((sheets, down * _TILE + kernel - 1, across * _TILE + kernel - 1), -1)
    places = np.arange(_TILE**2 * sheets * down * across).reshape(
        sheets, down, across, _TILE, _TILE
    )
    places = places.swapaxes(2, 3).reshape(sheets, down * _TILE, across * _TILE)
    wanted = np.empty((sheets, side, side, *outputs), dtype=np.int64)
    for row, column in np.ndindex(side, side):
        top, left = row * steps[0], column * steps[1]
        wanted[:, row, column] = places[:, top:, left:][:, : outputs[0], : outputs[1]]
        canvas[:, top + padding[0] :, left + padding[1] :][:, :height, :width] = pixels[
            :, row, column
        ]
    windows = sliding_window_view(canvas, (span, span), axis=(1, 2))[:, ::_TILE, ::_TILE]
    gather = windows.ravel() % (pixels.size + 1)
    with torch.inference_mode(False):
        return torch.tensor(gather), torch.tensor(wanted.reshape(count, *outputs))


def transformed_kernels(weight: Tensor) -> Tensor:
    kernel = weight.shape[2]
    return _transforms(kernel)[1] @ weight.permute(2, 3, 0, 1).reshape(kernel**2, -1)


def _products(tiles: Tensor, kernels: Tensor) -> Tensor:
    """(tiles, terms, channels) by (terms, filters, channels), as (tiles, terms, filters)."""
    count, terms, channels = tiles.shape
    learns = tiles.requires_grad or kernels.requires_grad
    if learns or count < _REPACKING_PAYS or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return torch.bmm(tiles.transpose(0, 1), kernels.mT).transpose(0, 1)
    # As a grouped 1×1 convolution, since oneDNN uses AMD's AVX-512 and MKL does not.
    row = tiles.view(1, 1, count, -1).permute(0, 3, 1, 2)
    products = torch.conv2d(row, kernels.view(-1, channels, 1, 1), groups=terms)
    return products.permute(0, 2, 3, 1).reshape(count, terms, -1)


def winograd_conv2d(
    images: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    padding: tuple[int, int],
    transformed: Tensor | None = None,
) -> Tensor:
    filters, channels, kernel, _ = weight.shape
    of_input, _, of_output = _transforms(kernel)
    terms = len(of_input)
    kernels = transformed_kernels(weight) if transformed is None else transformed

    def convolve_tiles(pixels: Tensor, gather: Tensor) -> Tensor:
        tiles = pixels.index_select(0, gather).view(-1, terms, channels)
        # A small product for each tile stays in the cache, which one long product would not.
        tiles = torch.bmm(of_input.expand(len(tiles), -1, -1), tiles)
        products = _products(tiles, kernels.view(terms, filters, channels))
        return torch.bmm(of_output.expand(len(tiles), -1, -1), products)

    def convolve(part: Tensor) -> Tensor:
        # Four 13×13 maps on a sheet take 49 tiles, and apart they take 64.
        sides = (1, 2) if len(part) % 4 == 0 and _sharing.get() else (1,)
        tilings = (_tiling((len(part), *part.shape[2:]), kernel, padding, side) for side in sides)
        gather, wanted = min(tilings, key=lambda tiling: len(tiling[0]))
        pixels = torch.cat(
            [part.permute(0, 2, 3, 1).reshape(-1, channels), part.new_zeros(1, channels)]
        )
        # One photograph can overflow the cache by itself, and then goes band by band. Not in
        # training, where each band would get a gradient of the whole image's size.
        whole = len(part) > 1 or pixels.requires_grad
        band = len(gather) if whole else terms * max(_VALUES_A_BAND // (terms * channels), 256)
        bands = [convolve_tiles(pixels, some) for some in gather.split(band)]
        output = (bands[0] if len(bands) == 1 else torch.cat(bands)).view(-1, filters)
        output = output.index_select(0, wanted.flatten()).view(*wanted.shape, filters)
        return output.permute(0, 3, 1, 2)

    values = images[0, 0].numel() * terms / _TILE**2 * max(channels, filters)
    at_once = max(int(_VALUES_AT_ONCE / values), 1)
    parts = [convolve(part) for part in images.split(at_once - at_once % 4 or at_once)]
    output = parts[0] if len(parts) == 1 else torch.cat(parts)
    # Not a view, on which a following in-place ReLU would cost autograd two more copies.
    return output.clone() if bias is None else output + bias[:, None, None]


@contextmanager
def each_image_alone() -> Iterator[None]:
    """Within this, not even an image's rounding error depends on the others in its batch."""
    token = _sharing.set(False)
    try:
        yield
    finally:
        _sharing.reset(token)


class WinogradConv2d(nn.Conv2d):
    """An ordinary Conv2d wherever the other way would not be faster."""

    def _kept_kernels(self) -> Tensor | None:
        """A frozen layer's kernels are transformed once, and again if its weights are replaced."""
        weight = self.weight
        # Under `functional_call` it is no parameter, and differs from call to call.
        if not isinstance(weight, nn.Parameter) or weight.requires_grad or weight.is_inference():
            return None
        # A few values too, since a change through `.data` leaves the version as it is.
        state = weight.data_ptr(), weight._version, weight[0, 0].tolist()
        if self not in _kept or _kept[self][0] != state:
            with torch.inference_mode(False):
                _kept[self] = state, transformed_kernels(weight)
        return _kept[self][1]

    def forward(self, input: Tensor) -> Tensor:
        plain = input.device.type != "cpu" or input.dtype != torch.float32 or input.ndim != 4
        if plain or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        tiles = input[:, 0].numel() / _TILE**2
        if tiles < _FEWEST_TILES:
            return super().forward(input)
        padding = int(self.padding[0]), int(self.padding[1])
        return winograd_conv2d(input, self.weight, self.bias, padding, self._kept_kernels())


def use_winograd(network: nn.Module, final: bool = False) -> None:
    """Switch over the convolutions that gain from it. Their names and weights stay as they are.

    `final` says that the network will only be run, in which case narrower ones gain too.
    """
    least_work = _LEAST_WORK // 2 if final else _LEAST_WORK
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.kernel_size in ((3, 3), (5, 5))
            and module.stride == module.dilation == (1, 1)
            and not isinstance(module.padding, str)
            and max(module.padding) < module.kernel_size[0]
            and (module.groups, module.padding_mode) == (1, "zeros")
            and module.weight.numel() >= least_work * (module.in_channels + module.out_channels)
        ):
            module.__class__ = WinogradConv2d

"""The classic hand-made descriptors."""

import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, fft

from tachisto.errors import InputError
from tachisto.models.backbones.pooling import average_pool
from tachisto.models.classical.pixels import Descriptor
from tachisto.models.encoder import Channels, Head
from tachisto.settings import Count, Size, checked


class HOG(Descriptor):
    """Histograms of oriented gradients (Dalal and Triggs 2005), as scikit-image computes them.

    With three `channels`, each pixel takes the gradient of its steepest channel.
    """

    EPSILON, CLIP = 1e-5, 0.2

    @checked
    def __init__(
        self,
        size: Size = 128,
        orientations: Annotated[int, Field(ge=1, le=64)] = 9,
        pixels_per_cell: Count = 16,
        cells_per_block: Annotated[int, Field(ge=1, le=64)] = 2,
        block_norm: Literal["L2-Hys", "L2", "L1", "L1-sqrt"] = "L2-Hys",
        channels: Channels = 1,
        head: Head = "ridge",
    ) -> None:
        super().__init__(size, channels, head)
        self.orientations, self.cell, self.block = orientations, pixels_per_cell, cells_per_block
        self.block_norm = block_norm
        blocks = [side // self.cell - self.block + 1 for side in self.size]
        if min(blocks) < 1:
            raise InputError(f"A block is {self.cell * self.block} pixels wide. Raise model.size.")
        self.features = math.prod(blocks) * self.block**2 * orientations

    def describe(self, images: Tensor) -> Tensor:
        images = images.contiguous()
        down, across = torch.zeros_like(images), torch.zeros_like(images)
        torch.sub(images[:, :, 2:], images[:, :, :-2], out=down[:, :, 1:-1])
        torch.sub(images[..., 2:], images[..., :-2], out=across[..., 1:-1])
        strength = (down * down).addcmul_(across, across).sqrt_()
        if self.channels > 1:
            strength, steepest = strength.max(dim=1, keepdim=True)
            down, across = down.gather(1, steepest), across.gather(1, steepest)
        # The angle from the vertical, which needs no case for each quadrant. A flat pixel is 0/0.
        slope = across.div_(down).nan_to_num_(nan=math.inf, posinf=math.inf, neginf=math.inf)
        turns = slope.atan_().mul_(-self.orientations / math.pi).add_(self.orientations / 2)
        bins = turns.clamp_(0, self.orientations - 1).long()

        rows, columns = (side // self.cell for side in self.size)
        used = (..., slice(rows * self.cell), slice(columns * self.cell))
        bins = (
            bins[used]
            + torch.arange(columns * self.cell, device=bins.device) // self.cell * self.orientations
        )
        cells = images.new_zeros(len(images) * rows, columns * self.orientations)
        cells.scatter_add_(1, bins.reshape(len(cells), -1), strength[used].reshape(len(cells), -1))
        cells = cells.view(len(images), rows, columns, -1) / self.cell**2
        blocks = cells.unfold(1, self.block, 1).unfold(2, self.block, 1).movedim(3, -1)
        return self._normalise(blocks.flatten(3))

    def _normalise(self, blocks: Tensor) -> Tensor:
        def unit(values: Tensor) -> Tensor:
            return values / (values.square().sum(dim=3, keepdim=True) + self.EPSILON**2).sqrt()

        if self.block_norm.startswith("L1"):
            shares = blocks / (blocks.sum(dim=3, keepdim=True) + self.EPSILON)
            return shares.sqrt() if self.block_norm == "L1-sqrt" else shares
        return unit(blocks) if self.block_norm == "L2" else unit(unit(blocks).clamp(max=self.CLIP))


class GIST(Descriptor):
    """The energy of Gabor filters on a coarse grid (Oliva and Torralba 2001).

    Features run by scale (fine first), orientation, row and column. Orientation 0 answers to
    vertical stripes. The constants are those of the authors' LMgist.
    """

    MARGIN, PREFILTER_MARGIN, PREFILTER_CYCLES = 32, 5, 4
    TOP_FREQUENCY, SCALE_STEP = 0.3, 1.85  # cycles a pixel, and the ratio between scales

    filters: Tensor
    low_pass: Tensor

    @checked
    def __init__(
        self,
        size: Size = 128,
        scales: Annotated[int, Field(ge=1, le=8)] = 4,
        orientations: Annotated[int, Field(ge=1, le=64)] = 8,
        grid: Annotated[int, Field(ge=1, le=64)] = 4,
        head: Head = "ridge",
    ) -> None:
        super().__init__(size, 1, head)
        if min(self.size) < max(self.MARGIN, grid):
            raise InputError(f"GIST needs model.size of {max(self.MARGIN, grid)} or more.")
        self.grid, self.features = grid, scales * orientations * grid**2
        height, width = (side + 2 * self.MARGIN for side in self.size)
        waves = torch.complex(fft.fftfreq(width).expand(height, -1), fft.fftfreq(height)[:, None])
        peaks = self.TOP_FREQUENCY / self.SCALE_STEP ** torch.arange(scales).view(-1, 1, 1, 1)
        turns = torch.arange(orientations).view(-1, 1, 1) * math.pi / orientations
        off_angle = (waves.angle() + turns + math.pi).remainder(2 * math.pi) - math.pi
        tuning = (
            3.5 * (waves.abs() / peaks - 1) ** 2 + math.pi * orientations**2 / 32 * off_angle**2
        )
        # Cut off far below rounding, since denormal numbers are slow.
        filters = (torch.exp(-tuning) * (tuning < 30)).flatten(0, 1) / (height * width)
        # For the real and the imaginary part, with the inverse transform's scale in them.
        self.register_buffer("filters", torch.stack([filters] * 2, dim=-1), persistent=False)
        height, width = (side + 2 * self.PREFILTER_MARGIN for side in self.size)
        cycles = torch.hypot(fft.fftfreq(height)[:, None] * height, fft.rfftfreq(width) * width)
        halvings = (cycles / self.PREFILTER_CYCLES) ** 2
        self.register_buffer("low_pass", 0.5**halvings * (halvings < 40), persistent=False)

    def prefilter(self, grey: Tensor) -> Tensor:
        """Takes out the slow changes of log brightness, and evens out the local contrast."""

        def blur(values: Tensor) -> Tensor:
            return fft.irfft2(fft.rfft2(values) * self.low_pass, s=values.shape[-2:])

        grey = grey - grey.amin(dim=(1, 2), keepdim=True)
        grey = 255 * grey / grey.amax(dim=(1, 2), keepdim=True).clamp(min=1 / 255)
        detail = _mirrored(grey.log1p(), margin := self.PREFILTER_MARGIN)
        detail = detail - blur(detail)
        return (detail / (0.2 + blur(detail**2).abs().sqrt()))[:, margin:-margin, margin:-margin]

    def describe(self, images: Tensor) -> Tensor:
        spectra = torch.view_as_real(fft.fft2(_mirrored(self.prefilter(images[:, 0]), self.MARGIN)))
        if spectra.device.type != "cpu":
            return self._energies(spectra[:, None] * self.filters)
        # A few responses fill the processor's cache.
        banks = self.filters.split(8)
        return torch.stack(
            [torch.cat([self._energies(one * bank) for bank in banks]) for one in spectra]
        )

    def _energies(self, filtered: Tensor) -> Tensor:
        inside = slice(self.MARGIN, -self.MARGIN)
        responses = fft.ifft2(torch.view_as_complex(filtered), norm="forward")
        real, imaginary = torch.view_as_real(responses)[..., inside, inside, :].square().unbind(-1)
        return average_pool((real + imaginary).sqrt_(), self.grid)


def _mirrored(images: Tensor, margin: int) -> Tensor:
    """Padded with the edge pixel repeated, which torch's own reflection leaves out."""
    for dim in (1, 2):
        before, after = images.narrow(dim, 0, margin), images.narrow(dim, -margin, margin)
        images = torch.cat([before.flip(dim), images, after.flip(dim)], dim)
    return images

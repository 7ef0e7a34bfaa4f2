"""Small networks that are trained from scratch."""

import functools
from collections import OrderedDict
from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor, nn
from torch.nn import functional

from tachisto.errors import InputError
from tachisto.models.backbones.network import Network, Surgery, Weights
from tachisto.models.backbones.trace import Call
from tachisto.models.encoder import Channels
from tachisto.settings import Size, checked

Layers = dict[str, nn.Module]


class SmallNetwork(Network):
    """A subclass lists its layers; the task adds the last linear one."""

    own_size: Size
    own_channels: Channels = 1
    replayable = True
    # Pixels go from 0..1 to -1..1.
    centre, spread = 0.5, 0.5

    @checked
    def __init__(
        self,
        weights: Weights = "random",
        size: Size | None = None,
        channels: Channels | None = None,
        **surgery: Unpack[Surgery],
    ) -> None:
        if weights == "default":
            raise InputError("This network has no published weights. Give random, or a file.")
        channels = channels or self.own_channels
        body = nn.Sequential(OrderedDict(self.make_layers(channels)))
        mean, std = [self.centre] * channels, [self.spread] * channels
        super().__init__(body, size or self.own_size, mean, std, weights, **surgery)

    def make_layers(self, channels: int) -> Layers:
        raise NotImplementedError

    def classifier_layer(self, calls: dict[str, Call]) -> None:
        return None

    def _normalise(self, images: Tensor) -> Tensor:
        # A copy that changes no value is still a fifth of such a network's step.
        if (self.centre, self.spread) == (0, 1) and images.shape[1] == self.channels:
            return self.conform(images).contiguous(memory_format=self._layout)
        return super()._normalise(images)


def normalised_convolutions(channels: int, plan: Sequence[tuple[int, int, int, int]]) -> Layers:
    """`plan` gives each convolution's filters, kernel, stride and padding."""
    layers: Layers = {}
    for number, (filters, kernel, stride, padding) in enumerate(plan, start=1):
        layers[f"conv{number}"] = nn.Conv2d(channels, filters, kernel, stride, padding, bias=False)
        layers[f"norm{number}"] = nn.BatchNorm2d(filters)
        layers[f"relu{number}"] = nn.ReLU(inplace=True)
        channels = filters
    return layers


class DotNet(SmallNetwork):
    """Starts with one step a grid cell pair, since a dot pattern holds no finer detail."""

    own_size = 150
    centre, spread = 0.0, 1.0

    def make_layers(self, channels: int) -> Layers:
        plan = [(16, 6, 6, 0), (32, 3, 2, 1), (48, 3, 2, 1), (64, 3, 2, 1)]
        return normalised_convolutions(channels, plan)


class TutorialNet(SmallNetwork):
    """The network of Jason Sohn's dot-distortion tutorial."""

    own_size = 150

    def make_layers(self, channels: int) -> Layers:
        layers: Layers = {}
        for number, filters in enumerate((16, 32, 64, 128, 128, 128), start=1):
            layers[f"conv{number}"] = nn.Conv2d(channels, filters, 5, stride=2, padding=2)
            layers[f"relu{number}"] = nn.ReLU(inplace=True)
            channels = filters
        return layers | {
            "conv7": nn.Conv2d(channels, 256, 3, padding=1),
            "relu7": nn.ReLU(inplace=True),
            "pool": nn.AdaptiveAvgPool2d(6),
            "flatten": nn.Flatten(),
            "drop1": nn.Dropout(0.5),
            "fc1": nn.Linear(256 * 6 * 6, 1000),
            "relu8": nn.ReLU(inplace=True),
            "drop2": nn.Dropout(0.5),
        }


class SceneNet(SmallNetwork):
    """The from-scratch network of the University of Pittsburgh's CS1674."""

    own_size, own_channels = 227, 3

    def make_layers(self, channels: int) -> Layers:
        return {
            "conv1": nn.Conv2d(channels, 50, 11),
            "relu1": nn.ReLU(inplace=True),
            "pool1": nn.MaxPool2d(3, stride=1),
            "conv2": nn.Conv2d(50, 60, 5),
            # The same function as with the ReLU first, on a quarter of the values.
            "pool2": nn.MaxPool2d(3, stride=2),
            "relu2": nn.ReLU(),
        }


def _sum_around(maps: Tensor) -> Tensor:
    """Over the 5×5 neighbourhood, as far as it lies inside."""
    for dim, pad in ((2, (0, 0, 2, 2)), (3, (2, 2))):
        length, padded = maps.shape[dim], functional.pad(maps, pad)
        maps = functools.reduce(
            torch.add, (padded.narrow(dim, start, length) for start in range(5))
        )
    return maps


class _LogContrast(nn.Module):
    """Light multiplies a face's reflectance, so in logarithms it is a smooth term to subtract."""

    def forward(self, images: Tensor) -> Tensor:
        # Sums of slices, since torch's pooling of a single channel is slow on a CPU.
        images = images[..., : images.shape[2] // 2 * 2, : images.shape[3] // 2 * 2]
        rows = images[:, :, ::2] + images[:, :, 1::2]
        logarithm = (((rows[..., ::2] + rows[..., 1::2]) / 4).clamp(min=0) + 2 / 255).log()
        surround = _sum_around(logarithm) / _sum_around(torch.ones_like(logarithm[:1]))
        contrast = logarithm - surround
        return torch.tanh(contrast / (2 * contrast.abs().mean(dim=(1, 2, 3), keepdim=True) + 1e-4))


class _Dropout(nn.Dropout):
    """Torch draws uniform numbers three times as fast as Bernoulli ones, on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        kept = torch.rand_like(input, dtype=torch.float32).ge_(self.p)
        return input * kept.div_(1 - self.p)


class FaceNet(SmallNetwork):
    """For aligned faces, so it keeps position to the end."""

    own_size = (192, 168)
    centre, spread = 0.0, 1.0

    def make_layers(self, channels: int) -> Layers:
        plan = [(16, 5, 2, 2), (32, 3, 2, 1), (64, 3, 2, 1)]
        return (
            {"contrast": _LogContrast()}
            | normalised_convolutions(channels, plan)
            | {"drop": _Dropout(0.3)}
        )


class PatternNet(SmallNetwork):
    """For black dots on white, a pixel each. Small enough that hundreds can learn side by side."""

    own_size = 50
    # White is zero, so that only the dots drive it.
    centre, spread = 1.0, 0.1

    def make_layers(self, channels: int) -> Layers:
        return {
            "blur": nn.AvgPool2d(4, stride=2, padding=1),
            "conv1": nn.Conv2d(channels, 8, 5, stride=2, padding=2),
            "relu1": nn.ReLU(),
            "conv2": nn.Conv2d(8, 16, 3, stride=2, padding=1),
            "relu2": nn.ReLU(),
        }

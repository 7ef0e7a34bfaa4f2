"""Small networks that are trained from scratch."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from tachisto.errors import InputError
from tachisto.models.network import Layer, Network, Weights
from tachisto.models.trace import Call
from tachisto.settings import Size, checked

Layers = dict[str, nn.Module]


class SmallNetwork(Network):
    """A subclass lists its layers; the task adds the last linear one."""

    own_size: Size
    own_channels = 1
    # Pixels go from 0..1 to -1..1.
    centre, spread = 0.5, 0.5

    @checked
    def __init__(
        self,
        weights: Weights = "random",
        size: Size | None = None,
        channels: int | None = None,
        cut: Layer | None = None,
        freeze: Layer = "none",
        head: str = "linear",
    ) -> None:
        if weights == "default":
            raise InputError("This network has no published weights. Give random, or a file.")
        channels = channels or self.own_channels
        body = nn.Sequential(OrderedDict(self.make_layers(channels)))
        mean, std = [self.centre] * channels, [self.spread] * channels
        super().__init__(body, size or self.own_size, mean, std, weights, cut, freeze, head)

    def make_layers(self, channels: int) -> Layers:
        raise NotImplementedError

    def classifier_layer(self, calls: dict[str, Call]) -> None:
        return None


def _normalised_convolutions(channels: int, plan: Sequence[tuple[int, int, int, int]]) -> Layers:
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
        return _normalised_convolutions(channels, plan)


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

"""Each faster form of a layer gives what the plain one does."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from helpers import assert_close, noise
from tachisto.models import DotNet, SceneNet, Torchvision
from tachisto.models.backbones.float32 import keep_slow_layers_in_float32
from tachisto.models.backbones.grey_stem import GreyStem
from tachisto.models.backbones.winograd import WinogradConv2d, use_winograd, winograd_conv2d
from tachisto.models.searchers import _quarter


@given(st.sampled_from([3, 5]), *[st.integers(5, 20)] * 2, *[st.integers(0, 2)] * 2, st.booleans())
def test_winograd_and_its_gradients_agree_with_float64(kernel, height, width, top, left, biased):
    generator = torch.Generator().manual_seed(height * width)
    shapes = [(7 + height % 2, 6, height, width), (5, 6, kernel, kernel), (5,)][: 2 + biased]
    inputs = [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]
    found = winograd_conv2d(*inputs, *[None] * (not biased), (top, left))
    expected = functional.conv2d(*(value.double() for value in inputs), padding=(top, left))
    assert_close(found, expected)
    gradients = (torch.autograd.grad(result.square().sum(), inputs) for result in (found, expected))
    for pair in zip(*gradients, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_winograd_without_gradients_agrees_with_float64(monkeypatch, kernel, capability):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    images, weight = noise(40, count=8), noise(kernel, count=5) - 0.5
    expected = functional.conv2d(images.double(), weight.double(), padding=1)
    assert_close(winograd_conv2d(images, weight, None, (1, 1)), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_dot_network_takes_grey_or_colour_of_any_size_unscaled(channels):
    model, images = DotNet(channels=channels).eval(), noise(60)
    for given_images in (images, images[:, :1]):
        conformed = model.conform(given_images).expand(-1, channels, -1, -1)
        assert_close(model(given_images), model.body(conformed).flatten(1))


def test_winograd_takes_over_only_plain_wide_convolutions():
    network = nn.Sequential(
        nn.Conv2d(3, 128, 3),
        nn.Conv2d(128, 128, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(128, 128, 3, stride=2),
        nn.Conv2d(128, 128, 3, padding=1, padding_mode="reflect"),
    )
    expected = network(noise(80, count=5))
    use_winograd(network)
    assert [isinstance(layer, WinogradConv2d) for layer in network] == [False, True, *[False] * 3]
    assert_close(network(noise(80, count=5)), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Torchvision("alexnet", "random", 67, cut="relu1"),
        lambda: Torchvision("resnet18", "random", 67, cut="bn1"),
        lambda: SceneNet(size=67, cut="relu1"),
    ],
    ids=["padded", "without a bias", "unpadded"],
)
def test_a_grey_image_gives_the_features_and_gradients_of_its_three_copies(make):
    model, grey = make(), noise(67)[:, :1]
    (stem,) = (layer for layer in model.modules() if isinstance(layer, GreyStem))
    features = model(grey), model(grey.repeat(1, 3, 1, 1))
    assert_close(*features)
    gradients = (torch.autograd.grad(f.square().sum(), [*stem.parameters()]) for f in features)
    for found, expected in zip(*gradients, strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "groups", "exact"),
    [
        *((3, 3, 2, 3, True), (3, 5, 1, 3, True), (1, 6, 6, 1, True)),
        *((3, 3, 1, 3, False), (3, 5, 2, 1, False), (1, 5, 2, 1, False)),
    ],
)
def test_only_slow_layers_train_in_float32_under_bf16(channels, kernel, stride, groups, exact):
    layer, maps = nn.Conv2d(channels, 6, kernel, stride, groups=groups), noise(20)[:, :channels]
    (expected,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    keep_slow_layers_in_float32(layer)
    with torch.autocast("cpu"):
        output = layer(maps)
    assert output.dtype == torch.bfloat16
    (found,) = torch.autograd.grad(output.sum(), layer.weight)
    assert torch.allclose(found, expected, rtol=0.02)
    assert torch.equal(found, expected) == exact


@given(st.integers(4, 21), st.integers(4, 21))
def test_the_search_network_shrinks_a_display_as_average_pooling_does(height, width):
    generator = torch.Generator().manual_seed(height * width)
    pixels = torch.randint(256, (2, height, width), dtype=torch.uint8, generator=generator)
    assert torch.equal(_quarter(pixels), functional.avg_pool2d(pixels.float(), 4) / 255)


def test_a_frozen_winograd_layer_follows_new_weights():
    layer, maps = nn.Conv2d(128, 128, 3).requires_grad_(False), torch.rand(1, 128, 32, 32)
    use_winograd(layer)
    for change in (
        lambda: None,
        lambda: layer.weight[5].zero_(),
        lambda: layer.weight.data.mul_(2),
    ):
        change()
        assert_close(layer(maps), functional.conv2d(maps, layer.weight, layer.bias))

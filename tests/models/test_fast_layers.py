"""Each faster form of a layer gives what the plain one does."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from helpers import noise
from tachisto.models.backbones.float32 import keep_slow_layers_in_float32
from tachisto.models.searchers import _quarter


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
    keep_slow_layers_in_float32(network := nn.Sequential(layer))
    with torch.autocast("cpu"):
        output = network(maps)
    assert output.dtype == torch.bfloat16
    (found,) = torch.autograd.grad(output.sum(), layer.weight)
    assert torch.allclose(found, expected, rtol=0.02)
    assert torch.equal(found, expected) == exact


@given(st.integers(4, 21), st.integers(4, 21))
def test_the_search_network_shrinks_a_display_as_average_pooling_does(height, width):
    generator = torch.Generator().manual_seed(height * width)
    pixels = torch.randint(256, (2, height, width), dtype=torch.uint8, generator=generator)
    assert torch.equal(_quarter(pixels), functional.avg_pool2d(pixels.float(), 4) / 255)

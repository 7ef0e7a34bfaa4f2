import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torchvision.transforms.v2 import functional as reference

from helpers import TINY_DOTS
from tachisto.data import Augmentation, augment

EVERYTHING = Augmentation(True, True, 30, 0.3, 15, 0.15, 0.5, 0.3)


def pictures(count=6, channels=3):
    coarse = torch.rand(count, channels, 5, 6, generator=torch.Generator().manual_seed(0))
    smooth = torch.nn.functional.interpolate(coarse, (40, 56), mode="bilinear")
    return (smooth * 255).byte().permute(0, 2, 3, 1).contiguous()


def dot_after(change, x, y, count=300):
    """Where a dot at (x, y) from the centre of an 81×121 image lands."""
    images = torch.zeros(count, 81, 121, 1, dtype=torch.uint8)
    images[:, 39 + y : 42 + y, 59 + x : 62 + x] = 255
    mass = change(images, range(count))[..., 0].numpy().astype(float)
    mass /= mass.sum(axis=(1, 2), keepdims=True)
    return mass.sum(axis=1) @ np.arange(-60, 61), mass.sum(axis=2) @ np.arange(-40, 41)


def assert_spread_over(values, low, high):
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 0.001
    assert (values.min(), values.max()) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_each_geometric_change_covers_its_stated_range():
    x, y = dot_after(Augmentation(rotation=40), 30, 0)
    assert_spread_over(np.degrees(np.arctan2(y, x)), -40, 40)
    assert np.hypot(x, y) == pytest.approx(30, abs=0.2)
    x, y = dot_after(Augmentation(scale=0.3), 40, 20)
    assert_spread_over(x / 40, 0.7, 1.3)
    assert y == pytest.approx(x / 2, abs=0.3)
    x, y = dot_after(Augmentation(shear=20), 0, 30)
    assert_spread_over(np.degrees(np.arctan(x / 30)), -20, 20)
    assert y == pytest.approx(30, abs=0.1)
    x, y = dot_after(Augmentation(translation=0.2), 0, 0)
    assert_spread_over(x / 121, -0.2, 0.2)
    assert_spread_over(y / 81, -0.2, 0.2)


@pytest.mark.parametrize(("keyword", "axis"), [("flip_x", 2), ("flip_y", 1)])
def test_half_of_the_images_are_reflected_exactly(keyword, axis):
    images = pictures(200)
    changed = Augmentation(**{keyword: True})(images, range(200))
    flipped, kept = (
        (changed == other).flatten(1).all(dim=1) for other in (images.flip(axis), images)
    )
    assert (flipped ^ kept).all() and 75 < flipped.sum() < 125


def test_brightness_and_contrast_cover_their_ranges():
    images = torch.tensor([50, 150], dtype=torch.uint8).repeat(300, 2, 1)[..., None]
    dark, light = Augmentation(brightness=0.5)(images, range(300))[:, 0, :, 0].T.float().numpy()
    assert_spread_over(light / 150, 0.5, 1.5)
    dark, light = Augmentation(contrast=0.3)(images, range(300))[:, 0, :, 0].T.float().numpy()
    assert_spread_over((light - dark) / 100, 0.7, 1.3)
    assert (light + dark) / 2 == pytest.approx(100, abs=0.6)


@given(st.floats(0, 2), st.floats(0, 2), st.sampled_from([1, 3]))
def test_tone_agrees_with_torchvision(gain, stretch, channels):
    images = pictures(2, channels)
    planar = images.permute(0, 3, 1, 2) / 255
    expected = reference.adjust_contrast(reference.adjust_brightness(planar, gain), stretch) * 255
    for retone in (augment.retone_opencv, augment.retone_torch):
        found = retone(images, np.array([[gain, stretch]] * 2)).permute(0, 3, 1, 2)
        assert (found - expected).abs().max() <= 2


@given(st.integers(0, 1000), st.sampled_from([1, 3]))
def test_the_warp_is_the_same_on_every_device(seed, channels):
    images = pictures(4, channels)
    maps = EVERYTHING._source_maps(np.random.default_rng(seed).uniform(-1, 1, (4, 7)), 40, 56)
    difference = (
        augment.warp_opencv(images, maps).float() - augment.warp_torch(images, maps)
    ).abs()
    assert difference.max() <= 6 and difference.mean() < 0.3


def test_a_draw_belongs_to_its_image_seed_and_epoch():
    images = pictures()
    original = images.clone()
    batch = EVERYTHING(images, range(6), seed=1, epoch=2)
    assert torch.equal(images, original)
    assert torch.equal(EVERYTHING(images[4:], [4, 5], seed=1, epoch=2), batch[4:])
    assert not torch.equal(EVERYTHING(images, range(6), seed=1, epoch=3), batch)
    assert not torch.equal(EVERYTHING(images, range(6), seed=2, epoch=2), batch)


def test_only_training_batches_are_augmented(command, monkeypatch):
    seen = []
    change = Augmentation.__call__

    def noting(self, images, items, seed=0, epoch=None):
        seen.extend([] if epoch is None else [(epoch, item) for item in items])
        return change(self, images, items, seed, epoch or 0)

    monkeypatch.setattr(Augmentation, "__call__", noting)
    done = command(*TINY_DOTS, "augment=strong")
    assert sorted(seen) == [(epoch, item) for epoch in (0, 1) for item in range(60)]
    assert (done.study / "figures" / "augmented.png").exists()

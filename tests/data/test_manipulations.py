import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from tachisto import InputError, manipulate
from tachisto.data.manipulations import _KINDS, Degradation


def noise(height=32, width=32, channels=3, count=2):
    return np.random.default_rng(0).integers(90, 166, (count, height, width, channels), np.uint8)


EXAMPLES = {
    "grayscale": ("greyscale", 1),
    "low_contrast": ("contrast", 0.3),
    "uniform_noise": ("uniform_noise", 0.2),
    "salt_and_pepper_noise": ("salt_and_pepper", 0.1),
    "lowpass": ("low_pass", 3),
    "highpass": ("high_pass", 3),
    "power_equalisation": ("power_equalisation", 1),
    **{f"rotation{degrees}": ("rotation", degrees) for degrees in (90, 180, 270)},
}


@pytest.mark.real_data
@pytest.mark.parametrize("example", EXAMPLES)
def test_each_gives_the_example_of_geirhos_and_others(real_data, example):
    folder = real_data / "likeness/generalisation-humans-DNNs"
    image, expected = (
        np.asarray(Image.open(folder / name).convert("RGB"))
        for name in ("code/example_image.png", f"figures/introduction/example_image_{example}.png")
    )
    spectrum = np.load(folder / "code/mean_power_spectrum_grey.npy")
    (found,) = manipulate(image[None], *EXAMPLES[example], seed=42, spectrum=spectrum)
    assert np.abs(found.astype(int) - expected).max() <= 1
    assert (found != expected).mean() < 0.002


@given(
    st.sampled_from(list(_KINDS)), st.integers(8, 21), st.integers(8, 21), st.sampled_from([1, 3])
)
def test_any_image_keeps_its_shape_and_repeats(name, height, width, channels):
    images = noise(height, width, channels)
    for level in Degradation(name).checked_levels(None):
        found = manipulate(images, name, level, seed=3)
        assert (found.shape, found.dtype) == (images.shape, np.uint8)
        assert np.array_equal(found, manipulate(images, name, level, seed=3))
    assert np.array_equal(images, noise(height, width, channels))


def test_blur_is_scipys_with_their_padding_and_scales_with_the_image():
    (image,) = images = noise(112, 150, 1, count=1)
    expected = ndimage.gaussian_filter(image[..., 0] / 255, 3, mode="constant", cval=0.4423)
    assert np.abs(manipulate(images, "low_pass", 6)[0, ..., 0] - expected * 255).max() < 0.51


@pytest.mark.parametrize("size", [(32, 32), (31, 40), (30, 33)])
def test_scrambling_moves_phases_alone_and_by_no_more_than_its_level(size):
    images = noise(*size, 1, count=1)
    before, after = (
        np.fft.fft2(own[0, ..., 0]) for own in (images, manipulate(images, "phase_scrambling", 90))
    )
    strong = np.abs(before) > 400
    assert np.abs(after[strong]) == pytest.approx(np.abs(before[strong]), rel=0.1)
    assert 80 < np.degrees(np.abs(np.angle(after / before)[strong])).max() < 95


def test_levels_mean_what_they_say():
    grey = np.full((1, 200, 200, 1), 255, np.uint8)
    noisy = manipulate(grey, "gaussian_noise", 0.05) / 255
    assert (noisy.mean(), noisy.std()) == pytest.approx((0.65, 0.05), abs=0.002)
    assert (manipulate(grey, "salt_and_pepper", 0.3) == 0).mean() == pytest.approx(0.15, abs=0.01)
    assert (manipulate(grey, "occlusion", 0.25) == 113).mean() == 0.25
    assert np.array_equal(
        manipulate(noise(9, 12, 1), "rotation", 180), noise(9, 12, 1)[:, ::-1, ::-1]
    )
    slanted, square = (manipulate(noise(), "rotation", d).astype(int) for d in (89.99, 90))
    assert np.abs(slanted - square).max() <= 1


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Did you mean low_pass"):
        manipulate(noise(), "lowpass", 1)
    with pytest.raises(InputError, match="from 0 to 1, and 30"):
        manipulate(noise(), "contrast", 30)
    with pytest.raises(InputError, match="Give uint8"):
        manipulate(noise() / 255, "contrast", 1)

import numpy as np

from tachisto.data import StimulusSet


def add_noise(images, level, seed):
    return images + np.random.default_rng(seed).integers(level, size=images.shape, dtype=np.uint8)


def test_a_manipulated_image_owes_nothing_to_the_others_and_has_its_own_cache_key():
    images = np.zeros((3, 4, 4, 1), np.uint8)
    whole, last = (
        StimulusSet(images, [0, 1, 2], [], list("abc")),
        StimulusSet(images, [2], [], ["c"]),
    )
    noisy = whole.under(add_noise, 9)
    pixels = noisy.images[noisy.rows]
    assert (pixels[2] == last.under(add_noise, 9).images[np.array([0])]).all()
    assert (pixels[0] != pixels[1]).any() and not images.any()
    variants = whole, noisy, whole.under(add_noise, 8), whole.under(add_noise, 9, seed=1)
    assert len({own.source for own in variants}) == 4

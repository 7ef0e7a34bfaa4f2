"""HOG, GIST and pixels, and the search among them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from skimage.feature import hog

from tachisto.models import GIST, HOG, Pixels, nearest, neighbours
from tachisto.models.classifier import to_unit_range

seeds = st.integers(0, 10**6)
distances = st.sampled_from(["correlation", "cosine", "euclidean"])


@given(
    seeds,
    st.tuples(st.integers(24, 50), st.integers(24, 50)),
    st.sampled_from([5, 9, 11]),
    st.sampled_from([4, 8]),
    st.integers(1, 3),
    st.sampled_from(["L1", "L1-sqrt", "L2", "L2-Hys"]),
    st.sampled_from([1, 3]),
)
def test_hog_is_scikit_images(seed, size, orientations, cell, block, norm, channels):
    rng = np.random.default_rng(seed)
    # Few levels in grey, so that flat and exactly level gradients occur.
    image = rng.integers(0, 4, (*size, 1)) / 4 if channels == 1 else rng.random((*size, 3))
    image = image.astype(np.float32)
    expected = hog(image, orientations, (cell, cell), (block, block), norm, channel_axis=2)
    model = HOG(size, orientations, cell, block, norm, channels)
    got = model(torch.from_numpy(image).permute(2, 0, 1)[None])[0]
    assert len(got) == model.features
    assert got.numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("scale", range(4))
@pytest.mark.parametrize("orientation", [0, 1, 4, 6])
def test_a_grating_drives_the_gist_filter_of_its_scale_and_orientation(scale, orientation):
    angle, frequency = -orientation * np.pi / 8, 0.3 / 1.85**scale
    y, x = np.mgrid[:128, :128]
    wave = np.sin(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    # Exponential, since the prefilter takes logarithms.
    grating = torch.tensor((np.exp(np.log(256) * (wave + 1) / 2) - 1) / 255).float()
    energy = GIST()(grating[None, None]).view(4, 8, 4, 4)[..., 1:3, 1:3].mean(dim=(2, 3))
    assert divmod(int(energy.argmax()), 8) == (scale, orientation)
    assert energy[scale, (orientation + 4) % 8] < 0.02 * energy.max()


def test_gist_places_energy_in_its_cell_and_gives_a_flat_image_none():
    images = torch.full((2, 1, 128, 128), 0.5)
    images[0, 0, :32, 96:] = torch.rand(32, 32, generator=torch.Generator().manual_seed(0))
    patch, flat = GIST()(images).view(2, 32, 16)
    assert patch.sum(dim=0).argmax() == 3
    assert flat.abs().max() == 0


@pytest.mark.parametrize("resample", ["nearest", "bilinear"])
def test_pixels_are_pillows_thumbnail(resample):
    image = np.random.default_rng(0).integers(0, 256, (256, 256, 3), dtype=np.uint8)
    expected = Image.fromarray(image).resize((16, 16), Image.Resampling[resample.upper()])
    got = Pixels(16, 3, resample=resample)(to_unit_range(torch.from_numpy(image)[None]))
    assert got.view(3, 16, 16).permute(1, 2, 0).numpy() * 255 == pytest.approx(
        np.array(expected), abs=1
    )


@pytest.mark.parametrize("model", ["pixels", "hog", "gist"])
def test_a_descriptor_serves_as_a_classifier(command, tmp_path, model):
    rng = np.random.default_rng(0)
    for label in ("across", "down"):
        (tmp_path / "stripes" / label).mkdir(parents=True)
        for index in range(8):
            stripes = (np.arange(32) // 8 % 2 * 150 + rng.integers(0, 30, (32, 32))).astype(
                np.uint8
            )
            picture = Image.fromarray(stripes if label == "down" else stripes.T)
            picture.save(tmp_path / "stripes" / label / f"{index}.png")
    done = command(
        "+experiment=classify",
        f"data.root={tmp_path / 'stripes'}",
        f"model={model}",
        "data.near_copies=false",
    )
    assert done.results[0]["metrics"]["test/accuracy"] == 1


@given(seeds, distances, st.sampled_from([1, 1e-4, 1e-6]), st.integers(1, 12), st.booleans())
def test_neighbours_are_those_of_cdist_in_float64(seed, distance, spread, k, small_blocks):
    """A small `spread` makes clusters whose order float32 cannot tell."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(3, 1, (rng.choice([20, 400]), 24))
    gallery, queries = (
        (centres[rng.integers(0, len(centres), n)] + rng.normal(0, noise, (n, 24))).astype("f4")
        for n, noise in ((rng.choice([7, 1500]), spread), (40, 0.3))
    )
    with pytest.MonkeyPatch.context() as patch:
        if small_blocks:
            patch.setattr(neighbours, "_GALLERY_VALUES", 24 * 35)
        rows, got = nearest(queries, gallery, k, distance)
    exact = cdist(queries.astype("f8"), gallery.astype("f8"), distance)
    expected = np.sort(exact, axis=1)[:, :k]
    assert np.take_along_axis(exact, rows, 1) == pytest.approx(expected, abs=1e-9)
    assert got == pytest.approx(expected, abs=1e-4)
    assert all(len(set(own)) == len(own) for own in rows)


@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean"])
def test_ties_go_to_the_first_row_and_a_constant_gives_no_nan(distance):
    gallery = np.random.default_rng(0).random((3000, 50), dtype=np.float32)
    gallery[100::70], gallery[5] = gallery[30], 0.7
    queries = np.stack([gallery[30], gallery[5], np.zeros(50, np.float32)])
    rows, found = nearest(queries, gallery, 4, distance)
    assert rows[0].tolist() == [30, 100, 170, 240]
    assert found[0] == pytest.approx(0, abs=1e-6)
    assert np.isfinite(found).all()
    if distance == "correlation":
        assert (rows[1].tolist(), found[1].tolist()) == ([0, 1, 2, 3], [1] * 4)


@pytest.mark.real_data
def test_gist_tells_the_scenes_apart(command, real_data):
    root = f"data.root={real_data / 'scenes_lazebnik'}"
    sizes = "data.train_per_class=100", "data.test_per_class=50", "data.val_per_class=0"
    done = command("+experiment=classify", root, "model=gist", *sizes)
    assert done.results[0]["metrics"]["test/accuracy"] >= 0.77

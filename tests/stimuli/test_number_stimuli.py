"""The controls are measured on the rendered pixels."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform

from tachisto import InputError
from tachisto.stimuli.number import (
    Controls,
    connected_arrays,
    dewind_arrays,
    draw_arrays,
    measure_cues,
    paired_arrays,
    sample_arrays,
)
from tachisto.stimuli.number.sets import SETS


def blobs(image):
    """Areas and centres of what is lit, where even a shared corner counts as touching."""
    labels, count = ndimage.label(image, np.ones((3, 3)))
    each = range(1, count + 1)
    centres = np.array(ndimage.center_of_mass(image, labels, each))[:, ::-1] + 0.5
    return ndimage.sum_labels(image / 255, labels, each), centres


def hull_of(image):
    fine = np.argwhere(ndimage.zoom(image, 3, order=1, grid_mode=True, mode="grid-constant") > 127)
    corners = fine[ConvexHull(fine).vertices][:, None] + [[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]]
    return ConvexHull(corners.reshape(-1, 2)).volume / 9


def rendered(name, numbers=range(1, 31)):
    return draw_arrays(sample_arrays(name, numbers, seed=3))


@pytest.mark.parametrize("name", SETS)
@given(seed=st.integers(0, 2**32), number=st.integers(1, 30))
def test_items_are_whole_apart_and_as_their_cues_say(name, seed, number):
    arrays = sample_arrays(name, [number], seed=seed)
    (image,) = draw_arrays(replace(arrays, textures=np.array([-1])))
    cues = {cue: values[0] for cue, values in measure_cues(arrays).items()}
    areas, centres = blobs(image)
    assert len(areas) == cues["number"] == number
    assert not image[[0, -1]].any() and not image[:, [0, -1]].any()
    assert ((image > 0) & (image < 255)).any()
    assert areas.sum() == pytest.approx(cues["total_area"], rel=0.02)
    if number > 1:
        distances = squareform(pdist(centres)) + np.diag([np.inf] * number)
        assert pdist(centres).mean() == pytest.approx(cues["mean_distance"], abs=0.1)
        assert distances.min(axis=1).mean() == pytest.approx(cues["nearest_distance"], abs=0.15)


@pytest.mark.parametrize("name", ["uncontrolled", "nasr_shapes"])
def test_the_hull_cue_is_that_of_the_pixels(name):
    arrays = sample_arrays(name, [3, 9, 30])
    assert list(map(hull_of, draw_arrays(arrays))) == pytest.approx(
        measure_cues(arrays)["hull_area"], rel=0.03
    )


def test_area_circumference_and_radius_are_constant():
    assert rendered("area").sum(axis=(1, 2)) / 255 == pytest.approx(1200, rel=0.005)
    rims = [np.sqrt(4 * np.pi * blobs(image)[0]).sum() for image in rendered("circumference")]
    assert rims == pytest.approx([400] * 30, rel=0.01)
    radii = np.concatenate([np.sqrt(blobs(image)[0] / np.pi) for image in rendered("radius")])
    assert radii == pytest.approx(7, abs=0.02)


def test_hull_and_density_are_constant_from_three_items_on():
    numbers = np.array([3, 4, 7, 12, 21, 30])
    assert list(map(hull_of, rendered("hull", numbers))) == pytest.approx([12_000] * 6, rel=0.01)
    assert list(map(hull_of, rendered("density", numbers))) == pytest.approx(
        numbers * 800, rel=0.015
    )
    # Two items lie across a circle of the hull's area.
    for name, area in (("hull", 12_000), ("density", 1600)):
        (distance,) = pdist(blobs(rendered(name, [2])[0])[1])
        assert np.pi * (distance / 2 + 5) ** 2 == pytest.approx(area, rel=0.01)


def test_texture_alone_marks_textured_items():
    arrays = sample_arrays("textured", [1, 30], repeats=15)
    images = draw_arrays(arrays).astype(float)
    cover = draw_arrays(replace(arrays, textures=np.full(30, -1)))
    assert images[cover == 255].mean() == pytest.approx(images[cover == 0].mean(), abs=2)
    assert images[cover == 255].std() > 3 * images[cover == 0].std() > 0
    assert images[::2].mean() == pytest.approx(images[1::2].mean(), abs=1)


def test_nasrs_three_sets():
    radii = np.concatenate(
        [np.sqrt(blobs(image)[0] / np.pi) for image in rendered("nasr_standard")]
    )
    assert (radii.mean(), radii.std()) == pytest.approx((7, 0.7), abs=0.08)
    for image in rendered("nasr_area", range(2, 31, 2)):
        areas, centres = blobs(image)
        assert areas.sum() == pytest.approx(1200, rel=0.005)
        assert 89.9 < pdist(centres).mean() < 100.1
    corners = []
    for image in rendered("nasr_shapes", range(6, 31, 2)):
        centres = blobs(image)[1] - 112
        assert ConvexHull(centres).volume == pytest.approx(
            2.5 * 85**2 * np.sin(0.4 * np.pi), rel=0.005
        )
        assert np.sort(np.hypot(*centres.T))[-5:] == pytest.approx(85, abs=0.2)
        corners.append(centres[:, 0].max())
    assert np.ptp(corners) > 5
    assert set(sample_arrays("nasr_shapes", [30]).shapes[0]) == {0, 1, 2, 3}


def test_dewinds_three_dimensions_are_independent():
    arrays, size, spacing = dewind_arrays(3000)
    design = np.log2([arrays.numbers, size, spacing])
    assert np.abs(np.corrcoef(design) - np.eye(3)).max() < 0.05
    assert np.ptp(design, axis=1) == pytest.approx(2, abs=0.02)
    for index, image in enumerate(draw_arrays(arrays[:20])):
        areas, centres = blobs(image)
        assert areas.sum() * areas.mean() == pytest.approx(size[index], rel=0.01)
        field = np.sqrt(spacing[index] * len(areas))
        assert 0.5 * field < np.pi * np.hypot(*(centres - 112).T).max() ** 2 < field


@given(st.integers(0, 2**32), st.integers(0, 7))
def test_links_join_their_own_pair_and_free_lines_touch_nothing(seed, links):
    bare, joined, free = (
        draw_arrays(connected_arrays(count, 1, seed, joins))[0].astype(int)
        for count, joins in ((0, True), (links, True), (links, False))
    )
    assert [len(blobs(image)[0]) for image in (bare, joined, free)] == [14, 14 - links, 14 + links]
    for image in (joined, free):
        assert not image[[0, -1]].any() and not image[:, [0, -1]].any()
    assert (joined >= bare).all() and (free >= bare).all()
    assert (joined - bare).sum() == pytest.approx((free - bare).sum(), rel=0.04)


@given(st.integers(0, 2**32), st.sampled_from([16, 20]))
def test_each_paired_dot_has_one_close_neighbour(seed, number):
    centres = blobs(draw_arrays(paired_arrays(number, 1, seed))[0])[1]
    distances = np.sort(squareform(pdist(centres)), axis=1)
    assert len(centres) == number
    assert distances[:, 1] == pytest.approx(17, abs=0.1) and distances[:, 2].min() > 25.9


@pytest.mark.parametrize("name", ["uncontrolled", "density", "textured", "nasr_shapes"])
def test_an_array_depends_on_its_own_address_alone(name):
    many, few = sample_arrays(name, [3, 12, 30], repeats=3), sample_arrays(name, [12], repeats=2)
    assert np.array_equal(draw_arrays(many[[1, 4]]), draw_arrays(few))
    for other in ({"seed": 1}, {"stream": "new"}):
        assert not np.array_equal(sample_arrays(name, [12], 2, **other).centres, few.centres)


@pytest.mark.parametrize(
    ("name", "numbers", "controls", "answer"),
    [
        ("radius", [31], {}, "from 1 to 30"),
        ("radius", [30], {"radius": 15}, "do not fit apart"),
        ("area", [30], {"total_area": 100}, "radius of 1"),
        ("area", [1], {"total_area": 45_000}, "do not fit"),
        ("hull", [3], {"hull_area": 30_000}, "does not fit the picture"),
        ("hull", [30], {"hull_area": 3000}, "do not fit apart"),
        ("densty", [3], {}, "Did you mean density"),
    ],
)
def test_the_impossible_is_refused_without_a_try(monkeypatch, name, numbers, controls, answer):
    monkeypatch.setattr("tachisto.stimuli.number.scatter.fill_slots", None)
    with pytest.raises(InputError, match=answer):
        sample_arrays(name, numbers, controls=Controls(**controls))


def test_arrays_need_no_torch():
    code = "import sys, tachisto.stimuli.number; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_joined_and_paired_dots_spread_as_widely_as_plain_ones():
    for arrays in (connected_arrays(0, 200), paired_arrays(20, 200)):
        plain = sample_arrays("radius", arrays.numbers[:1], 200)
        found, expected = (measure_cues(a)["mean_distance"].mean() for a in (arrays, plain))
        assert found == pytest.approx(expected, rel=0.04)


def test_mixed_arrays_have_peoples_range_and_dots_of_several_sizes():
    arrays, size, spacing = dewind_arrays(2000, dots="mixed")
    assert (arrays.numbers.min(), arrays.numbers.max()) == (20, 51)
    assert np.abs(np.corrcoef(np.log([arrays.numbers, size, spacing])) - np.eye(3)).max() < 0.06
    for index, image in enumerate(draw_arrays(arrays[:20])):
        areas, _ = blobs(image)
        assert len(areas) == arrays.numbers[index] and areas.max() > 1.3 * areas.min()
        assert areas.sum() * areas.mean() == pytest.approx(size[index], rel=0.01)


@given(st.integers(0, 2**32), st.integers(1, 7))
def test_a_line_that_stops_short_touches_one_dot_and_lacks_six_pixels(seed, links):
    joined, short = (
        draw_arrays(connected_arrays(links, 1, seed, gap=gap))[0].astype(int) for gap in (0, 6)
    )
    assert len(blobs(short)[0]) == 14
    assert (joined - short).sum() / 255 == pytest.approx(links * 6 * 2, rel=0.12)

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from scipy import stats

from tachisto import InputError
from tachisto.stimuli import displays, dots, shapes
from tachisto.stimuli.dots import LEVELS
from tachisto.stimuli.draws import permutation, uniform

PUBLISHED = {
    1: ([0.88, 0.10, 0.015, 0.004, 0.001], 0.18),
    2: ([0.75, 0.15, 0.05, 0.03, 0.02], 0.61),
    3: ([0.59, 0.20, 0.16, 0.03, 0.02], 0.93),
    4: ([0.36, 0.48, 0.06, 0.05, 0.05], 1.39),
    5: ([0.20, 0.30, 0.40, 0.05, 0.05], 1.96),
    6: ([0, 0.40, 0.32, 0.15, 0.13], 3.07),
    7.7: ([0, 0.24, 0.16, 0.30, 0.30], 4.70),
    8.6: ([1 / 400, 8 / 400, 16 / 400, 75 / 400, 300 / 400], 7.67),
}


def moves(level, count=40_000):
    return dots.sample_patterns([8], level, count, seed=1).points - dots.prototype(8)


def area_of(dx, dy):
    ring = max(abs(dx), abs(dy))
    return ring if ring <= 2 else 3 if -5 <= dx <= 4 and -5 <= dy <= 4 else 4


def test_category_numbers_keep_the_tutorials_meaning():
    assert dots.prototype(8).shape == (9, 2)
    assert dots.prototype(8)[:3].tolist() == [[17, 21], [40, 22], [14, 16]]


@pytest.mark.parametrize("level", PUBLISHED)
def test_every_cell_is_hit_as_often_as_the_rule_says(level):
    probabilities, distance = PUBLISHED[level]
    offsets = moves(level).reshape(-1, 2)
    counts = np.zeros((20, 20))
    np.add.at(counts, tuple((offsets + 10).T), 1)
    areas = np.array([[area_of(dx, dy) for dy in range(-10, 10)] for dx in range(-10, 10)])
    assert np.bincount(areas.ravel()).tolist() == [1, 8, 16, 75, 300]
    expected = (np.array(probabilities) / [1, 8, 16, 75, 300])[areas] * len(offsets)
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.001
    assert np.hypot(*offsets.T).mean() == pytest.approx(distance, abs=0.02)


def test_each_dot_reaches_399_cells_independently():
    offsets = moves(7.7)
    assert [len(np.unique(offsets[:, dot], axis=0)) for dot in range(9)] == [399] * 9
    across_dots = np.corrcoef(offsets[..., 0].T) - np.eye(9)
    assert np.abs(across_dots).max() < 0.02
    assert abs(np.corrcoef(offsets[1:, 0, 0], offsets[:-1, 0, 0])[0, 1]) < 0.02


def test_the_end_levels():
    assert not moves(0, 100).any()
    points = dots.sample_patterns([8], 9.7, 20_000, seed=0).points.reshape(-1, 2)
    cells, counts = np.unique(points, axis=0, return_counts=True)
    assert (len(cells), cells.min(), cells.max()) == (900, 10, 39)
    assert stats.chisquare(counts).pvalue > 0.001


@given(st.sampled_from(LEVELS), st.integers(0, 10**9), st.integers(0, 2**32), st.integers(1, 30))
def test_an_item_depends_on_its_seed_and_index_alone(level, category, seed, count):
    few = dots.sample_patterns([category, 1], level, count, seed)
    many = dots.sample_patterns([category, 1], str(level), 60, seed)
    assert np.array_equal(few.points, many.points[:count])
    assert np.array_equal(few.fills, many.fills[:count])
    assert many.points.min() >= 0 and many.points.max() < 50


def test_streams_and_seeds_are_unrelated():
    rows = [uniform(seed, name, range(20_000), 1)[:, 0] for seed in (0, 1) for name in "ab"]
    assert all(stats.kstest(row, "uniform").pvalue > 0.001 for row in rows)
    assert np.abs(np.corrcoef(rows) - np.eye(4)).max() < 0.03
    assert sorted(permutation(0, "a", 50)) == list(range(50))


def test_an_unknown_level_lists_the_known_ones():
    with pytest.raises(InputError, match=r"0, 1, 2, 3, 4, 5, 6, 7\.7, 8\.6, 9\.7"):
        dots.sample_patterns([1], 7, 1, 0)


@given(st.integers(0, 10**6), st.integers(0, 10))
def test_a_polygon_is_its_outline_and_an_even_odd_fill(seed, fill):
    points = dots.sample_patterns([seed], 7.7, 1, seed).points
    (image,) = shapes.draw_shapes(points, np.array([fill]))
    corners = points[0] * 3 + 1
    grid = np.mgrid[:150, :150][::-1].reshape(2, -1).T
    inside, clearance = np.zeros(len(grid), bool), np.full(len(grid), np.inf)
    for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        # A fan of triangles covers a point an odd number of times where the even-odd rule fills.
        inside ^= Outline([(-np.pi, -np.e), a, b]).contains_points(grid)
        along = np.clip((grid - a) @ (b - a) / max((b - a) @ (b - a), 1), 0, 1)
        clearance = np.minimum(clearance, np.hypot(*(grid - a - along[:, None] * (b - a)).T))
    expected = inside * list(shapes.FILLS.values())[fill].ravel()
    assert np.array_equal(image.ravel()[clearance > 1], expected[clearance > 1])
    assert image.ravel()[clearance < 0.01].all()
    ys, xs = np.nonzero(image)
    assert shapes.extents(points)[0].tolist() == [xs.min(), ys.min(), xs.max(), ys.max()]


def test_there_are_eleven_different_fills_used_equally():
    assert len({texture.tobytes() for texture in shapes.FILLS.values()}) == 11
    counts = np.bincount(dots.sample_patterns([1], 3, 11_000, 0).fills)
    assert len(counts) == 11 and stats.chisquare(counts).pvalue > 0.001


def test_bare_dots_fill_their_cells():
    points = dots.prototype(8)[None]
    expected = np.zeros((150, 150), np.uint8)
    for x, y in points[0]:
        expected[3 * y : 3 * y + 3, 3 * x : 3 * x + 3] = 255
    assert np.array_equal(shapes.draw_shapes(points, np.array([3]), "dots")[0], expected)


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from(["polygon", "dots"]))
def test_a_display_holds_its_shapes_whole_and_apart(seed, total, style):
    made = displays.sample_displays([5, 6], 8.6, 2, seed, total)
    longer = displays.sample_displays([5, 6], 8.6, 5, seed, total)
    assert np.array_equal(made.boxes, longer.boxes[:2])
    image = displays.draw_displays(made.points, made.fills, made.boxes, style)[0]
    singles = shapes.draw_shapes(made.points[0], made.fills[0], style)
    assert image.shape == (480, 640)
    assert np.count_nonzero(image) == np.count_nonzero(singles)
    for box, own, single in zip(
        made.boxes[0], shapes.extents(made.points[0]), singles, strict=True
    ):
        shown = image[box[1] : box[3] + 1, box[0] : box[2] + 1]
        assert np.array_equal(shown, single[own[1] : own[3] + 1, own[0] : own[2] + 1])


def test_only_its_prototype_marks_a_target():
    made = displays.sample_displays(range(3000), 5, 6000, seed=0, target_probability=0.7)
    target = made.labels >= 0
    assert set(target.sum(axis=1)) == {0, 1}
    assert stats.binomtest(int(target.sum()), 6000, 0.7).pvalue > 0.001
    assert stats.chisquare(target.sum(axis=0)).pvalue > 0.001
    left, top, right, bottom = np.moveaxis(made.boxes, -1, 0)
    spread = made.points.std(axis=(2, 3))
    for cue in (left, top, right - left, bottom - top, made.fills, spread):
        assert stats.ks_2samp(cue[target], cue[~target]).pvalue > 0.001


def test_a_target_is_its_category():
    made = displays.sample_displays([8, 9], 0, 50, seed=0)
    for label, category in enumerate([8, 9]):
        members = made.points[made.labels == label]
        assert len(members) > 10 and (members == dots.prototype(category)).all()


def test_overlap_happens_only_on_request():
    with pytest.raises(InputError, match="overlap=True"):
        displays.sample_displays([1], 3, 1, 0, total_shapes=30)
    made = displays.sample_displays([1], 3, 1, 0, total_shapes=30, overlap=True)
    image = displays.draw_displays(made.points, made.fills, made.boxes)
    assert np.count_nonzero(image) < np.count_nonzero(
        shapes.draw_shapes(made.points[0], made.fills[0])
    )


def test_stimuli_need_no_torch():
    code = "import sys, tachisto.stimuli.displays; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

"""Nine-point patterns and their distortions (Posner, Goldsmith and Welton 1967)."""

import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from tachisto.settings import DIFFERENT, check, such_that
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.shapes import FILLS

LEVELS = (0, 1, 2, 3, 4, 5, 6, 7.7, 8.6, 9.7)
Level = Annotated[
    float | str,
    such_that(
        lambda level: str(level).strip().removesuffix(".0") in map(str, LEVELS),
        "one of " + ", ".join(map(str, LEVELS)),
    ),
]
# Each number stands for one prototype.
Category = Annotated[int, Field(ge=0, lt=2**63)]
Categories = Annotated[Sequence[Category], Field(min_length=2), DIFFERENT]
POINTS = 9
PROTOTYPE_LOW, PROTOTYPE_HIGH = 10, 40

_AREA_CELLS = np.array([1, 8, 16, 75, 300])
AREA_PROBABILITIES: dict[float, Sequence[float]] = {
    0: (1, 0, 0, 0, 0),
    1: (0.88, 0.10, 0.015, 0.004, 0.001),
    2: (0.75, 0.15, 0.05, 0.03, 0.02),
    3: (0.59, 0.20, 0.16, 0.03, 0.02),
    4: (0.36, 0.48, 0.06, 0.05, 0.05),
    5: (0.20, 0.30, 0.40, 0.05, 0.05),
    6: (0, 0.40, 0.32, 0.15, 0.13),
    7.7: (0, 0.24, 0.16, 0.30, 0.30),
    8.6: tuple(_AREA_CELLS / 400),
}
# At this level a point ignores its prototype.
_RANDOM_LEVEL = 9.7

_OFFSETS = np.mgrid[-10:10, -10:10].reshape(2, -1).T
_RING = np.abs(_OFFSETS).max(axis=1)
_CENTRAL = ((_OFFSETS >= -5) & (_OFFSETS <= 4)).all(axis=1)
_AREA = np.select([_RING <= 2, _CENTRAL], [_RING, 3], default=4)


@dataclass(frozen=True)
class Patterns:
    """Single shapes, before they are drawn."""

    points: NDArray[np.int16]  # (n, 9, 2): x and y on the 50×50 grid
    fills: NDArray[np.uint8]  # (n,): index into FILLS
    labels: NDArray[np.int64]  # (n,): position of the category in the list


def prototype(category: int) -> NDArray[np.int16]:
    """The nine (x, y) points of a category, numbered as in Jason Sohn's tutorial."""
    generator = random.Random(int(category))
    values = [generator.randint(PROTOTYPE_LOW, PROTOTYPE_HIGH) for _ in range(2 * POINTS)]
    return np.array(values, dtype=np.int16).reshape(POINTS, 2)


@functools.cache
def _cumulative_probabilities(level: float) -> NDArray[np.float64]:
    totals = np.cumsum((np.array(AREA_PROBABILITIES[level]) / _AREA_CELLS)[_AREA])
    return totals / totals[-1]


def distort(points: ArrayLike, level: float | str, draws: NDArray[np.float64]) -> NDArray[np.int16]:
    """Move each of `points` (..., 2) by the level's rule, using one draw in [0, 1) a point."""
    check("distortion", level, Level)
    if float(level) == _RANDOM_LEVEL:
        return (10 + np.stack(np.divmod((draws * 900).astype(int), 30), axis=-1)).astype(np.int16)
    cells = np.searchsorted(_cumulative_probabilities(float(level)), draws, side="right")
    return (points + _OFFSETS[cells]).astype(np.int16)


def choose_fills(draws: NDArray[np.float64]) -> NDArray[np.uint8]:
    return (draws * len(FILLS)).astype(np.uint8)


def sample_patterns(
    categories: Sequence[int], level: float | str, count: int, seed: int, stream: str = "shapes"
) -> Patterns:
    """`count` distortions that take the categories in turn, so that any first n are balanced."""
    items = np.arange(count)
    labels = items % len(categories)
    prototypes = np.stack([prototype(category) for category in categories])
    draws = uniform(seed, stream, items, POINTS + 1)
    points = distort(prototypes[labels], level, draws[:, :POINTS])
    return Patterns(points, choose_fills(draws[:, POINTS]), labels)

"""The geometry of arrays, before they are drawn. Lengths are in pixels of a 224×224 picture."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

Floats = NDArray[np.float64]

SIDE = 224
MOST_ITEMS = 30
MOST_LINES = 7
# Between items and to the picture's edge, wide enough that antialiased rims never meet.
GAP, MARGIN = 3.0, 2.0
LINE_WIDTH = 2.0

CIRCLE, RECTANGLE, ELLIPSE, TRIANGLE = range(4)
ELLIPSE_WIDTH = 0.6
# Corners of the polygons, as angles on the circle of the item's radius.
CORNERS = {RECTANGLE: np.radians([35, 145, 215, 325]), TRIANGLE: np.radians([0, 120, 240])}
MAX_ARRAYS = 500_000
ArrayCount = Annotated[int, Field(ge=1, le=MAX_ARRAYS)]


@dataclass(frozen=True)
class Arrays:
    """Each picture has the same number of slots; a radius of 0 marks an empty one."""

    centres: Floats  # (n, slots, 2): x and y, with the top left pixel spanning 0 to 1
    radii: Floats  # (n, slots): of the circle around the item
    shapes: NDArray[np.int64]  # (n, slots)
    angles: Floats  # (n, slots)
    lines: Floats  # (n, MOST_LINES, 2, 2): both ends, or NaN
    textures: NDArray[np.int64]  # (n,): the texture's seed, or -1 for white on black

    @classmethod
    def of_dots(cls, centres: Floats, radii: Floats) -> Self:
        lines = np.full((len(radii), MOST_LINES, 2, 2), np.nan)
        shapes = np.full(radii.shape, CIRCLE)
        return cls(centres, radii, shapes, np.zeros(radii.shape), lines, np.full(len(radii), -1))

    @classmethod
    def joined(cls, parts: Sequence["Arrays"]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def numbers(self) -> NDArray[np.int64]:
        return (self.radii > 0).sum(axis=1)

    def __len__(self) -> int:
        return len(self.radii)

    def __getitem__(self, rows: Any) -> Self:
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def radii_of(numbers: NDArray[np.int64], radius: float | Floats, slots: int = MOST_ITEMS) -> Floats:
    """`radius`, which broadcasts to (n, slots), in the first `numbers` slots of each picture."""
    return (np.arange(slots) < numbers[:, None]) * np.asarray(radius, dtype=float)


def direction(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)

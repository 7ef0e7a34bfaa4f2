"""Visual search displays: at most one category member among random shapes (Smith et al. 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tachisto.errors import InputError
from tachisto.stimuli import dots
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.placement import Rows, fill_slots
from tachisto.stimuli.shapes import draw_shapes, extents

WIDTH, HEIGHT = 640, 480
ShapeCount = Annotated[int, Field(ge=1, le=100)]
DISTRACTOR = -1
MAX_SHAPES_APART = 12

# A bare dot reaches one pixel past the points' extent.
_REACH = 1


@dataclass(frozen=True)
class Displays:
    """Search displays, before they are drawn."""

    points: NDArray[np.int16]  # (n, shapes, 9, 2): x and y on each shape's own 50×50 grid
    fills: NDArray[np.uint8]  # (n, shapes)
    labels: NDArray[np.int64]  # (n, shapes): position of the category in the list, or DISTRACTOR
    boxes: NDArray[np.int32]  # (n, shapes, 4): x1, y1, x2, y2 in the display


def sample_displays(
    categories: Sequence[int],
    level: float | str,
    count: int,
    seed: int,
    total_shapes: int = 7,
    target_probability: float = 1.0,
    overlap: bool = False,
) -> Displays:
    if total_shapes > MAX_SHAPES_APART and not overlap:
        raise InputError(
            f"At most {MAX_SHAPES_APART} shapes fit a display without overlap, not {total_shapes}. "
            "Ask for fewer, or set overlap=True."
        )
    items = np.arange(count)

    def draws(stream: str, *shape: int) -> NDArray[np.float64]:
        values = uniform(seed, f"display {stream}", items, int(np.prod(shape)))
        return values.reshape(count, *shape)

    # Every slot starts as a fresh category. A target swaps one slot's prototype and nothing else.
    span = dots.PROTOTYPE_HIGH - dots.PROTOTYPE_LOW + 1
    prototypes = dots.PROTOTYPE_LOW + draws("prototypes", total_shapes, dots.POINTS, 2) * span
    prototypes = prototypes.astype(np.int16)
    presence, slot, category = draws("target", 3).T
    present = presence < target_probability
    target = items[present], (slot[present] * total_shapes).astype(int)
    labels = np.full((count, total_shapes), DISTRACTOR)
    labels[target] = (category[present] * len(categories)).astype(int)
    prototypes[target] = np.stack([dots.prototype(c) for c in categories])[labels[target]]

    points = dots.distort(prototypes, level, draws("moves", total_shapes, dots.POINTS))
    own_boxes = extents(points)
    boxes = _lay_out(own_boxes[..., 2:] - own_boxes[..., :2], seed, overlap)
    return Displays(points, dots.choose_fills(draws("fills", total_shapes)), labels, boxes)


def _lay_out(sizes: NDArray[np.int32], seed: int, overlap: bool) -> NDArray[np.int32]:
    boxes = np.zeros((*sizes.shape[:2], 4), dtype=np.int32)

    def place(rows: Rows, slot: int, stream: str) -> NDArray[np.bool_]:
        size = sizes[rows, slot]
        room = np.array([WIDTH, HEIGHT]) - size - 2 * _REACH
        corner = _REACH + (uniform(seed, f"display place {stream}", rows, 2) * room).astype(
            np.int32
        )
        boxes[rows, slot] = np.hstack([corner, corner + size])
        return ~_touches(boxes[rows, slot], boxes[rows, : 0 if overlap else slot])

    if not fill_slots(np.full(len(sizes), sizes.shape[1]), place):
        raise InputError("These shapes do not fit apart. Ask for fewer, or set overlap=True.")
    return boxes


def _touches(box: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.bool_]:
    gap = np.maximum(box[:, None, :2] - others[..., 2:], others[..., :2] - box[:, None, 2:])
    return (gap.max(axis=-1) <= 2 * _REACH + 1).any(axis=-1)


def draw_displays(
    points: NDArray[np.int16],
    fills: NDArray[np.uint8],
    boxes: NDArray[np.int32],
    style: str = "polygon",
) -> NDArray[np.uint8]:
    """Displays as images (n, 480, 640). Where shapes overlap, neither hides the other."""
    images = np.zeros((len(points), HEIGHT, WIDTH), dtype=np.uint8)
    margin = np.array([-_REACH, -_REACH, _REACH + 1, _REACH + 1])
    sources, places = (extents(points) + margin).tolist(), (boxes + margin).tolist()
    for index, image in enumerate(images):
        shapes = draw_shapes(points[index], fills[index], style)
        for shape, source, place in zip(shapes, sources[index], places[index], strict=True):
            image[place[1] : place[3], place[0] : place[2]] |= shape[
                source[1] : source[3], source[0] : source[2]
            ]
    return images

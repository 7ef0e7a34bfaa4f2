"""Draws nine-point patterns as filled polygons (Smith et al. 2005) or as bare dots."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from tachisto.settings import check

CELL = 3
GRID = 50
SIDE = GRID * CELL
Style = Literal["polygon", "dots"]


def _fills() -> dict[str, NDArray[np.uint8]]:
    y, x = np.mgrid[:SIDE, :SIDE]
    rising, falling = (x + y) % 8 < 2, (x - y) % 8 < 2
    lit = {
        "solid": np.ones_like(rising),
        "horizontal stripes": y % 4 < 2,
        "vertical stripes": x % 4 < 2,
        "wide horizontal stripes": y % 8 < 4,
        "wide vertical stripes": x % 8 < 4,
        "rising stripes": rising,
        "falling stripes": falling,
        "square hatch": (x % 5 == 0) | (y % 5 == 0),
        "diagonal hatch": rising | falling,
        "fine dots": (x % 4 < 2) & (y % 4 < 2),
        "coarse dots": (x % 7 < 4) & (y % 7 < 4),
    }
    return {name: mask.astype(np.uint8) * np.uint8(255) for name, mask in lit.items()}


FILLS = _fills()
_TEXTURES = list(FILLS.values())


def to_pixels(points: NDArray[np.int16]) -> NDArray[np.int32]:
    """Each point at the centre of its 3×3 cell."""
    return points.astype(np.int32) * CELL + CELL // 2


def extents(points: NDArray[np.int16]) -> NDArray[np.int32]:
    """x1, y1, x2, y2 of each pattern's outermost points, in pixels."""
    pixels = to_pixels(points)
    return np.concatenate([pixels.min(axis=-2), pixels.max(axis=-2)], axis=-1)


def draw_shapes(
    points: NDArray[np.int16], fills: NDArray[np.uint8], style: str = "polygon"
) -> NDArray[np.uint8]:
    """Patterns (n, 9, 2) as images (n, 150, 150), light on black."""
    check("style", style, Style)
    images = np.zeros((len(points), SIDE, SIDE), dtype=np.uint8)
    if style == "dots":
        cells = images.reshape(len(points), GRID, CELL, GRID, CELL)
        cells[np.arange(len(points))[:, None], points[..., 1], :, points[..., 0], :] = 255
        return images
    for image, corners, fill in zip(images, to_pixels(points), fills.tolist(), strict=True):
        polygon = (corners,)
        cv2.fillPoly(image, polygon, 255)  # OpenCV fills by the even-odd rule
        if fill:
            cv2.bitwise_and(image, _TEXTURES[fill], image)
            cv2.polylines(image, polygon, True, 255)
    return images


def centred(patches: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Each patch in the middle of a 150×150 image. A larger one loses its edges."""
    images = np.zeros((len(patches), SIDE, SIDE), dtype=np.uint8)
    for image, patch in zip(images, patches, strict=True):
        top, left = (max(side - SIDE, 0) // 2 for side in patch.shape)
        patch = patch[top : top + SIDE, left : left + SIDE]
        top, left = ((SIDE - side) // 2 for side in patch.shape)
        image[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
    return images

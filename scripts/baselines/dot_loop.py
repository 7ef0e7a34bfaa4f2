"""Dot distortions as a competent user would make them: one image at a time, NumPy and OpenCV."""

import cv2
import numpy as np

from tachisto.stimuli.dots import prototype
from tachisto.stimuli.shapes import FILLS

TEXTURES = list(FILLS.values())
CELLS = np.array([(x, y) for x in range(-10, 10) for y in range(-10, 10)])
RINGS = np.abs(CELLS).max(axis=1)
AREAS = np.where(RINGS <= 2, RINGS, np.where(((CELLS >= -5) & (CELLS <= 4)).all(axis=1), 3, 4))
LEVEL_7_7 = (np.array([0, 0.24, 0.16, 0.30, 0.30]) / np.bincount(AREAS))[AREAS]


def shape(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    corners = ((points + CELLS[rng.choice(400, 9, p=LEVEL_7_7)]) * 3 + 1).astype(np.int32)
    image = np.zeros((150, 150), np.uint8)
    cv2.fillPoly(image, [corners], 255)
    image &= TEXTURES[rng.integers(11)]
    cv2.polylines(image, [corners], True, 255)
    return image, np.concatenate([corners.min(axis=0), corners.max(axis=0)])


def shapes(categories: list[int], count: int, seed: int) -> np.ndarray:
    rng, prototypes = np.random.default_rng(seed), [prototype(c) for c in categories]
    images = np.empty((count, 150, 150), np.uint8)
    for index in range(count):
        images[index] = shape(prototypes[index % len(categories)], rng)[0]
    return images


def displays(categories: list[int], count: int, seed: int) -> np.ndarray:
    rng, prototypes = np.random.default_rng(seed), [prototype(c) for c in categories]
    images = np.zeros((count, 480, 640), np.uint8)
    for image in images:
        target, placed = rng.integers(7), []
        for slot in range(7):
            own = (
                prototypes[rng.integers(len(categories))]
                if slot == target
                else rng.integers(10, 41, (9, 2))
            )
            single, box = shape(own, rng)
            x1, y1, x2, y2 = box.tolist()
            width, height = x2 - x1 + 1, y2 - y1 + 1
            for _ in range(1000):
                x, y = int(rng.integers(641 - width)), int(rng.integers(481 - height))
                if all(x > c or a > x + width or y > d or b > y + height for a, b, c, d in placed):
                    break
            placed.append((x, y, x + width, y + height))
            image[y : y + height, x : x + width] = single[y1 : y2 + 1, x1 : x2 + 1]
    return images

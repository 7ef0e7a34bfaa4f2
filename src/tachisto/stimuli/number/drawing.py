"""Draws arrays, antialiased: a pixel's value is the share of it that an item covers."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from tachisto.stimuli.draws import uniform
from tachisto.stimuli.number.arrays import (
    CIRCLE,
    CORNERS,
    ELLIPSE,
    ELLIPSE_WIDTH,
    LINE_WIDTH,
    SIDE,
    Arrays,
    Floats,
)

Field = NDArray[np.float32]
# From offsets x and y to the signed distance from the edges of the chosen items.
Distance = Callable[[Field, Field, NDArray[np.intp]], Field]

_PIXELS_AT_ONCE = 100_000
_GROUND_CELLS, _STRIPE_PERIOD = 28, 4.5


def draw_arrays(arrays: Arrays) -> NDArray[np.uint8]:
    """Images (n, 224, 224)."""
    images = np.zeros((len(arrays), SIDE, SIDE), dtype=np.uint8)
    for shape in np.unique(arrays.shapes):
        chosen = (arrays.shapes == shape) & (arrays.radii > 0)
        radii = arrays.radii[chosen]
        edge = _item_edge(int(shape), _each(radii), _each(arrays.angles[chosen]))
        _stamp(images, np.nonzero(chosen)[0], arrays.centres[chosen], radii, edge)
    drawn = ~np.isnan(arrays.lines[..., 0, 0])
    ends = arrays.lines[drawn]
    half = (ends[:, 1] - ends[:, 0]) / 2
    lengths, angles = np.hypot(*half.T), np.arctan2(half[:, 1], half[:, 0])
    edge = _line_edge(_each(lengths), _each(angles))
    _stamp(images, np.nonzero(drawn)[0], ends.mean(axis=1), lengths + LINE_WIDTH, edge)
    for row in np.flatnonzero(arrays.textures >= 0):
        images[row] = _textured(images[row], int(arrays.textures[row]))
    return images


def _each(values: Floats) -> Field:
    return values.astype(np.float32)[:, None, None]


def _turned(x: Field, y: Field, angle: Field) -> tuple[Field, Field]:
    cos, sin = np.cos(angle), np.sin(angle)
    return x * cos + y * sin, y * cos - x * sin


def _item_edge(shape: int, radii: Field, angles: Field) -> Distance:
    def edge(x: Field, y: Field, items: NDArray[np.intp]) -> Field:
        radius = radii[items]
        # A ramp one pixel wide adds π/12 to a disc's area, which the smaller radius takes back.
        from_circle = np.sqrt(x * x + y * y) - np.sqrt(radius**2 - np.float32(1 / 12))
        if shape == CIRCLE:
            return from_circle
        along, across = _turned(x, y, angles[items])
        if shape == ELLIPSE:
            across = across / ELLIPSE_WIDTH
            reach = np.hypot(along, across) + np.float32(1e-6)
            slope = (np.hypot(along, across / ELLIPSE_WIDTH) + np.float32(1e-6)) / reach
            return (reach - radius) / slope
        corners = CORNERS[shape]
        halves = np.diff(corners, append=corners[0] + 2 * np.pi) / 2
        for normal, half in np.column_stack([corners + halves, halves]).astype(np.float32):
            from_side = along * np.cos(normal) + across * np.sin(normal) - radius * np.cos(half)
            from_circle = np.maximum(from_circle, from_side)
        return from_circle

    return edge


def _line_edge(half_lengths: Field, angles: Field) -> Distance:
    def edge(x: Field, y: Field, items: NDArray[np.intp]) -> Field:
        along, across = _turned(x, y, angles[items])
        return np.maximum(np.abs(along) - half_lengths[items], np.abs(across) - LINE_WIDTH / 2)

    return edge


def _stamp(
    images: NDArray[np.uint8],
    rows: NDArray[np.intp],
    centres: Floats,
    reach: Floats,
    edge: Distance,
) -> None:
    """Work out each item in a small patch around it, many patches of one size at a time."""
    halves = np.ceil(reach).astype(int) + 1
    for half in np.unique(halves).tolist():
        steps = np.arange(-half, half + 1)
        within = (steps[:, None] * SIDE + steps).ravel()
        alike = np.flatnonzero(halves == half)
        for items in np.array_split(alike, -(-len(alike) * len(within) // _PIXELS_AT_ONCE)):
            pixel = centres[items].astype(int)
            offsets = ((pixel + 0.5 - centres[items])[..., None] + steps).astype(np.float32)
            distance = edge(offsets[:, 0, None, :], offsets[:, 1, :, None], items)
            values = (np.clip(0.5 - distance, 0, 1) * 255 + 0.5).astype(np.uint8).ravel()
            places = ((rows[items] * SIDE + pixel[:, 1]) * SIDE + pixel[:, 0])[:, None] + within
            lit = np.flatnonzero(values)
            np.maximum.at(images.reshape(-1), places.ravel()[lit], values[lit])


def _textured(cover: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    """Fine stripes on soft noise, both mid-grey on average, so that no luminance marks an item."""
    draws = uniform(seed, "texture", [0], _GROUND_CELLS**2 + 2)[0].astype(np.float32)
    noise = (draws[2:].reshape(_GROUND_CELLS, _GROUND_CELLS) - 0.5) * 90
    ground = cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    steps = np.arange(SIDE, dtype=np.float32) * (2 * np.pi / _STRIPE_PERIOD)
    angle, phase = draws[:2] * 2 * np.pi
    stripes = 127 * np.sin(steps * np.cos(angle) + steps[:, None] * np.sin(angle) + phase)
    return (128 + ground + (stripes - ground) * (cover / np.float32(255))).astype(np.uint8)

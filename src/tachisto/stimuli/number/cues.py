"""The continuous cues that can stand in for number, measured on each array's geometry."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tachisto.stimuli.number.arrays import (
    CIRCLE,
    CORNERS,
    ELLIPSE,
    ELLIPSE_WIDTH,
    RECTANGLE,
    TRIANGLE,
    Arrays,
    Floats,
)


def _outlines(points: int) -> NDArray[np.complex128]:
    """Of each shape at radius 1, as complex numbers; a polygon repeats its corners."""
    circle = np.exp(2j * np.pi * np.arange(points) / points)
    outlines = {shape: np.exp(1j * at).repeat(points // len(at)) for shape, at in CORNERS.items()}
    outlines |= {CIRCLE: circle, ELLIPSE: circle.real + 1j * ELLIPSE_WIDTH * circle.imag}
    return np.stack([outlines[shape] for shape in (CIRCLE, RECTANGLE, ELLIPSE, TRIANGLE)])


_FINE, _COARSE = _outlines(24_000), _outlines(48)
_AREAS = (_FINE.conj() * np.roll(_FINE, -1, axis=1)).imag.sum(axis=1) / 2
_PERIMETERS = np.abs(_FINE - np.roll(_FINE, -1, axis=1)).sum(axis=1)
_ARRAYS_AT_ONCE = 256


def pair_distances(centres: Floats, radii: Floats) -> Floats:
    """(n, slots, slots) between centres: NaN on the diagonal and for empty slots."""
    points = np.where(radii > 0, centres @ [1, 1j], np.nan)
    distances = np.abs(points[:, :, None] - points[:, None])
    distances[:, *np.diag_indices(radii.shape[1])] = np.nan
    return distances


def mean_of_known(values: Floats) -> Floats:
    """Over all but the first axis, leaving out NaN; NaN where nothing is left."""
    values = values.reshape(len(values), -1)
    known = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(known, known, np.nan)


def measure_cues(arrays: Arrays) -> dict[str, NDArray[np.number]]:
    """A column for each cue. Lines are not items, and count in none of them."""
    starts = range(0, max(len(arrays), 1), _ARRAYS_AT_ONCE)
    parts = [_measure(arrays[start : start + _ARRAYS_AT_ONCE]) for start in starts]
    return {cue: np.concatenate([part[cue] for part in parts]) for cue in parts[0]}


def _measure(arrays: Arrays) -> dict[str, NDArray[np.number]]:
    numbers = arrays.numbers
    used = np.s_[:, : numbers.max()]
    centres, radii, shapes = arrays.centres[used], arrays.radii[used], arrays.shapes[used]
    turned = (radii * np.exp(1j * arrays.angles[used]))[..., None] * _COARSE[shapes]
    outlines = (turned + (centres @ [1, 1j])[..., None]).astype(np.complex64).view(np.float32)
    hulls = np.array(
        [
            cv2.contourArea(cv2.convexHull(outline[:number].reshape(-1, 2)))
            for outline, number in zip(outlines, numbers, strict=True)
        ]
    )
    distances = pair_distances(centres, radii)
    return {
        "number": numbers,
        "total_area": (_AREAS[shapes] * radii**2).sum(axis=1),
        "total_circumference": (_PERIMETERS[shapes] * radii).sum(axis=1),
        "mean_radius": radii.sum(axis=1) / numbers,
        "hull_area": hulls,
        "density": numbers / hulls,
        "mean_distance": mean_of_known(distances),
        "nearest_distance": mean_of_known(np.fmin.reduce(distances, axis=2)),
    }

"""Stimulus sets, each of which holds one cue constant across number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import special

from tachisto.errors import InputError, unknown
from tachisto.settings import DIFFERENT, check
from tachisto.stimuli.number.arrays import (
    MOST_ITEMS,
    ArrayCount,
    Arrays,
    Floats,
    direction,
    radii_of,
)
from tachisto.stimuli.number.cues import mean_of_known, pair_distances
from tachisto.stimuli.number.scatter import Draws, scatter, spread_to_hull
from tachisto.stimuli.placement import Rows

Numbers = NDArray[np.int64]

# The largest hulls that three random items, and many, take up within the picture.
_LARGEST_TRIANGLE, _LARGEST_HULL = 15_000, 27_000
_PENTAGON_RADIUS = 85


class _DeWindDesign(NamedTuple):
    fewest: int
    most: int
    least_size: float
    least_spacing: float
    # The least and the most by which the natural logarithms of an array's radii reach to each side.
    spreads: tuple[float, float]


_DEWIND_DESIGNS = {
    "equal": _DeWindDesign(7, 28, 90_000, 11_500_000, (0, 0)),
    # The spread differs between arrays, or total area and outline would still give the number away.
    "mixed": _DeWindDesign(20, 51, 60_000, 6_300_000, (0.1, 0.5)),
}


Radius = Annotated[float, Field(ge=1.5, le=100)]
Extent = Annotated[float, Field(ge=1, le=50_000)]
DotNumbers = Annotated[
    Sequence[Annotated[int, Field(ge=1, le=MOST_ITEMS)]],
    Field(min_length=1, description="different numbers from 1 to 30"),
    DIFFERENT,
]
Dots = Literal["mixed", "equal"]


@dataclass(frozen=True)
class Controls:
    """The values at which the seven sets hold their cues, in pixels."""

    radius: Radius = 7
    total_area: Extent = 1200
    total_circumference: Extent = 400
    hull_area: Extent = 12_000
    area_per_item: Extent = 800
    # Of the items in the density and hull sets.
    spaced_radius: Radius = 5

    def __post_init__(self) -> None:
        for name, kind in Controls.__annotations__.items():
            check(name, getattr(self, name), kind)


def _plain(draws: Draws, numbers: Numbers, radius: float | Floats) -> Arrays:
    radii = radii_of(numbers, radius)
    return Arrays.of_dots(scatter(draws, radii), radii)


def _uncontrolled(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    radius = draws.between("radius", 4, 9) * draws.between("radii", 0.8, 1.2, MOST_ITEMS)
    return _plain(draws, numbers, radius)


def _area(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    return _plain(draws, numbers, np.sqrt(controls.total_area / np.pi / numbers)[:, None])


def _circumference(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    return _plain(draws, numbers, (controls.total_circumference / (2 * np.pi * numbers))[:, None])


def _radius(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    return _plain(draws, numbers, controls.radius)


def _with_hull(draws: Draws, numbers: Numbers, radius: float, areas: Floats) -> Arrays:
    largest = np.interp(numbers, [3, 20], [_LARGEST_TRIANGLE, _LARGEST_HULL])
    if (areas > largest).any():
        row = np.argmax(areas > largest)
        raise InputError(
            f"A hull of {areas[row]:.0f} px² around {numbers[row]} item(s) does not fit the "
            f"picture. Keep it to {largest[row]:.0f}."
        )
    radii = radii_of(numbers, radius)
    spread = spread_to_hull(radius, areas, numbers)
    return Arrays.of_dots(scatter(draws, radii, np.sqrt(areas / np.pi), spread=spread), radii)


def _density(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    areas = numbers.astype(float) * controls.area_per_item
    return _with_hull(draws, numbers, controls.spaced_radius, areas)


def _hull(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    areas = np.full(len(numbers), float(controls.hull_area))
    return _with_hull(draws, numbers, controls.spaced_radius, areas)


def _textured(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    arrays = _plain(draws, numbers, draws.between("radius", 7, 10))
    return replace(arrays, textures=(draws("texture")[:, 0] * 2**53).astype(np.int64))


def _nasr_radii(draws: Draws, numbers: Numbers) -> Floats:
    """Normal, with mean 7 and sd 0.7, cut off at 3.1 sd."""
    return radii_of(
        numbers, 7 + 0.7 * special.ndtri(draws.between("radii", 0.001, 0.999, MOST_ITEMS))
    )


def _nasr_standard(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    return _plain(draws, numbers, _nasr_radii(draws, numbers))


def _nasr_area(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    radii = _nasr_radii(draws, numbers)
    radii *= np.sqrt(1200 / np.pi / (radii**2).sum(axis=1, keepdims=True))
    wanted = draws.between("distance", 90, 100)[:, 0]

    def spread(rows: Rows, centres: Floats) -> Floats:
        factors = wanted[rows] / mean_of_known(pair_distances(centres, radii[rows]))
        return np.nan_to_num(factors, nan=1)

    return Arrays.of_dots(scatter(draws, radii, spread=spread), radii)


def _nasr_shapes(draws: Draws, numbers: Numbers, controls: Controls) -> Arrays:
    radii = _nasr_radii(draws, numbers)
    corners = _PENTAGON_RADIUS * direction(2 * np.pi * (draws("turn") + np.arange(5) / 5))
    order = np.argsort(draws("corners", 5), axis=1)

    def propose(rows: Rows, slot: int, chance: Floats) -> Floats:
        if slot < 5:
            return corners[rows, order[rows, slot]]
        side = (chance[:, 0] * 5).astype(int)
        first, second = corners[rows, side], corners[rows, (side + 1) % 5]
        return (first + (second - first) * chance[:, 1:2]) * np.sqrt(chance[:, 2:])

    return replace(
        Arrays.of_dots(scatter(draws, radii, propose=propose), radii),
        shapes=(draws("shapes", MOST_ITEMS) * 4).astype(np.int64),
        angles=draws.between("angles", 0, 2 * np.pi, MOST_ITEMS),
    )


SETS: dict[str, Callable[[Draws, Numbers, Controls], Arrays]] = {
    "uncontrolled": _uncontrolled,
    "area": _area,
    "circumference": _circumference,
    "radius": _radius,
    "density": _density,
    "hull": _hull,
    "textured": _textured,
    "nasr_standard": _nasr_standard,
    "nasr_area": _nasr_area,
    "nasr_shapes": _nasr_shapes,
}


def sample_arrays(
    name: str,
    numbers: Sequence[int] = range(1, MOST_ITEMS + 1),
    repeats: int = 1,
    seed: int = 0,
    controls: Controls | None = None,
    stream: str = "arrays",
) -> Arrays:
    """`repeats` rounds through `numbers`. An array depends on its set, number, round and seed."""
    if name not in SETS:
        raise unknown("stimulus set", name, SETS)
    check("numbers", numbers, DotNumbers)
    check("repeats", repeats, ArrayCount)
    each = np.tile(numbers, repeats)
    ids = np.arange(repeats).repeat(len(numbers)) * (MOST_ITEMS + 1) + each
    return SETS[name](Draws(seed, f"{stream} {name}", ids), each, controls or Controls())


def dewind_arrays(
    count: int, seed: int = 0, stream: str = "arrays", dots: str = "equal"
) -> tuple[Arrays, Floats, Floats]:
    """Arrays with their size and spacing, which vary independently of each other and of number.

    After DeWind, Adams, Platt and Brannon (2015): size is total area × item area, and spacing is
    field area × field area per item. Both span a factor of four, evenly on a log scale. `dots` is
    "equal" for 7 to 28 dots of one size, or "mixed" for 20 to 51 of several sizes.
    """
    check("count", count, ArrayCount)
    check("dots", dots, Dots)
    design, draws = _DEWIND_DESIGNS[dots], Draws(seed, f"{stream} dewind", np.arange(count))
    number, size, spacing = draws("design", 3).T
    numbers = np.rint(design.fewest * (design.most / design.fewest) ** number).astype(np.int64)
    size, spacing = design.least_size * 4**size, design.least_spacing * 4**spacing
    slots = max(design.most, MOST_ITEMS)
    logs = draws.between("spread", *design.spreads) * draws.between("radii", -1, 1, slots)
    relative = radii_of(numbers, np.exp(logs), slots)
    relative /= np.sqrt((relative**2).sum(axis=1) / numbers)[:, None]
    radii = relative * np.sqrt(np.sqrt(size / numbers) / np.pi)[:, None]
    fields = np.sqrt(np.sqrt(spacing * numbers) / np.pi)
    return Arrays.of_dots(scatter(draws, radii, fields), radii), size, spacing

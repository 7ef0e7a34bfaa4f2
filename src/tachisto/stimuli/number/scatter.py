"""Scatters items so that none touches another or leaves the picture."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tachisto.errors import InputError
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.number.arrays import GAP, MARGIN, SIDE, Floats, direction
from tachisto.stimuli.number.cues import pair_distances
from tachisto.stimuli.placement import Rows, fill_slots

FIELD_RADIUS = SIDE / 2 - 2 * MARGIN
SMALLEST_RADIUS = 1.5
# Discs dropped at random jam at a cover of 0.55, and get slow to place well before that.
_DENSEST = 0.42
_LAYOUTS = 300

# From pictures' rows and their centres to the factor by which to spread those centres.
Spread = Callable[[Rows, Floats], Floats]


@dataclass(frozen=True)
class Draws:
    """Random numbers for some pictures, each fixed by its own id."""

    seed: int
    stream: str
    ids: NDArray[np.int64]

    def __call__(self, name: str, count: int = 1, rows: Rows | slice = slice(None)) -> Floats:
        return uniform(self.seed, f"{self.stream} {name}", self.ids[rows], count)

    def between(self, name: str, low: float, high: float, count: int = 1) -> Floats:
        return low + (high - low) * self(name, count)


def scatter(
    draws: Draws,
    radii: Floats,
    field: float | Floats = FIELD_RADIUS,
    *,
    propose: Callable[[Rows, int, Floats], Floats] | None = None,
    spread: Spread | None = None,
    halves: Floats | None = None,
    gap: float = GAP,
) -> Floats:
    """Centres (n, slots, 2) for items of `radii`, uniform in a circle of radius `field`.

    `propose(rows, slot, three draws)` offers other places, measured from the middle. `spread`
    then scales each finished layout. With `halves`, an item is a rod that reaches that vector's
    length to both sides of its centre.
    """
    fields = np.broadcast_to(field, len(radii))
    halves = np.zeros((*radii.shape, 2)) if halves is None else halves
    lengths = np.linalg.norm(halves, axis=2)
    _refuse_the_impossible(radii, lengths, fields, gap)
    # A rod is tested as a chain of discs.
    steps = np.linspace(-1, 1, 13) if lengths.any() else np.zeros(1)
    chains = (halves @ [1, 1j])[..., None] * steps
    points = np.zeros(radii.shape, dtype=complex)
    centres = np.zeros((*radii.shape, 2))

    def place(rows: Rows, slot: int, stream: str) -> NDArray[np.bool_]:
        chance = draws(f"place {stream}", 3, rows)
        if propose:
            offered = propose(rows, slot, chance)
        else:
            # Less room for a rod's centre, so that its ends spread as widely as single items do.
            squared = (fields[rows] - radii[rows, slot]) ** 2 - 2 * lengths[rows, slot] ** 2
            room = np.sqrt(squared.clip(min=0))
            offered = direction(2 * np.pi * chance[:, 0]) * (room * np.sqrt(chance[:, 1]))[:, None]
        centres[rows, slot] = offered + SIDE / 2
        points[rows, slot] = offered[:, 0] + 1j * offered[:, 1]
        discs = points[rows, : slot + 1, None] + chains[rows, : slot + 1]
        apart = np.abs(discs[:, :slot, :, None] - discs[:, slot, None, None]).min(axis=(2, 3))
        clear = (apart >= radii[rows, :slot] + radii[rows, slot, None] + gap).all(axis=1)
        farthest = (np.abs(offered) + np.abs(halves[rows, slot])).max(axis=1) + radii[rows, slot]
        return clear & (farthest <= SIDE / 2 - MARGIN)

    def finish(rows: Rows, stream: str) -> NDArray[np.bool_]:
        assert spread is not None
        scaled, own = centres[rows] * spread(rows, centres[rows])[:, None, None], radii[rows]
        reach = np.where(own > 0, own + MARGIN, -np.inf)[..., None]
        low, high = (scaled - reach).min(axis=1), (scaled + reach).max(axis=1)
        slack = SIDE - (high - low)
        centres[rows] = scaled + (slack * draws(f"shift {stream}", 2, rows) - low)[:, None]
        touching = pair_distances(scaled, own) < own[:, None] + own[..., None] + gap
        return (slack >= 0).all(axis=1) & ~touching.any(axis=(1, 2))

    if not fill_slots((radii > 0).sum(axis=1), place, finish if spread else None, _LAYOUTS):
        raise InputError("These items do not fit the picture. Ask for fewer or smaller ones.")
    return centres * (radii > 0)[..., None]


def _refuse_the_impossible(radii: Floats, lengths: Floats, fields: Floats, gap: float) -> None:
    present = radii > 0
    if radii[present].min(initial=np.inf) < SMALLEST_RADIUS:
        raise InputError(
            f"Items would have a radius of {radii[present].min():.2g} px, and need "
            f"{SMALLEST_RADIUS}. Ask for larger or fewer ones."
        )
    padded = (radii + gap / 2) * present
    cover = (padded**2 + 4 / np.pi * padded * lengths).sum(axis=1) / (fields + gap / 2) ** 2
    numbers = present.sum(axis=1)
    crowded = ((cover > _DENSEST) & (numbers > 1)) | ((radii + lengths).max(axis=1) > fields)
    if crowded.any():
        row = np.argmax(crowded)
        raise InputError(
            f"{numbers[row]} item(s) of radius {radii[row].max():.1f} px do not fit apart in a "
            f"field of radius {fields[row]:.0f} px. Ask for fewer or smaller ones, or more room."
        )


def spread_to_hull(radius: float, areas: Floats, numbers: NDArray[np.int64]) -> Spread:
    """Gives equal discs a hull of the wanted area, which is A s² + P r s + π r² at scale s."""

    def spread(rows: Rows, centres: Floats) -> Floats:
        factors = np.ones(len(rows))
        for index, (row, points) in enumerate(zip(rows, centres.astype(np.float32), strict=True)):
            if numbers[row] == 2:
                # Two items lie across a circle of that area.
                factors[index] = 2 * (np.sqrt(areas[row] / np.pi) - radius)
                factors[index] /= np.linalg.norm(points[0] - points[1])
            elif numbers[row] > 2:
                hull = cv2.convexHull(points[: numbers[row]])
                inner, rim = cv2.contourArea(hull), cv2.arcLength(hull, True) * radius
                wanted = areas[row] - np.pi * radius**2
                factors[index] = 2 * wanted / (rim + np.sqrt(rim**2 + 4 * inner * wanted))
        return factors

    return spread

"""Arrays whose number people underestimate: dots joined by lines, and dots in close pairs."""

import numpy as np

from tachisto.errors import InputError
from tachisto.settings import check
from tachisto.stimuli.number.arrays import (
    GAP,
    LINE_WIDTH,
    MOST_ITEMS,
    MOST_LINES,
    ArrayCount,
    Arrays,
    Floats,
    direction,
)
from tachisto.stimuli.number.scatter import Draws, scatter

CONNECTED_DOTS = 2 * MOST_LINES
# Between the rims of a joined pair, and between different close pairs.
_LINK_LENGTHS, _BETWEEN_PAIRS = (16, 30), 12


def _dots_at_ends(middles: Floats, halves: Floats, radius: float) -> Arrays:
    ends = np.stack([middles - halves, middles + halves], axis=2).reshape(len(middles), -1, 2)
    centres, radii = np.zeros((len(ends), MOST_ITEMS, 2)), np.zeros((len(ends), MOST_ITEMS))
    centres[:, : ends.shape[1]], radii[:, : ends.shape[1]] = ends, radius
    return Arrays.of_dots(centres, radii)


def connected_arrays(
    links: int, count: int, seed: int = 0, joined: bool = True, radius: float = 7, gap: float = 0
) -> Arrays:
    """14 dots, of which `links` pairs are joined; or with those lines moved to join nothing.

    With a `gap`, a link leaves its first dot and stops that many pixels short of the second.
    Array i has the same dots whatever `links`, `joined` and `gap` are.
    """
    if links not in range(MOST_LINES + 1):
        raise InputError(f"{CONNECTED_DOTS} dots take 0 to {MOST_LINES} links, not {links}.")
    check("count", count, ArrayCount)
    draws = Draws(seed, "connected", np.arange(count))
    along = direction(draws.between("angles", 0, np.pi, MOST_LINES))
    showing = along * draws.between("lengths", *_LINK_LENGTHS, MOST_LINES)[..., None] / 2
    whole = showing + along * radius
    # Room is kept for both kinds of line, so that one layout serves every condition.
    widths = np.tile(np.repeat([radius, LINE_WIDTH], MOST_LINES), (count, 1))
    middles = scatter(draws, widths, halves=np.concatenate([whole, showing], axis=1), gap=GAP + 1)
    pairs, free = np.split(middles, 2, axis=1)
    arrays = _dots_at_ends(pairs, whole, radius)
    middle, half = (pairs, whole) if joined else (free, showing)
    end = middle + (showing - along * gap if gap else half)
    arrays.lines[:, :links] = np.stack([middle - half, end], axis=2)[:, :links]
    return arrays


def paired_arrays(number: int, count: int, seed: int = 0, radius: float = 7) -> Arrays:
    """`number` dots in pairs that almost touch, each pair well apart from the others."""
    if number not in range(2, MOST_ITEMS + 1, 2):
        raise InputError(f"Pairs need an even number of dots from 2 to {MOST_ITEMS}, not {number}.")
    check("count", count, ArrayCount)
    draws = Draws(seed, f"paired {number}", np.arange(count))
    halves = direction(draws.between("angles", 0, np.pi, number // 2)) * (radius + GAP / 2)
    widths = np.full(halves.shape[:2], float(radius))
    return _dots_at_ends(scatter(draws, widths, halves=halves, gap=_BETWEEN_PAIRS), halves, radius)

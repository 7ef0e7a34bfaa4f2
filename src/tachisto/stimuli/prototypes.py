"""One participant's trials in the prototype-learning design of Posner and Keele (1968)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tachisto.stimuli.dots import POINTS, distort, prototype
from tachisto.stimuli.draws import permutation, subseed, uniform
from tachisto.stimuli.shapes import GRID

# As Hu and Nosofsky (2024) name them.
NAMED_LEVELS = {"low": 4, "medium": 6, "high": 7.7}
# The kinds of test trial; a training trial's kind is TRAINING.
PATTERN_TYPES, TRAINING = ("old", "prototype", *NAMED_LEVELS), -1

_OLD, _PROTOTYPE = 0, 1


@dataclass(frozen=True)
class Session:
    """Training trials in their order, then the test's."""

    points: NDArray[np.int16]  # (trials, 9, 2)
    labels: NDArray[np.int64]
    kinds: NDArray[np.int64]  # TRAINING, or a position in PATTERN_TYPES
    levels: NDArray[np.float64]


def sample_session(
    distortion: float | str,
    categories: int,
    train_per_class: int,
    train_trials: int,
    test_per_class: int,
    seed: int,
) -> Session:
    """Training goes round the same items in new orders. A seed has prototypes of its own.

    The test holds up to `test_per_class` old items of each category, the prototypes, and that many
    new distortions at each named level. The new ones are the same whatever the training.
    """
    prototypes = np.stack([prototype(subseed(seed, f"prototype {n}")) for n in range(categories)])

    def distorted(stream: str, per_class: int, *levels: float) -> list[NDArray[np.generic]]:
        items = np.arange(per_class * categories)
        labels, own = items % categories, np.array(levels, float)[items // categories % len(levels)]
        points, draws = prototypes[labels], uniform(seed, stream, items, POINTS)
        for level in levels:
            points[own == level] = distort(points[own == level], level, draws[own == level])
        return [points, labels, own]

    mixed = distortion == "mixed"
    levels = NAMED_LEVELS.values() if mixed else [NAMED_LEVELS.get(str(distortion), distortion)]
    studied = distorted("studied", train_per_class, *map(float, levels))
    count = train_per_class * categories
    rounds = range(-(-max(train_trials, count) // count))
    order = np.concatenate([permutation(seed, f"round {n}", count) for n in rounds])
    parts = {
        TRAINING: [column[order[: max(train_trials, count)]] for column in studied],
        _OLD: [column[: test_per_class * categories] for column in studied],
        _PROTOTYPE: distorted("unchanged", 1, 0),
    } | {
        PATTERN_TYPES.index(name): distorted(f"new {name}", test_per_class, level)
        for name, level in NAMED_LEVELS.items()
    }
    points, labels, own = (np.concatenate(column) for column in zip(*parts.values(), strict=True))
    kinds = np.repeat(list(parts), [len(part[1]) for part in parts.values()])
    return Session(points, labels, kinds, own)


def draw_dots(points: NDArray[np.number], cell: int = 1) -> NDArray[np.uint8]:
    """Patterns (n, 9, 2) as black dots, one cell wide, on white; `cell` pixels a cell."""
    x, y = np.moveaxis(np.rint(points).astype(np.intp), -1, 0)
    images = np.full((len(points), GRID, GRID), 255, dtype=np.uint8)
    images[np.arange(len(points))[:, None], y, x] = 0
    return images.repeat(cell, axis=1).repeat(cell, axis=2) if cell > 1 else images

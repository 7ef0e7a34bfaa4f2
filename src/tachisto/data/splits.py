"""Divides images among test, validation and training."""

import math

import numpy as np
from numpy.typing import NDArray

from tachisto.errors import InputError
from tachisto.stimuli.draws import permutation

# A count for each class, a share of each class, or None for all that remain.
Amount = int | float | None


def divide(
    labels: NDArray[np.int64],
    classes: list[str],
    amounts: dict[str, Amount],
    seed: int,
    stratify: bool = True,
) -> dict[str, NDArray[np.intp]]:
    """Positions in `labels` for each split, dealt from one shuffle in the order of `amounts`.

    So a split does not depend on the sizes of those after it, and the last one is nested: a
    smaller amount gives a subset of a larger one.
    """
    pools = {f"class '{name}'": np.flatnonzero(labels == i) for i, name in enumerate(classes)}
    if not stratify:
        pools = {"the folder": np.arange(len(labels))}
    parts: dict[str, list[NDArray[np.intp]]] = {name: [] for name in amounts}
    shortages = []
    for pool_name, pool in pools.items():
        shuffled = pool[permutation(seed, f"split {pool_name}", len(pool))]
        counts = _counts(amounts, len(pool), 1 if stratify else len(classes))
        if sum(counts.values()) > len(pool):
            needs = " + ".join(f"{count} {name}" for name, count in counts.items() if count)
            shortages.append(f"  {pool_name} has {len(pool)}, and needs {needs}")
        dealt = np.split(shuffled, np.cumsum(list(counts.values())))
        for name, positions in zip(amounts, dealt, strict=False):
            parts[name].append(positions)
    if shortages:
        keys = ", ".join(f"data.{name}_per_class" for name in amounts)
        listed = "\n".join(shortages)
        raise InputError(f"Too few images. Add some, or lower {keys}:\n{listed}")
    return {name: np.sort(np.concatenate(positions)) for name, positions in parts.items()}


def _counts(amounts: dict[str, Amount], available: int, classes: int) -> dict[str, int]:
    shares = sum(amount for amount in amounts.values() if isinstance(amount, float))
    if shares > 1 + 1e-9:
        raise InputError(f"The shares of the splits add up to {shares:g}. Keep them to 1 or less.")
    counts: dict[str, int] = {}
    for name, amount in amounts.items():
        left = available - sum(counts.values())
        if amount is None:
            counts[name] = max(left, 1)
        elif isinstance(amount, float) and amount > 0:
            rounded = math.floor(amount * available + 0.5)
            # Shares that add up to one must not overrun the class by rounding.
            only_shares = all(isinstance(a, float) or not a for a in amounts.values())
            counts[name] = max(min(rounded, left) if only_shares else rounded, 1)
        else:
            counts[name] = int(amount) * classes
    return counts

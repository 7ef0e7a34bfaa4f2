"""Divides images among test, validation and training, and never divides a group."""

import math
from collections import Counter
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tachisto.errors import InputError
from tachisto.settings import Count, Share, Whole
from tachisto.stimuli.draws import permutation

# A count for each class, a share of each class, or None for all that remain.
Amount = Count | Share | None
Folds = Annotated[int, Field(ge=2, le=1000)]
AmountOrZero = Whole | Share | None
Positions = NDArray[np.intp]


class TooFewGroups(InputError):
    """The images would do, if they could be told apart."""


class _Deck:
    """The groups in a seed's order. A pool is a class, or without `stratify` the whole folder."""

    def __init__(
        self,
        labels: NDArray[np.int64],
        classes: list[str],
        groups: Positions | None,
        seed: int,
        stratify: bool,
    ) -> None:
        self.names = [f"class '{name}'" for name in classes] if stratify else ["the folder"]
        self.pool_of = labels * stratify
        self.sizes = np.bincount(self.pool_of, minlength=len(self.names))
        pools = np.split(np.argsort(self.pool_of, kind="stable"), self.sizes.cumsum()[:-1])
        self.shuffled, turns = [], np.zeros(len(labels))
        for name, pool in zip(self.names, pools, strict=True):
            self.shuffled.append(pool[permutation(seed, f"split {name}", len(pool))])
            turns[self.shuffled[-1]] = (np.arange(len(pool)) + 0.5) / max(len(pool), 1)
        groups = np.arange(len(labels)) if groups is None else groups
        _, leaders, self.group_of = np.unique(groups, return_index=True, return_inverse=True)
        # By one member's turn, so that a large group is no likelier to come early.
        self.order: list[int] = np.argsort(turns[leaders], kind="stable").tolist()
        # For each group, how many of its images are in each pool.
        self.holds: list[dict[int, int]] = [{} for _ in leaders]
        for group, pool_number in zip(self.group_of.tolist(), self.pool_of.tolist(), strict=True):
            self.holds[group][pool_number] = self.holds[group].get(pool_number, 0) + 1
        self.groups_left = Counter(pool for own in self.holds for pool in own)

    def positions(self, groups: list[int]) -> Positions:
        return np.flatnonzero(np.isin(self.group_of, groups))

    def deal(self, wanted: list[int], exact: bool) -> Positions:
        """Takes each group that brings the pools nearer to `wanted`, and leaves one to train on.

        With `exact`, a group that would overshoot is taken only by a pool that would have nothing.
        """
        lacking, taken = list(wanted), set()

        def helps(own: dict[int, int]) -> bool:
            if exact:
                return all(count <= lacking[pool] for pool, count in own.items())
            return sum(abs(lacking[p] - count) - abs(lacking[p]) for p, count in own.items()) < 0

        def is_needed(own: dict[int, int]) -> bool:
            return any(0 < wanted[pool] == lacking[pool] for pool in own)

        for fits in (helps, is_needed):
            for group in self.order:
                own = self.holds[group]
                if fits(own) and group not in taken and all(self.groups_left[p] > 1 for p in own):
                    taken.add(group)
                    for pool, count in own.items():
                        lacking[pool] -= count
                        self.groups_left[pool] -= 1
        self.order = [group for group in self.order if group not in taken]
        return self.positions(list(taken))

    def first(self, wanted: list[int | None]) -> Positions:
        """Of the images that are left. The others are not used, so a group may be cut short."""
        left = np.isin(self.group_of, self.order)
        parts = [
            pool[left[pool]][:count] for pool, count in zip(self.shuffled, wanted, strict=True)
        ]
        return np.sort(np.concatenate(parts))


def divide(
    labels: NDArray[np.int64],
    classes: list[str],
    amounts: dict[str, Amount],
    seed: int,
    stratify: bool = True,
    groups: Positions | None = None,
) -> dict[str, Positions]:
    """Positions in `labels` for each split, dealt from one shuffle in the order of `amounts`.

    So a split does not depend on the sizes of those after it, and the last one is nested: a
    smaller amount gives a subset of a larger one. Whole groups come near to an amount.
    """
    deck = _Deck(labels, classes, groups, seed, stratify)
    counts = [_counts(amounts, size, 1 if stratify else len(classes)) for size in deck.sizes]
    _require_enough(deck, counts, amounts)
    *held_out, last = amounts
    parts = {
        name: deck.deal([own[name] for own in counts], exact=isinstance(amounts[name], int))
        for name in held_out
    }
    parts[last] = deck.first([None if amounts[last] is None else own[last] for own in counts])
    for name, positions in parts.items():
        got = np.bincount(deck.pool_of[positions], minlength=len(counts))
        for pool, own in enumerate(counts):
            exact = name == last and isinstance(amounts[name], int)
            if name != "val" and got[pool] < (own[name] if exact else min(own[name], 1)):
                raise TooFewGroups(
                    f"The images of {deck.names[pool]} come in groups that stay together, and "
                    f"{got[pool]} of them are left for the {name} split. Add other groups, or "
                    "ask for fewer images."
                )
    return parts


def deal_folds(
    labels: NDArray[np.int64],
    classes: list[str],
    folds: int,
    seed: int,
    stratify: bool = True,
    groups: Positions | None = None,
) -> Positions:
    """Each image's fold. Large groups go first, each to the fold with least of its classes."""
    deck = _Deck(labels, classes, groups, seed, stratify)
    if len(deck.order) < folds or min(deck.groups_left.values()) < 2:
        raise TooFewGroups(
            f"data.folds={folds} needs {folds} separate images or groups, and two of each class. "
            "Add some, or lower data.folds."
        )
    held, totals = [[0] * len(deck.names) for _ in range(folds)], [0] * folds
    fold_of = np.zeros(len(deck.holds), np.intp)
    for group in sorted(deck.order, key=lambda group: -sum(deck.holds[group].values())):
        own = deck.holds[group]
        loads = [sum(fold[pool] * count for pool, count in own.items()) for fold in held]
        fold_of[group] = fold = min(zip(loads, totals, range(folds), strict=True))[2]
        for pool, count in own.items():
            held[fold][pool] += count
            totals[fold] += count
    return fold_of[deck.group_of]


def _require_enough(deck: _Deck, counts: list[dict[str, int]], amounts: dict[str, Amount]) -> None:
    shortages = [
        f"  {name} has {size}, and needs "
        + " + ".join(f"{count} {split}" for split, count in own.items() if count)
        for name, size, own in zip(deck.names, deck.sizes, counts, strict=True)
        if sum(own.values()) > size
    ]
    if shortages:
        keys = ", ".join(f"data.{name}_per_class" for name in amounts)
        listed = "\n".join(shortages)
        raise InputError(f"Too few images. Add some, or lower {keys}:\n{listed}")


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

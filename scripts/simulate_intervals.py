"""How often the 95% intervals hold the truth, and how often equal methods are called different.

    python scripts/simulate_intervals.py [STUDIES] [WORLD ...]

Each simulated study fits linear classifiers to Gaussian "images" of two classes, so a fitted
model's accuracy on all possible images is known exactly. Its methods see different features of the
same images, and are equally good; one more method is better, and gives the power.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import special

from tachisto.analysis import intervals
from tachisto.analysis.classification import luck_of_training
from tachisto.analysis.intervals import Score
from tachisto.data.splits import deal_folds, divide

DESIGNS = ("fixed", "random", "k-fold", "grouped", "generated")
SEEDS = (1, 3, 5, 10, 30)
EQUAL_METHODS, FEATURES, GROUP_SIZE, FOLDS = 6, 10, 10, 5
# The better method's classes lie this many times as far apart.
BETTER = 1.5


@dataclass(frozen=True)
class World:
    images: int = 500
    # Between the classes' means, in standard deviations.
    distance: float = 1.7
    # Of the noise that a seed adds to each weight, as training by gradient would.
    jitter: float = 0.1
    # The share of the images in the rarer class. Unequal classes are scored by balanced accuracy.
    rare: float = 0.5


WORLDS = {
    "usual": World(),
    "small": World(images=120),
    "easy": World(distance=4),
    "chance": World(distance=0),
    "deterministic": World(jitter=0),
    "unequal": World(rare=0.12),
}


class Population:
    def __init__(self, world: World, design: str, rng: np.random.Generator) -> None:
        self.world, self.design, self.rng = world, design, rng
        self.size = GROUP_SIZE if design == "grouped" else 1
        self.groups = np.arange(world.images) // self.size
        self.labels = (self.groups < round(world.rare * world.images / self.size)).astype(np.int64)
        self.gains = np.array([1] * EQUAL_METHODS + [BETTER]) * world.distance / FEATURES**0.5 / 2

    def images(self) -> np.ndarray:
        """(methods, images, features). Methods share half of the noise, as a group's images do."""

        def noise(count: int) -> np.ndarray:
            own = self.rng.normal(size=(len(self.gains) + 1, count, FEATURES))
            return (own[0] + own[1:]) / 2**0.5

        mixed = noise(len(self.groups))
        if self.size > 1:
            mixed = (mixed + noise(self.groups[-1] + 1)[:, self.groups]) / 2**0.5
        return mixed + self.gains[:, None, None] * (2 * self.labels[:, None] - 1)

    def splits(self, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows that train and that test, for each of a run's models."""
        given = self.labels, ["a", "b"]
        if self.design == "k-fold":
            folds = deal_folds(*given, FOLDS, seed)
            return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(FOLDS)]
        seed *= self.design in ("random", "grouped")
        parts = divide(*given, {"test": 0.2, "train": None}, seed, groups=self.groups)
        return [(parts["train"], parts["test"])]

    def fit(self, images: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each method's weights and bias: the boundary midway between the classes' means."""
        first, second = (images[:, rows[self.labels[rows] == c]].mean(axis=1) for c in (0, 1))
        weights = second - first + self.world.jitter * self.rng.normal(size=first.shape)
        return weights, -(weights * (first + second) / 2).sum(axis=1)

    def true_accuracy(self, weights: np.ndarray, bias: np.ndarray) -> float:
        """Balanced, and averaged over the equal methods."""
        reach, spread = self.gains * weights.sum(axis=1), np.linalg.norm(weights, axis=1)
        both = special.ndtr((reach + bias) / spread) + special.ndtr((reach - bias) / spread)
        return float(both[:EQUAL_METHODS].mean() / 2)

    def folder(self, train: np.ndarray) -> np.ndarray:
        images = self.images()
        if self.design == "fixed":
            # The claim is about models of this training folder, so equal methods must share it.
            images[1:EQUAL_METHODS, train] = images[0, train]
        return images

    def run(self, images: np.ndarray, splits: list[tuple[np.ndarray, np.ndarray]]) -> list[Score]:
        """One seed's score for each method."""
        tested, right = np.concatenate([test for _, test in splits]), []
        for train, test in splits:
            weights, bias = self.fit(images, train)
            said = np.einsum("mif,mf->mi", images[:, test], weights) + bias[:, None] > 0
            right.append(said == self.labels[test])
        design = {"random": "resampled", "grouped": "resampled", "k-fold": "folds"}
        settled = self.design == "fixed" and not self.world.jitter
        luck = luck_of_training(len(train), len(test), settled)
        classes = None if self.world.rare == 0.5 else self.labels[tested]
        means = (intervals.mean_over(own, self.groups[tested], classes) for own in np.hstack(right))
        return [
            Score(value, design.get(self.design, self.design), items, luck=luck)
            for value, items in means
        ]


def simulate(
    design: str, studies: int, world: World, seeds: tuple[int, ...] = SEEDS
) -> dict[int, dict[str, float]]:
    """By the number of seeds: coverage, width, the shares with a false verdict, and power."""
    population = Population(world, design, rng := np.random.default_rng(0))
    splits = [population.splits(seed) for seed in range(4 * max(seeds))]
    train = splits[0][0][0]
    fits = (population.fit(population.images(), train) for _ in range(min(5 * studies, 3000)))
    truth = np.mean([population.true_accuracy(*fit) for fit in fits])
    found: dict[int, dict[str, list[float]]] = {count: defaultdict(list) for count in seeds}
    for _ in range(studies):
        images = population.folder(train)
        if design == "fixed":
            truth = np.mean(
                [population.true_accuracy(*population.fit(images, train)) for _ in range(30)]
            )
        runs = [
            population.run(population.images() if design == "generated" else images, splits[seed])
            for seed in rng.permutation(len(splits))[: max(seeds)]
        ]
        for count, own in found.items():
            *equal, better = zip(*runs[:count], strict=True)
            estimates = [intervals.condition_estimate(scores, share=True) for scores in equal[:3]]
            own["coverage"] += [e.low <= truth <= e.high for e in estimates]
            own["width"] += [e.high - e.low for e in estimates]
            p_values = [
                intervals.difference(equal[second], equal[first], paired=True, share=True)[1]
                for first, second in intervals.pairs_to_compare(EQUAL_METHODS, ordered=False)
            ]
            own["false of two"] += [p < 0.05 for p in p_values]
            own["false of six"].append(min(intervals.holm(p_values)) < 0.05)
            gain, p = intervals.difference(better, equal[0], paired=True, share=True)
            own["power"].append(p < 0.05 and gain.mean > 0)
    return {n: {name: float(np.mean(v)) for name, v in own.items()} for n, own in found.items()}


def main(studies: str = "2000", *worlds: str) -> None:
    for name in worlds or WORLDS:
        print(f"\n{name}: {WORLDS[name]}, at {' / '.join(map(str, SEEDS))} seeds")
        for design in DESIGNS:
            found = simulate(design, int(studies), WORLDS[name])
            cells = [
                f"{measure} " + " / ".join(f"{100 * own[measure]:.1f}" for own in found.values())
                for measure in found[1]
            ]
            print(f"{design:<10}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""How often the intervals of thresholds, correlations, similarity and CKA hold the truth.

Usage: simulate_representations.py [STUDIES]. The truth is the mean over all studies.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist

from tachisto.analysis.intervals import Items, Score, condition_estimate, crossed, jackknifed
from tachisto.analysis.metric_kinds import judged
from tachisto.analysis.similarity import Ranked, agreement, noise_ceilings
from tachisto.analysis.statistics import Estimate
from tachisto.paradigms.layers.analysis import scores_of_layer
from tachisto.paradigms.robustness.analysis import Curve, column_of
from tachisto.paradigms.similarity.report import alignment

LEVELS = [0, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9]


def interval(value: float, items: Items) -> Estimate:
    return condition_estimate([Score(value, items=items)], share=False)


def threshold(images: int, rng: Generator) -> Estimate:
    """Each image is lost from a level of its own, and is then right by chance."""
    known = (rng.normal(0.25, 0.1, (images, 1)) > LEVELS) & (rng.random((images, 1)) < 0.85)
    columns = [column_of("noise", level) for level in LEVELS]
    rows = [
        {"name": rng.random(), "label": n % 4} | dict(zip(columns, right, strict=True))
        for n, right in enumerate(known | (rng.random(known.shape) < 0.25))
    ]
    value, without = (curve := Curve("noise", LEVELS, "linear", rows)).threshold(), curve.left_out()
    return interval(value, jackknifed(value, list(without.values()), list(without)))


def correlation(images: int, rng: Generator) -> Estimate:
    pairs = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], images)
    rows = [{"name": rng.random(), "from layer": a, "target": b} for a, b in pairs]
    ((_, value, items),) = scores_of_layer(rows, "layer", numeric=True)
    return judged("layer/correlation", interval(value, items))


def similarity(images: int, people: int, ceiling: bool, rng: Generator) -> Estimate:
    """People weigh the images' six dimensions in their own ways, and the model sees three."""
    points = rng.normal(size=(images, 6))
    seen = (points * rng.gamma(3, size=6) + rng.normal(size=points.shape) for _ in range(people))
    judged, model = [Ranked(pdist(own)) for own in seen], Ranked(pdist(points[:, :3]))
    found = noise_ceilings(judged)[0] if ceiling else agreement((one, model) for one in judged)
    return interval(found.value, crossed(*found))


def cka(images: int, rng: Generator) -> Estimate:
    first, second = (points := rng.normal(size=(images, 30)))[:, :20], points[:, 10:]
    return alignment(first @ first.T, second @ second.T)


WORLDS: dict[str, Callable[[Generator], Estimate]] = {
    **{f"threshold, {n} images": partial(threshold, n) for n in (60, 240)},
    **{f"correlation, {n} images": partial(correlation, n) for n in (40, 240)},
    **{
        f"{'lower ceiling' if ceiling else 'similarity'}, {n} images, {m} people": partial(
            similarity, n, m, ceiling
        )
        for ceiling in (False, True)
        for n, m in ((20, 16), (92, 4), (92, 16))
    },
    "CKA, 92 images": partial(cka, 92),
}

if __name__ == "__main__":
    for name, study in WORLDS.items():
        rng = np.random.default_rng(0)
        found = [study(rng) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 400)]
        truth = np.mean([own.mean for own in found])
        covered = np.mean([own.low <= truth <= own.high for own in found])
        print(f"{name:<40}{covered:.1%}", flush=True)

"""Whether the lab's fit recovers the Weber fraction of people who sometimes guess.

python scripts/simulate_guessing.py [STUDIES]
"""

import sys

import numpy as np
from scipy import special

from tachisto.lab.side_by_side import PEOPLE, SideBySide
from tachisto.paradigms.number.analysis.trials import Answers, NumberTrials, add_fits

# The comparison design's pairs. Each is shown nine times in each order.
PAIRS = np.array([(8, 16), (10, 15), (18, 27), (12, 16), (12, 15), (20, 25), (14, 16), (20, 21)])
TRUTH = {"weber_fraction": 0.154, "guess_rate": 0.108}


def fit_simulated(seed: int, people: int, weber_fraction: float, guess_rate: float) -> SideBySide:
    """Each person leans to one side by an amount of their own."""
    rng = np.random.default_rng(seed)
    numbers = np.tile(np.vstack([PAIRS, PAIRS[:, ::-1]]), (9 * people, 1)).astype(float)
    (left, right), person = numbers.T, np.arange(len(numbers)) // 144
    evidence = (left - right) / (weber_fraction * np.hypot(left, right))
    noticed = special.ndtr(rng.normal(0, 0.2, people)[person] + evidence)
    chosen = rng.random(len(person)) < guess_rate / 2 + (1 - guess_rate) * noticed
    trials = NumberTrials(numbers, *rng.lognormal(7, 0.3, (2, *numbers.shape)), None, chosen)
    groups = person if people > 1 else rng.integers(20, size=len(person))
    add_fits(found := SideBySide(), trials, Answers(PEOPLE, chosen, person, groups))
    return found


def recovery(people: int, studies: int) -> dict[str, dict[str, float]]:
    """Of the studies that pin a value down: their share, its mean, coverage and width."""
    fits, found = [fit_simulated(seed, people, **TRUTH) for seed in range(studies)], {}
    for name, truth in TRUTH.items():
        pinned = [fit for fit in fits if f"{PEOPLE}/{name}" in fit.intervals]
        low, high = np.array([fit.intervals[f"{PEOPLE}/{name}"] for fit in pinned]).T
        found[name] = {
            "pinned": len(pinned) / studies,
            "mean": float(np.mean([fit.metrics[f"{PEOPLE}/{name}"] for fit in pinned])),
            "coverage": float(np.mean((low <= truth) & (truth <= high))),
            "width": float(np.mean(high - low)),
        }
    return found


if __name__ == "__main__":
    for count in (1, 8, 20):
        for measure, own in recovery(count, int(sys.argv[1]) if sys.argv[1:] else 400).items():
            figures = ", ".join(f"{name} {value:.3f}" for name, value in own.items())
            print(f"{count} people, {measure}: {figures}", flush=True)

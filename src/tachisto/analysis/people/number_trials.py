"""Fits to "which has more?" trials, for people and for a network alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tachisto.analysis.people.comparison import Comparison, jackknife
from tachisto.analysis.people.sessions import Floats
from tachisto.analysis.psychometrics import Choices, fit_shared_slope
from tachisto.analysis.statistics import Estimate, ratio_interval

Flags = NDArray[np.bool_]
_CURVE_POINTS = 41


@dataclass(frozen=True)
class NumberTrials:
    """The cues are (trials, 2): left, then right."""

    numbers: Floats
    total_areas: Floats
    hulls: Floats
    # What was done to the standard array, and whether it is the left one; None without standards.
    standards: NDArray[np.str_] | None
    standard_left: Flags


@dataclass(frozen=True)
class Answers:
    """A value a trial. Each of `people` has a bias of their own; intervals are over `groups`."""

    who: str
    chosen: Flags
    people: NDArray[np.intp]
    groups: NDArray[np.intp]

    def __getitem__(self, rows: Flags) -> "Answers":
        return Answers(self.who, self.chosen[rows], self.people[rows], self.groups[rows])


def add_fits(into: Comparison, trials: NumberTrials, chose_left: Answers) -> None:
    (_compare if trials.standards is None else _match_standards)(into, trials, chose_left)


def _share(chosen: Flags, groups: NDArray[np.intp]) -> Estimate:
    ends = ratio_interval(groups, chosen)
    low, high = (max(ends[0], 0), min(ends[1], 1)) if ends else (None, None)
    return Estimate(len(chosen), float(chosen.mean()), None, low, high)


def _separable(values: Floats, chosen: Flags) -> bool:
    """Where one cut divides the choices, a steeper curve always fits better."""
    if chosen.all() or not chosen.any():
        return True
    return bool(values[chosen].min() >= values[~chosen].max())


def _add_curve(
    into: Comparison,
    plot: str,
    panel: str,
    levels: Floats,
    predictor: Callable[[Floats], Floats],
    given: Answers,
) -> None:
    """The share chosen at each level, and through it the mean of the people's fitted curves."""
    for level in np.unique(levels).tolist():
        own = given[levels == level]
        into.point(given.who, plot, panel, level, _share(own.chosen, own.groups), "dots")
    if not _separable(predictor(levels), given.chosen):
        intercepts, slope = fit_shared_slope(predictor(levels), given.chosen, given.people)
        fine = np.linspace(levels.min(), levels.max(), _CURVE_POINTS)
        chances = special.ndtr(intercepts[:, None] + slope * predictor(fine)).mean(axis=0)
        for level, chance in zip(fine.tolist(), chances.tolist(), strict=True):
            into.point(given.who, plot, panel, level, Estimate(1, chance), "fit")


def _contrast(log_ratios: Floats) -> Floats:
    return (2**log_ratios - 1) / np.hypot(1, 2**log_ratios)


def _compare(into: Comparison, trials: NumberTrials, given: Answers) -> None:
    """P(left) = Φ(bias + (left - right) / (w √(left² + right²)))."""
    ratios = np.log2(trials.numbers[:, 0] / trials.numbers[:, 1]).round(6)

    def fit(rows: Flags) -> dict[str, float]:
        own, contrast = given[rows], _contrast(ratios[rows])
        choices = Choices(
            trials.numbers[rows], trials.total_areas[rows], trials.hulls[rows], own.chosen
        )
        found = {"accuracy": float(choices.correct.mean())}
        if not _separable(contrast, own.chosen):
            biases, slope = fit_shared_slope(contrast, own.chosen, own.people)
            found["left_bias"] = float(biases.mean())
            found |= {"weber_fraction": 1 / slope} if slope > 0 else {}
            weights = choices.dewind_weights()
            found |= {f"dewind_{cue}": weights[cue] for cue in ("number", "size", "spacing")}
        return found

    for name, found in jackknife(fit, given.groups).items():
        into.measure(given.who, name, found)
    _add_curve(into, "left", "", ratios, _contrast, given)


def _fewer(numbers: Floats) -> Floats:
    return -np.log(numbers)


def _fit_standard(numbers: Floats, given: Answers, rows: Flags) -> dict[str, float]:
    """P(standard) = Φ(log(PSE / number) / (w √2)): two estimates meet, each with its own noise."""
    values, own = _fewer(numbers[rows]), given[rows]
    if len(set(values)) < 2:
        return {}
    intercepts, slope = fit_shared_slope(values, own.chosen, own.people)
    if slope < 1e-3 or not values.min() <= -intercepts.mean() / slope <= values.max():
        return {}
    noise = {} if _separable(values, own.chosen) else {"weber_fraction": 1 / slope / 2**0.5}
    return {"pse": float(np.exp(intercepts.mean() / slope))} | noise


def _match_standards(into: Comparison, trials: NumberTrials, chose_left: Answers) -> None:
    assert trials.standards is not None
    other = np.where(trials.standard_left, trials.numbers[:, 1], trials.numbers[:, 0])
    chose_standard = replace(chose_left, chosen=chose_left.chosen == trials.standard_left)
    for standard in sorted(set(trials.standards.tolist())):
        rows = trials.standards == standard
        numbers, given = other[rows], chose_standard[rows]
        for name, found in jackknife(partial(_fit_standard, numbers, given), given.groups).items():
            into.measure(given.who, f"{name}_{standard}", found)
        _add_curve(into, "standard", standard.replace("_", " "), numbers, _fewer, given)

"""Fits to "which has more?" trials, for people and for a network alike."""

from collections.abc import Callable
from dataclasses import dataclass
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


def add_fits(
    into: Comparison,
    who: str,
    trials: NumberTrials,
    chose_left: Flags,
    groups: NDArray[np.intp],
    people: NDArray[np.intp],
) -> None:
    """Each of `people` has a bias of their own. `groups` are the units that intervals are over."""
    add = _compare if trials.standards is None else _match_standards
    add(into, who, trials, chose_left, groups, people)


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
    place: tuple[str, str, str],
    levels: Floats,
    predictor: Callable[[Floats], Floats],
    chosen: Flags,
    groups: NDArray[np.intp],
    people: NDArray[np.intp],
) -> None:
    """The share chosen at each level, and through it the mean of the people's fitted curves."""
    for level in np.unique(levels).tolist():
        rows = levels == level
        into.point(*place, level, _share(chosen[rows], groups[rows]), "dots")
    if not _separable(predictor(levels), chosen):
        intercepts, slope = fit_shared_slope(predictor(levels), chosen, people)
        fine = np.linspace(levels.min(), levels.max(), _CURVE_POINTS)
        chances = special.ndtr(intercepts[:, None] + slope * predictor(fine)).mean(axis=0)
        for level, chance in zip(fine.tolist(), chances.tolist(), strict=True):
            into.point(*place, level, Estimate(1, chance), "fit")


def _contrast(log_ratios: Floats) -> Floats:
    return (2**log_ratios - 1) / np.hypot(1, 2**log_ratios)


def _compare(
    into: Comparison,
    who: str,
    trials: NumberTrials,
    chose_left: Flags,
    groups: NDArray[np.intp],
    people: NDArray[np.intp],
) -> None:
    """P(left) = Φ(bias + (left - right) / (w √(left² + right²)))."""
    ratios = np.log2(trials.numbers[:, 0] / trials.numbers[:, 1]).round(6)
    contrast = _contrast(ratios)

    def fit(rows: Flags) -> dict[str, float]:
        choices = Choices(
            trials.numbers[rows], trials.total_areas[rows], trials.hulls[rows], chose_left[rows]
        )
        found = {"accuracy": float(choices.correct.mean())}
        if not _separable(contrast[rows], chose_left[rows]):
            biases, slope = fit_shared_slope(contrast[rows], chose_left[rows], people[rows])
            found["left_bias"] = float(biases.mean())
            found |= {"weber_fraction": 1 / slope} if slope > 0 else {}
            weights = choices.dewind_weights()
            found |= {f"dewind_{cue}": weights[cue] for cue in ("number", "size", "spacing")}
        return found

    for name, found in jackknife(fit, groups).items():
        into.measure(who, name, found)
    _add_curve(into, (who, "left", ""), ratios, _contrast, chose_left, groups, people)


def _fewer(numbers: Floats) -> Floats:
    return -np.log(numbers)


def _fit_standard(
    numbers: Floats, chosen: Flags, people: NDArray[np.intp], rows: Flags
) -> dict[str, float]:
    """P(standard) = Φ(log(PSE / number) / (w √2)): two estimates meet, each with its own noise."""
    values, chosen = _fewer(numbers[rows]), chosen[rows]
    if len(set(values)) < 2:
        return {}
    intercepts, slope = fit_shared_slope(values, chosen, people[rows])
    if slope < 1e-3 or not values.min() <= -intercepts.mean() / slope <= values.max():
        return {}
    noise = {} if _separable(values, chosen) else {"weber_fraction": 1 / slope / 2**0.5}
    return {"pse": float(np.exp(intercepts.mean() / slope))} | noise


def _match_standards(
    into: Comparison,
    who: str,
    trials: NumberTrials,
    chose_left: Flags,
    groups: NDArray[np.intp],
    people: NDArray[np.intp],
) -> None:
    assert trials.standards is not None
    other = np.where(trials.standard_left, trials.numbers[:, 1], trials.numbers[:, 0])
    chosen = chose_left == trials.standard_left
    for standard in sorted(set(trials.standards.tolist())):
        own = trials.standards == standard
        fit = partial(_fit_standard, other[own], chosen[own], people[own])
        for name, found in jackknife(fit, groups[own]).items():
            into.measure(who, f"{name}_{standard}", found)
        place = who, "standard", standard.replace("_", " ")
        _add_curve(into, place, other[own], _fewer, chosen[own], groups[own], people[own])

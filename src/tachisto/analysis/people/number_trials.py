"""Fits to "which has more?" trials, for people and for a network alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tachisto.analysis.people.comparison import Comparison, jackknife
from tachisto.analysis.people.sessions import Floats
from tachisto.analysis.psychometrics import Choices, Psychometric, fit_probit, fit_psychometric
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
    into: Comparison, who: str, trials: NumberTrials, chose_left: Flags, groups: NDArray[np.intp]
) -> None:
    """All trials are pooled. `groups` are the independent units, such as people."""
    (_compare if trials.standards is None else _match_standards)(
        into, who, trials, chose_left, groups
    )


def _share(chosen: Flags, groups: NDArray[np.intp]) -> Estimate:
    ends = ratio_interval(groups, chosen)
    low, high = (max(ends[0], 0), min(ends[1], 1)) if ends else (None, None)
    return Estimate(len(chosen), float(chosen.mean()), None, low, high)


def _separable(values: Floats, chosen: Flags) -> bool:
    """Where one cut divides the choices, a steeper curve always fits better."""
    if chosen.all() or not chosen.any():
        return True
    return bool(values[chosen].min() >= values[~chosen].max())


def _compare(
    into: Comparison, who: str, trials: NumberTrials, chose_left: Flags, groups: NDArray[np.intp]
) -> None:
    """P(left) = Φ(bias + (left - right) / (w √(left² + right²)))."""
    left, right = trials.numbers.T
    contrast = (left - right) / np.hypot(left, right)

    def fit(rows: Flags) -> dict[str, float]:
        choices = Choices(
            trials.numbers[rows], trials.total_areas[rows], trials.hulls[rows], chose_left[rows]
        )
        found = {"accuracy": float(choices.correct.mean())}
        if not _separable(contrast[rows], chose_left[rows]):
            predictors = np.column_stack([np.ones(rows.sum()), contrast[rows]])
            bias, slope = fit_probit(predictors, chose_left[rows]).weights.tolist()
            found |= {"left_bias": bias} | ({"weber_fraction": 1 / slope} if slope > 0 else {})
            weights = choices.dewind_weights()
            found |= {f"dewind_{cue}": weights[cue] for cue in ("number", "size", "spacing")}
        return found

    fitted = jackknife(fit, groups)
    for name, found in fitted.items():
        into.measure(who, name, found)
    ratios = np.log2(left / right).round(6)
    for ratio in np.unique(ratios).tolist():
        rows = ratios == ratio
        into.point(who, "left", "", ratio, _share(chose_left[rows], groups[rows]), "dots")
    if "weber_fraction" in fitted:
        for ratio in np.linspace(ratios.min(), ratios.max(), _CURVE_POINTS).tolist():
            z = (2**ratio - 1) / np.hypot(1, 2**ratio) / fitted["weber_fraction"].mean
            chance = float(special.ndtr(fitted["left_bias"].mean + z))
            into.point(who, "left", "", ratio, Estimate(1, chance), "fit")


def _match_standards(
    into: Comparison, who: str, trials: NumberTrials, chose_left: Flags, groups: NDArray[np.intp]
) -> None:
    assert trials.standards is not None
    other = np.where(trials.standard_left, trials.numbers[:, 1], trials.numbers[:, 0])
    chose_standard = chose_left == trials.standard_left
    for standard in sorted(set(trials.standards.tolist())):
        own = trials.standards == standard
        numbers, chosen = other[own], chose_standard[own]

        def fit(rows: Flags, numbers: Floats = numbers, chosen: Flags = chosen) -> dict[str, float]:
            if len(set(numbers[rows])) < 2 or not (
                curve := fit_psychometric(numbers[rows], chosen[rows])
            ):
                return {}
            # Two estimates are compared, each with its own noise in log number.
            noise = {"weber_fraction": curve.spread / 2**0.5}
            return {"pse": curve.pse} | ({} if _separable(-numbers[rows], chosen[rows]) else noise)

        fitted, panel = jackknife(fit, groups[own]), standard.replace("_", " ")
        for name, found in fitted.items():
            into.measure(who, f"{name}_{standard}", found)
        for number in np.unique(numbers).tolist():
            rows = numbers == number
            into.point(
                who, "standard", panel, number, _share(chosen[rows], groups[own][rows]), "dots"
            )
        if "weber_fraction" in fitted:
            curve = Psychometric(fitted["pse"].mean, fitted["weber_fraction"].mean * 2**0.5)
            for number in np.linspace(numbers.min(), numbers.max(), _CURVE_POINTS).tolist():
                into.point(who, "standard", panel, number, Estimate(1, float(curve(number))), "fit")

"""Fits to "which has more?" trials, for people and for a network alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from tachisto.analysis.intervals import over_clusters
from tachisto.analysis.jackknife import OPEN, jackknife
from tachisto.analysis.psychometrics import Choices, SharedSlope, fit_shared_slope
from tachisto.analysis.statistics import Estimate
from tachisto.lab.side_by_side import SideBySide

Flags = NDArray[np.bool_]
_CURVE_POINTS = 41
_OF_ONE_PERSON = ("left_bias", "weber_fraction", "pse")
# Half of the 95% point of χ² with one degree of freedom.
_WORSE_FIT = 1.92
# A slope is pinned down where the trials rule out one this many times as steep, or as shallow.
_MOST_FACTOR = 3

Floats = NDArray[np.float64]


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


@dataclass(frozen=True)
class _Curve:
    """One psychometric curve: the answers against `levels`, and what its fit is said to show."""

    plot: str
    panel: str
    levels: Floats
    given: Answers
    predictor: Callable[[Floats], Floats]
    # From a fit, and the rows that it was made on.
    measures: Callable[[SharedSlope, Flags], dict[str, float]]

    def fit(self, rows: Flags, guess: float | None = None, **held: Any) -> SharedSlope:
        own, values = self.given[rows], self.predictor(self.levels[rows])
        return fit_shared_slope(values, own.chosen, own.people, guess, **held)

    def misfit(self, best: SharedSlope, rows: Flags, guess: float | None, factor: float) -> float:
        """Above 0 where the trials rule out a slope of `factor` times the best one."""
        return self.fit(rows, guess, steeper=(best, factor)).cost - best.cost - _WORSE_FIT

    def pins_the_slope(self, best: SharedSlope, rows: Flags, guess: float | None = None) -> bool:
        """Few errors leave it open: a step with some guesses then explains them as well."""
        limits = (_MOST_FACTOR, 1 / _MOST_FACTOR)
        return best.slope > 1e-3 and all(self.misfit(best, rows, guess, f) > 0 for f in limits)

    def widened(self, weber_fraction: Estimate, best: SharedSlope, rows: Flags) -> Estimate:
        """To the profile likelihood's interval: the jackknife misses its trade with guesses."""
        if weber_fraction.low is None or weber_fraction.high is None:
            return weber_fraction
        low, high = (
            weber_fraction.mean
            / optimize.brentq(partial(self.misfit, best, rows, None), 1, limit, rtol=1e-3)
            for limit in (_MOST_FACTOR, 1 / _MOST_FACTOR)
        )
        return replace(
            weber_fraction, low=min(low, weber_fraction.low), high=max(high, weber_fraction.high)
        )


def add_fits(
    into: SideBySide, trials: NumberTrials, chose_left: Answers
) -> dict[int, dict[str, float]]:
    """Returns each person's own values, for which the guess rate is held at the group's."""
    by_person: dict[int, dict[str, float]] = {}
    curves = (
        [_comparison(trials, chose_left)]
        if trials.standards is None
        else _standards(trials, chose_left)
    )
    for curve in curves:
        given, suffix = curve.given, f"_{curve.panel}" * bool(curve.panel)
        whole = curve.fit(everything := np.ones(len(curve.levels), np.bool_))
        pinned = curve.pins_the_slope(whole, everything)
        for name, found in jackknife(partial(_measure, curve, pinned), given.groups).items():
            if name == "weber_fraction":
                found = curve.widened(found, whole, everything)
            into.measure(given.who, name + suffix, found)
        _add_points(into, curve, whole if pinned else None)
        for person in np.unique(given.people).tolist():
            own = curve.fit(rows := given.people == person, whole.guess)
            values = _open_unless(
                curve.pins_the_slope(own, rows, whole.guess), curve.measures(own, rows)
            )
            by_person.setdefault(person, {}).update(
                {n + suffix: v for n, v in values.items() if n in _OF_ONE_PERSON and v == v}
            )
    return by_person


def _measure(curve: _Curve, pinned: bool, rows: Flags) -> dict[str, float]:
    return _open_unless(pinned, curve.measures(curve.fit(rows), rows))


def _open_unless(pinned: bool, values: dict[str, float]) -> dict[str, float]:
    """Where a curve crosses one half is known even if it is a step."""
    return {
        name: v if pinned or name in ("accuracy", "pse") else OPEN for name, v in values.items()
    }


def _add_points(into: SideBySide, curve: _Curve, fit: SharedSlope | None) -> None:
    """The share chosen at each level, and through it the mean of the people's fitted curves."""
    place = curve.given.who, curve.plot, curve.panel.replace("_", " ")
    for level in np.unique(curve.levels).tolist():
        own = curve.given[curve.levels == level]
        into.point(*place, level, over_clusters(own.chosen, own.groups, share=True), "dots")
    if fit:
        fine = np.linspace(curve.levels.min(), curve.levels.max(), _CURVE_POINTS)
        for level, chance in zip(fine.tolist(), fit(curve.predictor(fine)).tolist(), strict=True):
            into.point(*place, level, Estimate(1, chance), "fit")


def _contrast(log_ratios: Floats) -> Floats:
    return (2**log_ratios - 1) / np.hypot(1, 2**log_ratios)


def _comparison(trials: NumberTrials, given: Answers) -> _Curve:
    """Apart from guesses, P(left) = Φ(bias + (left - right) / (w √(left² + right²)))."""

    def measures(fit: SharedSlope, rows: Flags) -> dict[str, float]:
        cues = trials.numbers[rows], trials.total_areas[rows], trials.hulls[rows]
        weights = (choices := Choices(*cues, given.chosen[rows])).dewind_weights()
        return {
            "accuracy": float(choices.correct.mean()),
            "left_bias": float(fit.intercepts.mean()),
            "weber_fraction": 1 / fit.slope if fit.slope > 0 else OPEN,
            "guess_rate": fit.guess,
        } | {f"dewind_{cue}": weights[cue] for cue in ("number", "size", "spacing")}

    ratios = np.log2(trials.numbers[:, 0] / trials.numbers[:, 1]).round(6)
    return _Curve("left", "", ratios, given, _contrast, measures)


def _fewer(numbers: Floats) -> Floats:
    return -np.log(numbers)


def _of_a_standard(numbers: Floats, fit: SharedSlope, rows: Flags) -> dict[str, float]:
    """P(standard) = Φ(log(PSE / number) / (w √2)): two estimates meet, each with its own noise."""
    logs, crossing = np.log(numbers[rows]), fit.intercepts.mean() / max(fit.slope, 1e-3)
    if fit.slope < 1e-3 or not logs.min() < crossing < logs.max():
        return dict.fromkeys(["pse", "weber_fraction", "guess_rate"], OPEN)
    weber_fraction = 1 / fit.slope / 2**0.5
    return {
        "pse": float(np.exp(crossing)),
        "weber_fraction": weber_fraction,
        "guess_rate": fit.guess,
    }


def _standards(trials: NumberTrials, chose_left: Answers) -> list[_Curve]:
    assert trials.standards is not None
    other = np.where(trials.standard_left, trials.numbers[:, 1], trials.numbers[:, 0])
    chose_standard = replace(chose_left, chosen=chose_left.chosen == trials.standard_left)
    parts = {name: trials.standards == name for name in sorted(set(trials.standards.tolist()))}
    return [
        _Curve(
            "standard",
            name,
            other[rows],
            chose_standard[rows],
            _fewer,
            partial(_of_a_standard, other[rows]),
        )
        for name, rows in parts.items()
    ]

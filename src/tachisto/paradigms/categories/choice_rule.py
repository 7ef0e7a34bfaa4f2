"""Turns an observer's evidence into choices, with parameters fitted on other people."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from tachisto.paradigms.categories.sessions import Floats, Sessions, Whole


class Rule(NamedTuple):
    setting: int  # which of the observer's own settings, such as its learning rate
    decisiveness: float
    lapse: float

    def __call__(self, evidence: Floats) -> Floats:
        """Each category's chance, from evidence (settings, ..., categories)."""
        shares = special.softmax(self.decisiveness * evidence[self.setting], axis=-1)
        return (1 - self.lapse) * shares + self.lapse / shares.shape[-1]


def best_guess(evidence: Floats) -> Floats:
    """All of the chance on the leading category; ties share it."""
    leading = evidence == evidence.max(axis=-1, keepdims=True)
    return leading / leading.sum(axis=-1, keepdims=True)


def chance_of(chances: Floats, categories: Whole) -> Floats:
    return np.take_along_axis(chances, categories[..., None].clip(min=0), axis=-1)[..., 0]


def _cost(parameters: Floats, behind: Floats, lead: Floats) -> tuple[float, Floats]:
    """Minus the mean log likelihood, and its gradient in the log decisiveness and the lapse rate.

    On each trial the leading category is `lead` ahead of the response, and the rest `behind` it.
    """
    slope, lapse = np.exp(parameters[0]), parameters[1]
    weights = np.exp(slope * behind)
    total = weights.sum(axis=0)
    share = np.exp(-slope * lead) / total
    mean_gap = np.einsum("ij,ij->j", weights, behind) / total + lead
    chance = (1 - lapse) * share + lapse / len(behind)
    pulls = (1 - lapse) * slope * share * mean_gap, share - 1 / len(behind)
    return -np.log(chance).mean(), np.array([(pull / chance).mean() for pull in pulls])


def fit_rule(evidence: Floats, responses: Whole) -> Rule:
    """Maximum likelihood, from evidence (settings, trials, categories)."""
    fits = []
    for setting, own in enumerate(evidence):
        # Categories first, since NumPy reduces over a short last axis slowly.
        gaps = np.ascontiguousarray((own - chance_of(own, responses)[:, None]).T, dtype=np.float64)
        scale = float(gaps.std()) or 1.0
        leading = gaps.max(axis=0)
        arguments = (gaps - leading) / scale, leading / scale
        found = optimize.minimize(
            _cost, [0.5, 0.2], arguments, jac=True, bounds=[(-6, 6), (1e-4, 1)]
        )
        rule = Rule(setting, float(np.exp(found.x[0])) / scale, float(found.x[1]))
        fits.append((found.fun, rule))
    return min(fits)[1]


def held_out_rules(evidence: Floats, sessions: Sessions, folds: Whole) -> dict[int, Rule]:
    """For each fold, the rule that best explains the test responses of the people outside it."""
    answered = (sessions.kinds >= 0) & (sessions.responses >= 0)
    rules = {}
    for fold in np.unique(folds).tolist():
        others = answered & (folds != fold)[:, None]
        rules[fold] = fit_rule(evidence[:, others], sessions.responses[others])
    return rules

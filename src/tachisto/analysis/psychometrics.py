"""Fits to two-alternative choices. People's and networks' choices go through the same code."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

Floats = NDArray[np.floating]

_RESAMPLES = 400
# The search takes the guess rate in tenths, so that its steps suit all parameters alike.
_MOST_GUESSES, _GUESS_SCALE = 0.8, 10


class ProbitFit(NamedTuple):
    weights: Floats
    guess: float


def fit_probit(predictors: ArrayLike, chosen: ArrayLike, guessing: bool = False) -> ProbitFit:
    """Maximum likelihood for P = guess / 2 + (1 - guess) Φ(predictors · weights).

    `chosen` is 0 or 1 for each row, or a share where all rows stand for equally many trials.
    """
    x, y = np.asarray(predictors, dtype=float), np.asarray(chosen, dtype=float)
    scale = np.sqrt(np.mean(x**2, axis=0))
    scale[scale == 0] = 1
    x = x / scale

    def cost(parameters: Floats) -> tuple[float, Floats]:
        z, guess = x @ parameters[:-1], parameters[-1]
        yes, no = (guess / 2 + (1 - guess) * special.ndtr(side) + 1e-12 for side in (z, -z))
        pull = (1 - y) / no - y / yes
        density = (1 - guess) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        gradient = np.append((pull * density) @ x, pull @ (0.5 - special.ndtr(z)))
        return -np.mean(y * np.log(yes) + (1 - y) * np.log(no)), gradient / len(y)

    start = np.append(np.zeros(x.shape[1]), 0.02 * guessing)
    bounds = [(None, None)] * x.shape[1] + [(0, 0.95 * guessing)]
    found = optimize.minimize(
        cost,
        start,
        jac=True,
        bounds=bounds,
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 300},
    )
    return ProbitFit(found.x[:-1] / scale, round(float(found.x[-1]), 9))


class SharedSlope(NamedTuple):
    """P = guess / 2 + (1 - guess) Φ(a person's own intercept + slope × value)."""

    intercepts: Floats
    slope: float
    guess: float
    # Minus the log likelihood.
    cost: float

    def __call__(self, values: Floats) -> Floats:
        """The mean of the people's curves."""
        noticed = special.ndtr(self.intercepts[:, None] + self.slope * values).mean(axis=0)
        return self.guess / 2 + (1 - self.guess) * noticed


def fit_shared_slope(
    values: Floats,
    chosen: NDArray[np.bool_],
    people: NDArray[np.intp],
    guess: float | None = None,
    steeper: tuple[SharedSlope, float] | None = None,
) -> SharedSlope:
    """By maximum likelihood. A `guess` is held fixed; so is `steeper`'s slope times its factor.

    One intercept for all would mistake the differences between people's biases for noise, and so
    would a fit without guesses the trials that they did not watch. A faint pull towards the
    intercepts' mean keeps finite that of a person who always gave one answer.
    """
    people, side = np.unique(people, return_inverse=True)[1], np.where(chosen, 1.0, -1.0)
    centre, scale = values.mean(), values.std() or 1.0
    x, pull, count = (values - centre) / scale, 0.01, people.max() + 1

    def cost(parameters: Floats) -> tuple[float, Floats]:
        own, slope, guess = parameters[:-2], parameters[-2], parameters[-1] / _GUESS_SCALE
        z, apart = side * (own[people] + slope * x), own - own.mean()
        noticed = special.ndtr(z)
        chance = guess / 2 + (1 - guess) * noticed + 1e-12
        slopes = -side * (1 - guess) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / chance
        by_guess = ((noticed - 0.5) / chance).sum() / _GUESS_SCALE
        gradient = np.append(np.bincount(people, slopes) + pull * apart, [slopes @ x, by_guess])
        return pull * (apart @ apart) / 2 - np.log(chance).sum(), gradient

    guesses = (0, _MOST_GUESSES * _GUESS_SCALE) if guess is None else (guess * _GUESS_SCALE,) * 2
    start = np.append(np.zeros(count + 1), np.clip(0.05 * _GUESS_SCALE, *guesses))
    slopes: tuple[float | None, ...] = None, None
    if steeper:
        earlier, factor = steeper
        start[:-2] = factor * (earlier.intercepts + earlier.slope * centre)
        start[-2] = factor * earlier.slope * scale
        slopes = (start[-2],) * 2
    bounds = [*[(None, None)] * count, slopes, guesses]
    found = optimize.minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12)
    slope, fitted = float(found.x[-2] / scale), float(found.x[-1] / _GUESS_SCALE)
    return SharedSlope(found.x[:-2] - slope * centre, slope, fitted, float(found.fun))


class Psychometric(NamedTuple):
    """P(the standard is chosen as more) = Φ(log(pse / number) / spread)."""

    pse: float
    spread: float

    def __call__(self, numbers: ArrayLike) -> Floats:
        return special.ndtr(np.log(self.pse / np.asarray(numbers)) / self.spread)


def fit_psychometric(numbers: ArrayLike, chosen: ArrayLike) -> Psychometric | None:
    """None where the curve does not fall through one half within the range of `numbers`."""
    logs = np.log(numbers)
    offset, slope = fit_probit(
        np.column_stack([np.ones(len(logs)), logs - logs.mean()]), chosen
    ).weights
    if slope > -1e-3 or not logs.min() <= logs.mean() - offset / slope <= logs.max():
        return None
    return Psychometric(float(np.exp(logs.mean() - offset / slope)), float(-1 / slope))


def chosen_as_more(standards: Floats, comparisons: Floats) -> Floats:
    """For each column of `comparisons`, the share of all pairs that a standard wins; ties half."""
    ordered = np.sort(standards)
    below = np.searchsorted(ordered, comparisons, "left") + np.searchsorted(
        ordered, comparisons, "right"
    )
    return 1 - below.mean(axis=0) / (2 * len(ordered))


def pse_interval(
    numbers: ArrayLike, standards: Floats, comparisons: Floats, seed: int
) -> tuple[float, float] | None:
    """95% percentile bootstrap over images, since their pairs are not independent."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        rows = rng.integers(len(comparisons), size=comparisons.shape)
        resampled = rng.choice(standards, len(standards)), np.take_along_axis(comparisons, rows, 0)
        curve = fit_psychometric(numbers, chosen_as_more(*resampled))
        found.append(curve.pse if curve else np.nan)
    # A resample without a PSE counts against both ends.
    low, high = (
        float(np.quantile(np.nan_to_num(found, nan=worst), share, method="nearest"))
        for worst, share in ((-np.inf, 0.025), (np.inf, 0.975))
    )
    return (low, high) if np.isfinite([low, high]).all() else None


@dataclass(frozen=True)
class Choices:
    """ "Which has more?" trials. The cues are (trials, 2): the first array, then the second."""

    numbers: NDArray[np.number]
    total_areas: NDArray[np.number]
    hulls: NDArray[np.number]
    chose_first: NDArray[np.bool_]

    def __post_init__(self) -> None:
        if (self.numbers[:, 0] == self.numbers[:, 1]).any():
            raise ValueError("Trials with equal numbers have no right answer. Leave them out.")

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self.chose_first == (self.numbers[:, 0] > self.numbers[:, 1])

    def weber_fraction(self, guessing: bool = False) -> tuple[float, float]:
        """w of P(correct) = Φ((r - 1) / (w √(1 + r²))), and the guess rate. inf at chance."""
        ratio = self.numbers.max(axis=1) / self.numbers.min(axis=1)
        fit = fit_probit(((ratio - 1) / np.hypot(1, ratio))[:, None], self.correct, guessing)
        return float(1 / fit.weights[0]) if fit.weights[0] > 0 else np.inf, fit.guess

    def dewind_weights(self) -> dict[str, float]:
        """DeWind et al. (2015): a side bias, guesses, and weights on log₂ ratios of three cues."""
        n = self.numbers.astype(float)
        cues = np.log2([n, self.total_areas**2 / n, self.hulls**2 / n])
        predictors = np.column_stack([np.ones(len(n)), *(cues[..., 0] - cues[..., 1])])
        fit = fit_probit(predictors, self.chose_first, guessing=True)
        names = "side", "number", "size", "spacing", "guess"
        return dict(zip(names, [*fit.weights.tolist(), fit.guess], strict=True))

    def congruence(self, cue: NDArray[np.number]) -> tuple[float, float] | None:
        """Accuracy where `cue` agrees with number, and where it disagrees.

        Matched by pair of numbers, since easy ratios are more often congruent.
        """
        agrees = (cue[:, 0] > cue[:, 1]) == (self.numbers[:, 0] > self.numbers[:, 1])
        pairs = np.unique(np.sort(self.numbers), axis=0, return_inverse=True)[1].ravel()
        decided = cue[:, 0] != cue[:, 1]
        kinds = agrees & decided, ~agrees & decided
        trials = np.array([np.bincount(pairs, kind) for kind in kinds])
        right = np.array([np.bincount(pairs, kind & self.correct) for kind in kinds])
        both = trials.all(axis=0)
        if not both.any():
            return None
        weights = 1 / (1 / trials[:, both]).sum(axis=0)
        congruent, incongruent = np.average(
            right[:, both] / trials[:, both], axis=1, weights=weights
        )
        return float(congruent), float(incongruent)


def distance_and_size_effects(
    numbers: NDArray[np.number], correct: ArrayLike
) -> tuple[float, float]:
    """Probit slopes of accuracy on the numbers' difference and their mean, fitted together."""
    distance, size = np.ptp(numbers, axis=1), numbers.mean(axis=1)
    predictors = np.column_stack(
        [np.ones(len(size)), distance - distance.mean(), size - size.mean()]
    )
    _, by_distance, by_size = fit_probit(predictors, correct).weights
    return float(by_distance), float(by_size)


class ChanceToCeiling(NamedTuple):
    """P = chance + (1 − chance − lapses) Φ((x − threshold) / spread).

    The spread is below zero where accuracy falls with x.
    """

    threshold: float
    spread: float
    lapses: float
    chance: float

    def __call__(self, x: ArrayLike) -> Floats:
        rise = special.ndtr((np.asarray(x) - self.threshold) / self.spread)
        return self.chance + (1 - self.chance - self.lapses) * rise


def fit_chance_to_ceiling(x: Floats, accuracy: Floats, chance: float) -> ChanceToCeiling:
    """By binomial maximum likelihood, for equally many trials at each x. An x may be infinite."""
    known = np.unique(x[np.isfinite(x)])
    span, step = np.ptp(known), np.diff(known).min()
    x = x.clip(known[0] - 100 * span, known[-1] + 100 * span)
    sign = 1.0 if accuracy[x.argmax()] >= accuracy[x.argmin()] else -1.0

    def cost(threshold: Any, log_spread: Any, lapses: Any) -> Any:
        fitted = ChanceToCeiling(threshold, sign * np.exp(log_spread), lapses, chance)(x)
        fitted = fitted.clip(1e-9, 1 - 1e-9)
        return -(accuracy * np.log(fitted) + (1 - accuracy) * np.log1p(-fitted)).sum(axis=-1)

    # The levels cannot show a rise that is much steeper than their spacing.
    bounds: Any = [
        (known[0] - span, known[-1] + span),
        np.log([step / 4, 4 * span]),
        (0, 1 - chance),
    ]
    grid = np.meshgrid(
        np.linspace(known[0], known[-1], 25), np.linspace(bounds[1][0], bounds[1][1], 9)
    )
    lapses = min(1 - accuracy.max(), 1 - chance)
    best = cost(grid[0].reshape(-1, 1), grid[1].reshape(-1, 1), lapses).argmin()
    start = grid[0].flat[best], grid[1].flat[best], lapses
    found = optimize.minimize(lambda own: cost(*own), start, bounds=bounds, tol=1e-12).x
    return ChanceToCeiling(float(found[0]), sign * float(np.exp(found[1])), float(found[2]), chance)

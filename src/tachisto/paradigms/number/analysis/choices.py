"""Two tasks that people do, played by an observer that has an estimate for each array."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.jackknife import jackknife
from tachisto.analysis.psychometrics import Choices, distance_and_size_effects
from tachisto.analysis.statistics import Estimate
from tachisto.paradigms.number.analysis.findings import Findings

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Cues = dict[str, NDArray[np.number]]

_TRIALS_AN_ARRAY = 20
_LARGEST_RATIO = 2
_JACKKNIFE_PARTS = 10
# The ratios of people's trials in the TinyDifferences data, for which accuracy is also given.
_HUMAN_RATIOS = ((2, 3), (4, 5), (20, 21))


@dataclass(frozen=True)
class _Trials:
    """The same for every observer of a seed. Each trial is a row of positions among the arrays."""

    cues: Cues
    pairs: NDArray[np.intp]
    # The sample, the foil, and another array of the sample's number.
    triples: NDArray[np.intp]
    # Decides a tie.
    coins: Flags

    @classmethod
    def draw(cls, cues: Cues, seed: int) -> "_Trials":
        rng, numbers = np.random.default_rng(seed), cues["number"]
        pairs = rng.integers(len(numbers), size=(_TRIALS_AN_ARRAY * len(numbers), 2))
        ratios = numbers[pairs].max(axis=1) / numbers[pairs].min(axis=1)
        pairs = pairs[(ratios > 1) & (ratios <= _LARGEST_RATIO)]
        order = np.lexsort([rng.random(len(numbers)), numbers])
        match = np.full(len(numbers), -1)
        for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            match[members] = np.roll(members, 1)
        triples = np.column_stack([pairs, match[pairs[:, 0]]])
        return cls(
            cues, pairs, triples[triples[:, 2] != triples[:, 0]], rng.random(len(pairs)) < 0.5
        )

    def _first_is_less(self, values: Floats) -> Flags:
        ties = values[:, 0] == values[:, 1]
        return np.where(ties, self.coins[: len(values)], values[:, 0] < values[:, 1])

    def compared(self, estimates: Floats, arrays: Flags) -> Choices:
        """The trials whose two arrays are both among `arrays`."""
        rows = arrays[self.pairs].all(axis=1)
        numbers, areas, hulls = (
            self.cues[cue][self.pairs[rows]] for cue in ("number", "total_area", "hull_area")
        )
        return Choices(numbers, areas, hulls, self._first_is_less(-estimates[self.pairs])[rows])

    def matched(self, estimates: Floats) -> Flags:
        seen = estimates[self.triples]
        return self._first_is_less(np.abs(seen[:, [2, 1]] - seen[:, :1]))


def play(cues: Cues, estimates: Floats, seed: int) -> Findings:
    """Arrays recur across trials, so a run's intervals leave out arrays, with all their trials."""
    trials, findings = _Trials.draw(cues, seed), Findings()
    matched, match_numbers = trials.matched(estimates), cues["number"][trials.triples[:, :2]]

    def measure(arrays: Flags) -> dict[str, float]:
        own = arrays[trials.triples].all(axis=1)
        choices = trials.compared(estimates, arrays)
        return _of_choices(choices) | _effects("match", match_numbers[own], matched[own])

    for name, found in jackknife(measure, np.arange(len(estimates)) % _JACKKNIFE_PARTS).items():
        findings.add_fit(name, found)
    if (choices := trials.compared(estimates, np.ones(len(estimates), np.bool_))).correct.all():
        findings.notes.append(
            "no comparison is wrong, so no Weber fraction or weight can be fitted"
        )
    played = {"compare": (choices.numbers, choices.correct), "match": (match_numbers, matched)}
    for task, (numbers, correct) in played.items():
        cells, members = np.unique(np.sort(numbers), axis=0, return_inverse=True)
        counts, right = np.bincount(members.ravel()), np.bincount(members.ravel(), correct)
        findings.tables["accuracy"] += [
            {"task": task, "smaller": small, "larger": large, "trials": int(n), "right": int(k)}
            for (small, large), n, k in zip(cells.tolist(), counts, right, strict=True)
        ]
    return findings


def acuity(
    cues: Cues, estimates: Floats, seed: int, intervals: bool = False
) -> dict[str, Estimate]:
    """Accuracy and the Weber fraction alone, on the trials of `play`."""
    trials = _Trials.draw(cues, seed)

    def measure(arrays: Flags) -> dict[str, float]:
        choices = trials.compared(estimates, arrays)
        fitted = {} if choices.correct.all() else {"weber_fraction": choices.weber_fraction()[0]}
        return {"accuracy": float(choices.correct.mean())} | fitted

    return jackknife(measure, np.arange(len(estimates)) % (_JACKKNIFE_PARTS if intervals else 1))


def from_area_and_outline(train: Cues, test: Cues) -> Floats:
    """Log₂ number from two sums over the picture, with no network: the baseline."""

    def logs(cues: Cues) -> Floats:
        sums = np.log2([cues["total_area"], cues["total_circumference"]])
        return np.column_stack([np.ones(sums.shape[1]), *sums])

    return logs(test) @ np.linalg.lstsq(logs(train), np.log2(train["number"]))[0]


def _of_choices(choices: Choices) -> dict[str, float]:
    found = _effects("compare", choices.numbers, choices.correct)
    if choices.correct.all():
        return found
    found["compare/weber_fraction"] = choices.weber_fraction()[0]
    guessing = choices.weber_fraction(guessing=True)
    found["compare/weber_fraction_with_guesses"], found["compare/guess_rate"] = guessing
    found |= {f"dewind/{name}": weight for name, weight in choices.dewind_weights().items()}
    for name, cue in {"area": choices.total_areas, "hull": choices.hulls}.items():
        if accuracies := choices.congruence(cue):
            found[f"compare/{name}_congruent"], found[f"compare/{name}_incongruent"] = accuracies
            found[f"compare/{name}_congruence_effect"] = accuracies[0] - accuracies[1]
    small, large = np.sort(choices.numbers).T
    for low, high in _HUMAN_RATIOS:
        if (trials := small * high == large * low).any():
            found[f"compare/accuracy_{low}_to_{high}"] = float(choices.correct[trials].mean())
    return found


def _effects(task: str, numbers: NDArray[np.number], correct: Flags) -> dict[str, float]:
    found = {f"{task}/accuracy": float(correct.mean())} if len(correct) else {}
    if not correct.all():
        effects = distance_and_size_effects(numbers, correct)
        found[f"{task}/distance_effect"], found[f"{task}/size_effect"] = effects
    return found

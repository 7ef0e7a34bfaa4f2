"""Two tasks that people do, played by an observer that has an estimate for each array."""

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.findings import Findings
from tachisto.analysis.psychometrics import Choices, distance_and_size_effects

Floats = NDArray[np.floating]
Cues = dict[str, NDArray[np.number]]

_TRIALS_AN_ARRAY = 20
_LARGEST_RATIO = 2
# The ratios of people's trials in the TinyDifferences data, for which accuracy is also given.
_HUMAN_RATIOS = ((2, 3), (4, 5), (20, 21))


def play(cues: Cues, estimates: Floats, seed: int) -> Findings:
    """Arrays recur across trials, so intervals come from seeds and not from within a run."""
    rng, findings, numbers = np.random.default_rng(seed), Findings(), cues["number"]
    pairs = rng.integers(len(numbers), size=(_TRIALS_AN_ARRAY * len(numbers), 2))
    ratios = numbers[pairs].max(axis=1) / numbers[pairs].min(axis=1)
    pairs = pairs[(ratios > 1) & (ratios <= _LARGEST_RATIO)]

    def first_is_less(values: Floats) -> NDArray[np.bool_]:
        coin = rng.random(len(values)) < 0.5
        return np.where(values[:, 0] == values[:, 1], coin, values[:, 0] < values[:, 1])

    shown = (cues[cue][pairs] for cue in ("number", "total_area", "hull_area"))
    choices = Choices(*shown, chose_first=first_is_less(-estimates[pairs]))  # type: ignore[misc]
    _summarise_choices(findings, choices)

    # A pair gives the sample and the foil; another array of the sample's number is the match.
    order = np.lexsort([rng.random(len(numbers)), numbers])
    match = np.full(len(numbers), -1)
    for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        match[members] = np.roll(members, 1)
    pairs = pairs[match[pairs[:, 0]] != pairs[:, 0]]
    options = np.column_stack([match[pairs[:, 0]], pairs[:, 1]])
    matched = first_is_less(np.abs(estimates[options] - estimates[pairs[:, :1]]))
    _add_effects(findings, "match", numbers[pairs], matched)
    return findings


def _summarise_choices(findings: Findings, choices: Choices) -> None:
    _add_effects(findings, "compare", choices.numbers, choices.correct)
    if choices.correct.all():
        findings.notes.append(
            "no comparison is wrong, so no Weber fraction or weight can be fitted"
        )
        return
    findings.add("compare/weber_fraction", choices.weber_fraction()[0])
    fraction, guess = choices.weber_fraction(guessing=True)
    findings.add("compare/weber_fraction_with_guesses", fraction)
    findings.add("compare/guess_rate", guess)
    for name, weight in choices.dewind_weights().items():
        findings.add(f"dewind/{name}", weight)
    for name, cue in {"area": choices.total_areas, "hull": choices.hulls}.items():
        if accuracies := choices.congruence(cue):
            findings.add(f"compare/{name}_congruent", accuracies[0])
            findings.add(f"compare/{name}_incongruent", accuracies[1])
            findings.add(f"compare/{name}_congruence_effect", accuracies[0] - accuracies[1])
    small, large = np.sort(choices.numbers).T
    for low, high in _HUMAN_RATIOS:
        if (trials := small * high == large * low).any():
            findings.add(f"compare/accuracy_{low}_to_{high}", choices.correct[trials].mean())


def _add_effects(
    findings: Findings, task: str, numbers: NDArray[np.number], correct: NDArray[np.bool_]
) -> None:
    findings.add(f"{task}/accuracy", correct.mean())
    if not correct.all():
        by_distance, by_size = distance_and_size_effects(numbers, correct)
        findings.add(f"{task}/distance_effect", by_distance)
        findings.add(f"{task}/size_effect", by_size)
    cells, members = np.unique(np.sort(numbers), axis=0, return_inverse=True)
    trials, right = np.bincount(members.ravel()), np.bincount(members.ravel(), correct)
    findings.tables["accuracy"] += [
        {"task": task, "smaller": small, "larger": large, "trials": int(n), "right": int(k)}
        for (small, large), n, k in zip(cells.tolist(), trials, right, strict=True)
    ]

"""Visual search as signal detection: an observer's answer is its most confident detection."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tachisto.analysis.statistics import t_interval
from tachisto.paradigms.detection.analysis.boxes import (
    Detections,
    Flags,
    Floats,
    Indices,
    TrueBoxes,
    best_for_each,
    paired_iou,
)


@dataclass(frozen=True)
class Answers:
    """A value for each display. A category of -1 is none."""

    category: Indices
    evidence: Floats
    named: Indices
    iou: Floats

    @property
    def present(self) -> Flags:
        return self.category >= 0


def answers(targets: TrueBoxes, found: Detections, displays: int) -> Answers:
    top = found[best_for_each(found.image, found.score)]
    category, named = np.full((2, displays), -1)
    evidence, (true, chosen) = np.zeros(displays), np.zeros((2, displays, 4))
    category[targets.image], true[targets.image] = targets.label, targets.xywh
    named[top.image], evidence[top.image], chosen[top.image] = top.label, top.score, top.xywh
    return Answers(category, evidence, named, paired_iou(chosen, true))


def best_threshold(evidence: Floats, present: Flags) -> float:
    """The criterion with the fewest errors, midway between two values; of equals, the middle one.

    So it moves with the share of displays that hold a target, as a rational observer's would.
    """
    values = np.unique(np.concatenate([evidence, [0, 1]]))
    candidates = np.append((values[:-1] + values[1:]) / 2, np.nextafter(values[-1], np.inf))
    misses = np.searchsorted(np.sort(evidence[present]), candidates)
    rejections = np.searchsorted(np.sort(evidence[~present]), candidates)
    best = candidates[misses - rejections == (misses - rejections).min()]
    return float(best[len(best) // 2])


def signal_detection(present: Flags, said_yes: Flags, named_right: Flags) -> dict[str, float]:
    """Rates that have no trials are left out. Category accuracy is over the hits.

    d′ and the criterion add half a trial to each cell (Hautus 1995), so perfection stays finite.
    """
    metrics = {"accuracy": float((present == said_yes).mean())}
    z = []
    for name, trials in (("hit_rate", said_yes[present]), ("false_alarm_rate", said_yes[~present])):
        if len(trials):
            metrics[name] = float(trials.mean())
            z.append(float(special.ndtri((trials.sum() + 0.5) / (len(trials) + 1))))
    if len(z) == 2:
        metrics |= {"d_prime": z[0] - z[1], "criterion": -(z[0] + z[1]) / 2}
    if (hits := present & said_yes).any():
        metrics["category_accuracy"] = float(named_right[hits].mean())
    return metrics


def sensitivity_intervals(present: Flags, said_yes: Flags) -> dict[str, tuple[float, float]]:
    """Of d′ and the criterion, for independent trials (Gourevitch and Galanter 1967)."""
    found, variance = signal_detection(present, said_yes, said_yes), 0.0
    if "d_prime" not in found:
        return {}
    for trials in (said_yes[present], said_yes[~present]):
        rate = (trials.sum() + 0.5) / (len(trials) + 1)
        variance += (
            rate * (1 - rate) / (len(trials) + 1) * 2 * np.pi * np.exp(special.ndtri(rate) ** 2)
        )
    errors = {"d_prime": variance**0.5, "criterion": variance**0.5 / 2}
    return {name: t_interval(found[name], float(own), np.inf) for name, own in errors.items()}

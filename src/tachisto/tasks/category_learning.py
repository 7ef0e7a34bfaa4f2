"""Observers learn dot-pattern categories trial by trial, as people do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from scipy import special
from torch.nn import functional
from tqdm import tqdm

from tachisto.analysis.people import choice_rule
from tachisto.analysis.people.comparison import OBSERVER, PEOPLE, Comparison, over_people
from tachisto.analysis.people.sessions import (
    NO_TRIAL,
    Floats,
    Sessions,
    error_consistency,
    learning_curve,
    mean_where,
    measures_of_test,
)
from tachisto.data.sessions import SessionSource
from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.models.learners import CategoryLearner, CoordinateModel, OwnNetworks, ReadOut
from tachisto.records.files import rows_of
from tachisto.records.outcome import Gallery, Outcome
from tachisto.settings import NAMED_LEVELS, PATTERN_TYPES, TRAINING, checked
from tachisto.stimuli.draws import permutation
from tachisto.stimuli.prototypes import draw_dots
from tachisto.tasks.base import Task
from tachisto.tasks.beside_people import beside_people


class _CategoryLearning(Task):
    """A frozen network gets a read-out, and any other is trained. `rates` are tried for either."""

    @checked
    def __init__(self, model: Any, rates: Sequence[float] | None = None) -> None:
        super().__init__(model)
        usable = isinstance(model, Encoder) and not model.fits_in_closed_form
        if not (usable or isinstance(model, CategoryLearner)):
            raise InputError("This task needs model=prototype, model=exemplar, or a network.")
        self.rates = rates

    def prepare(self, data: SessionSource) -> None:
        if not isinstance(data, SessionSource):
            raise InputError("This task needs data=prototype_design or data=recorded_sessions.")
        data.setup("test")
        if not all(
            where.any() for where in (data.sessions.kinds == TRAINING, data.sessions.kinds >= 0)
        ):
            raise InputError("The sessions need training trials and test trials. Check the phases.")
        self.observer: CategoryLearner = self.model
        if isinstance(self.model, Encoder):
            tuned = any(parameter.requires_grad for parameter in self.model.parameters())
            self.observer = (
                OwnNetworks(self.model, data.sessions.categories) if tuned else ReadOut(self.model)
            )
        own_rates = self.rates if self.observer.setting_name == "rate" else None
        self.settings = list(own_rates or self.observer.settings)

    def evidence(self, trainer: Trainer, sessions: Sessions) -> Floats:
        """(settings, people, trials, categories)."""
        if trainer.precision != "32-true":
            raise InputError("These observers run in float32. Set trainer.precision=32-true.")
        device = trainer.strategy.root_device
        observer, settings = (
            self.observer.to(device),
            torch.tensor(self.settings).float().to(device),
        )
        taught = functional.one_hot(
            torch.from_numpy(sessions.feedback) + 1, sessions.categories + 1
        )
        at_once = max(observer.people_at_once(taught.shape[1], len(settings)), 1)
        groups = [
            t.split(at_once) for t in (torch.from_numpy(sessions.points), taught[..., 1:].float())
        ]
        parts = [
            observer(points.to(device), own.to(device), settings).cpu()
            for points, own in tqdm(
                list(zip(*groups, strict=True)), "  People", leave=False, disable=None, delay=1
            )
        ]
        evidence = torch.cat(parts, dim=1).double().numpy()
        if not np.isfinite(evidence).all():
            raise ArithmeticError("the observer's outputs are no longer finite. Lower task.rates.")
        return evidence


class PrototypeLearning(_CategoryLearning):
    """One simulated participant.

    A coordinate model chooses in proportion to similarity. A network gives its best guess, at the
    rate with which it best predicted its own training trials.
    """

    def conduct(self, trainer: Trainer, data: SessionSource) -> Outcome:
        sessions, classic = data.sessions, isinstance(self.observer, CoordinateModel)
        if classic:
            self.settings = [self.model.sensitivity]
        evidence, training = self.evidence(trainer, sessions), sessions.kinds == TRAINING
        fits = [
            choice_rule.chance_of(special.log_softmax(own, axis=2), sessions.labels)[training].sum()
            for own in evidence
        ]
        chosen = evidence[best := int(np.argmax(fits))]
        chances = special.softmax(chosen, axis=2) if classic else choice_rule.best_guess(chosen)
        right = choice_rule.chance_of(chances, sessions.labels)
        metrics = {
            f"test/{n}": float(v[0]) for n, v in measures_of_test(right, sessions.kinds).items()
        }
        curve = learning_curve(right, training, training)
        items = {
            "pattern_type": [[*PATTERN_TYPES, "training"][kind] for kind in sessions.kinds[0]],
            "category": (sessions.labels[0] + 1).tolist(),
            "right": right[0].round(6).tolist(),
        }
        return Outcome(
            "prototype",
            metrics | {f"train/{self.observer.setting_name}": self.settings[best]},
            ["test/accuracy_new"],
            {
                "items": rows_of(items),
                "learning": [
                    {"trial": end, "accuracy": float(own[0])} for end, own in curve.items()
                ],
            },
            {"samples": _samples(sessions)},
            {"training": sessions.conditions[0], "private": False},
        )


class Replay(_CategoryLearning):
    """Each person's own trials, with a choice rule that was fitted on people in other `folds`."""

    @checked
    def __init__(self, model: Any, rates: Sequence[float] | None = None, folds: int = 5) -> None:
        super().__init__(model, rates)
        self.folds = folds

    def prepare(self, data: SessionSource) -> None:
        super().prepare(data)
        answered = ((data.sessions.responses >= 0) & (data.sessions.kinds >= 0)).sum(axis=1) > 0
        if answered.sum() < 2:
            raise InputError(
                "Parameters are fitted on other people than those scored, so this needs the test "
                "responses of two people or more."
            )
        # Dealt in turn, so that each fold has its share of every condition.
        order = permutation(data.seed, "folds", len(answered))
        order = order[np.lexsort((np.array(data.sessions.conditions)[order], answered[order]))]
        self._fold = np.argsort(order) % self.folds

    def conduct(self, trainer: Trainer, data: SessionSource) -> Outcome:
        sessions = data.sessions
        evidence = self.evidence(trainer, sessions)
        rules = choice_rule.held_out_rules(evidence, sessions, self._fold)
        chances, guesses = np.zeros((2, *evidence.shape[1:]))
        for fold, rule in rules.items():
            own = self._fold == fold
            chances[own] = rule(evidence[:, own])
            guesses[own] = choice_rule.best_guess(evidence[rule.setting, own])
        people = (sessions.responses == sessions.labels).astype(np.float64)
        fitted, noiseless = (choice_rule.chance_of(c, sessions.labels) for c in (chances, guesses))
        kinds = np.where(sessions.responses >= 0, sessions.kinds, NO_TRIAL)
        foreseen = np.log(choice_rule.chance_of(chances, sessions.responses))
        measures = {
            PEOPLE: measures_of_test(people, kinds),
            OBSERVER: {
                "error_consistency": error_consistency(people, fitted, kinds >= 0),
                "error_consistency_best_guess": error_consistency(people, noiseless, kinds >= 0),
                "log_likelihood": mean_where(foreseen, kinds >= 0),
                "accuracy_best_guess": mean_where(noiseless, kinds >= 0),
            }
            | measures_of_test(fitted, kinds),
        }
        outcome = beside_people(
            _compare(sessions, measures, {PEOPLE: people, OBSERVER: fitted}),
            ["error_consistency", "log_likelihood", "accuracy"],
            "people",
            "An observer chooses by its evidence, with a decisiveness and a lapse rate that were "
            "fitted on other people; its best guess has neither. Log likelihood is of the person's "
            f"own test responses, a trial; guessing gives {-np.log(sessions.categories):.4f}.",
            data,
        )
        outcome.headline.remove(f"{PEOPLE}/accuracy")
        outcome.galleries["samples"] = _samples(sessions)
        outcome.tables["parameters"] = [
            {"fold": fold + 1, self.observer.setting_name: self.settings[rule.setting]}
            | {"decisiveness": rule.decisiveness, "lapse": rule.lapse}
            for fold, rule in rules.items()
        ]
        outcome.tables["people"] = rows_of(
            {"person": range(1, len(people) + 1), "condition": sessions.conditions}
            | {"fold": (self._fold + 1).tolist()}
            | {
                f"{who}/{name}": [value if value == value else None for value in values.tolist()]
                for who, own in measures.items()
                for name, values in own.items()
            }
        )
        return outcome


def _compare(
    sessions: Sessions, measures: dict[str, dict[str, Floats]], right: dict[str, Floats]
) -> Comparison:
    usual = [name for name in (*NAMED_LEVELS, "mixed") if name in sessions.conditions]
    conditions, comparison = np.array(sessions.conditions), Comparison()
    for who, own in measures.items():
        for name, values in own.items():
            comparison.measure(who, name, over_people(values))
        curve = learning_curve(right[who], sessions.kinds == TRAINING, sessions.responses >= 0)
        for condition in dict.fromkeys([*usual, *sessions.conditions]):
            group, panel = conditions == condition, f"training: {condition}"
            for name, values in own.items():
                comparison.measure(who, f"{condition}/{name}", over_people(values[group]))
            for kind in PATTERN_TYPES:
                comparison.point(
                    who, "types", panel, kind, over_people(own[f"accuracy_{kind}"][group])
                )
            for end, values in curve.items():
                comparison.point(who, "learning", panel, end, over_people(values[group]))
    return comparison


def _samples(sessions: Sessions) -> Gallery:
    own = sessions.labels[0] == 0
    rows = {
        name: found[0]
        for kind, name in enumerate(PATTERN_TYPES)
        if len(found := np.flatnonzero(own & (sessions.kinds[0] == kind)))
    } or {"training": 0}
    images = draw_dots(sessions.points[0, list(rows.values())], 3)[..., None]
    framed = np.pad(images[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=190)
    return Gallery.of("One category's test patterns", framed, list(rows), len(rows))

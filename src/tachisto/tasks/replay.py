"""An observer takes each person's own trials, and is scored beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from lightning import Trainer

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
from tachisto.records.files import rows_of
from tachisto.records.outcome import Outcome
from tachisto.settings import NAMED_LEVELS, PATTERN_TYPES, TRAINING, checked
from tachisto.stimuli.draws import permutation
from tachisto.tasks.beside_people import beside_people
from tachisto.tasks.category_learning import CategoryLearning, samples


class Replay(CategoryLearning):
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
        outcome.galleries["samples"] = samples(sessions)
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

"""An observer takes each person's own trials, and is scored beside them."""

from typing import Any

import numpy as np

from tachisto.analysis.metric_kinds import is_share
from tachisto.data.splits import Folds
from tachisto.errors import InputError
from tachisto.lab.outcome import ITEM_MEANS, SECTIONS, beside_people
from tachisto.lab.side_by_side import BASELINE, OBSERVER, PEOPLE, SideBySide, over_people
from tachisto.paradigms.categories import choice_rule
from tachisto.paradigms.categories.data import SessionSource
from tachisto.paradigms.categories.sessions import (
    NO_TRIAL,
    Floats,
    Sessions,
    error_consistency,
    learning_curve,
    mean_where,
    measures_of_test,
    without_pictures,
)
from tachisto.paradigms.categories.task import CategoryLearning, Rates, samples
from tachisto.records.outcome import Outcome
from tachisto.settings import checked
from tachisto.stimuli.draws import permutation
from tachisto.stimuli.prototypes import NAMED_LEVELS, PATTERN_TYPES, TRAINING

_HEADLINE = [
    *("error_consistency", "error_consistency_ceiling"),
    *("log_likelihood", "log_likelihood_over_baseline", "accuracy"),
]


class Replay(CategoryLearning):
    """Each person's own trials, with a choice rule that was fitted on people in other `folds`."""

    method_version = 2
    sections, item_means = SECTIONS, ITEM_MEANS

    @checked
    def __init__(self, model: Any, rates: Rates | None = None, folds: Folds = 5) -> None:
        super().__init__(model, rates)
        self.save_hyperparameters({"folds": int(folds)})

    def adapt_to(self, data: SessionSource) -> None:
        super().adapt_to(data)
        answered = ((data.sessions.responses >= 0) & (data.sessions.kinds >= 0)).sum(axis=1) > 0
        if answered.sum() < 2:
            raise InputError(
                "Parameters are fitted on other people than those scored, so this needs the test "
                "responses of two people or more."
            )
        # Dealt in turn, so that each fold has its share of every condition.
        order = permutation(data.seed, "folds", len(answered))
        order = order[np.lexsort((np.array(data.sessions.conditions)[order], answered[order]))]
        self._fold = np.argsort(order) % self.hparams["folds"]

    def summarise(self) -> Outcome:
        data, evidence = self.data, self.evidence
        sessions = data.sessions
        rules = choice_rule.held_out_rules(evidence, sessions, self._fold)
        chances, guesses = np.zeros((2, *evidence.shape[1:]))
        for fold, rule in rules.items():
            own = self._fold == fold
            chances[own] = rule(evidence[:, own])
            guesses[own] = choice_rule.best_guess(evidence[rule.setting, own])
        people = (sessions.responses == sessions.labels).astype(np.float64)
        fitted, noiseless = (choice_rule.chance_of(c, sessions.labels) for c in (chances, guesses))
        kinds = np.where(sessions.responses >= 0, sessions.kinds, NO_TRIAL)
        scored, blind = kinds >= 0, without_pictures(sessions)
        foreseen, foreseen_blind = (
            mean_where(np.log(choice_rule.chance_of(own, sessions.responses)), scored)
            for own in (chances, blind)
        )
        blind_right = choice_rule.chance_of(blind, sessions.labels)
        measures = {
            PEOPLE: measures_of_test(people, kinds),
            OBSERVER: {
                "error_consistency": error_consistency(people, fitted, scored),
                "error_consistency_ceiling": error_consistency(fitted, fitted, scored),
                "error_consistency_best_guess": error_consistency(people, noiseless, scored),
                "log_likelihood": foreseen,
                "log_likelihood_over_baseline": foreseen - foreseen_blind,
                "accuracy_best_guess": mean_where(noiseless, scored),
            }
            | measures_of_test(fitted, kinds),
            BASELINE: {
                "error_consistency": error_consistency(people, blind_right, scored),
                "log_likelihood": foreseen_blind,
            },
        }
        numbers = [row["person"] for row in data.people if not row["excluded"]]
        by_person = {
            number: {"condition": sessions.conditions[place], "fold": int(self._fold[place]) + 1}
            | {
                f"{who}/{name}": float(values[place])
                for who, own in measures.items()
                for name, values in own.items()
                if np.isfinite(values[place])
            }
            for place, number in enumerate(numbers)
        }
        outcome = beside_people(
            _compare(sessions, measures, {PEOPLE: people, OBSERVER: fitted}),
            _HEADLINE,
            "people",
            "An observer chooses by its evidence, with a decisiveness and a lapse rate that were "
            "fitted on other people; its best guess has neither. The ceiling of error consistency "
            "is what the observer would score against responses drawn from itself. Log likelihood "
            "is of the person's own test responses, a trial; guessing gives "
            f"{-np.log(sessions.categories):.4f}. The baseline sees no picture: it knows only "
            "other people's accuracy in that condition on that type of pattern.",
            data,
            by_person,
        )
        outcome.headline.remove(f"{PEOPLE}/accuracy")
        outcome.galleries["samples"] = samples(sessions)
        outcome.tables["parameters"] = [
            {"fold": fold + 1, self.observer.setting_name: self.settings[rule.setting]}
            | {"decisiveness": rule.decisiveness, "lapse": rule.lapse}
            for fold, rule in rules.items()
        ]
        return outcome


def _compare(
    sessions: Sessions, measures: dict[str, dict[str, Floats]], right: dict[str, Floats]
) -> SideBySide:
    usual = [name for name in (*NAMED_LEVELS, "mixed") if name in sessions.conditions]
    conditions, comparison = np.array(sessions.conditions), SideBySide()
    groups = {name: conditions == name for name in dict.fromkeys([*usual, *sessions.conditions])}
    for who, own in measures.items():
        for prefix, group in {"": slice(None), **{f"{n}/": g for n, g in groups.items()}}.items():
            for name, values in own.items():
                comparison.measure(who, prefix + name, over_people(values[group], is_share(name)))
    for who, values in right.items():
        curve = learning_curve(values, sessions.kinds == TRAINING, sessions.responses >= 0)
        types = {kind: measures[who][f"accuracy_{kind}"] for kind in PATTERN_TYPES}
        for condition, group in groups.items():
            for plot, points in (("types", types), ("learning", curve)):
                for x, shares in points.items():
                    found = over_people(shares[group], share=True)
                    comparison.point(who, plot, f"training: {condition}", x, found)
    return comparison

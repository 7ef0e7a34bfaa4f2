"""A network takes the number trials that people took in a lab."""

import numpy as np
from lightning import Trainer

from tachisto.analysis.people.comparison import OBSERVER, PEOPLE, Comparison
from tachisto.analysis.people.number_trials import Answers, add_fits
from tachisto.data.lab.sources import LabNumber
from tachisto.errors import InputError
from tachisto.records.outcome import Outcome
from tachisto.stimuli.draws import uniform
from tachisto.tasks.beside_people import GROUPS_NOTE, beside_people, independent_groups
from tachisto.tasks.lab import Exported, answer_rows
from tachisto.tasks.number_comparison import NumberComparison


class NumberBesidePeople(NumberComparison):
    """The read-out of the model's last layer chooses the side with the larger estimate."""

    def prepare(self, data: LabNumber) -> None:  # type: ignore[override]
        if not isinstance(data, LabNumber):
            raise InputError("This task needs data=lab_number.")
        data.setup()

    def conduct(self, trainer: Trainer, data: LabNumber) -> Outcome:  # type: ignore[override]
        files, places = np.unique(data.files, return_inverse=True)
        shown, places = Exported(data.export, files), places.reshape(-1, 2)
        pictures = shown.images(range(len(shown)))[..., 0]
        (seen,) = self.estimate(trainer, data, pictures)[list(self.units)[-1]].values()
        left, right = seen[places].T
        coin = uniform(data.seed, "ties", places[:, 0], 1)[:, 0] < 0.5
        chose_left = {
            PEOPLE: data.responses.answer == 0,
            OBSERVER: np.where(left == right, coin, left > right),
        }
        comparison, own = Comparison(), {}
        for who, groups in independent_groups(data.responses, files[places.min(axis=1)]).items():
            people = data.responses.person * (who == PEOPLE)
            own[who] = add_fits(
                comparison, data.trials, Answers(who, chose_left[who], people, groups)
            )
        standards = sorted(set([] if data.trials.standards is None else data.trials.standards))
        headline = [f"pse_{name}" for name in standards] or ["accuracy", "weber_fraction"]
        method = (
            f"{GROUPS_NOTE} People have a bias each, and share a Weber fraction and a rate of "
            "guesses. A PSE is the plain number that looks as many as the standard. A fit is not "
            "pinned down where it lies outside the numbers shown, or where too few choices are "
            "inconsistent."
        )
        by_person = {person + 1: values for person, values in own[PEOPLE].items()}
        outcome = beside_people(comparison, headline, "people or stimuli", method, data, by_person)
        outcome.tables["items"] = answer_rows(data, 1 - chose_left[OBSERVER])
        outcome.galleries["samples"] = shown.samples(150, 6)
        return outcome

"""A network takes the very trials that people took in a lab."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis.detection.boxes import TrueBoxes
from tachisto.analysis.detection.search import answers, signal_detection
from tachisto.analysis.people.comparison import OBSERVER, PEOPLE, Comparison, jackknife
from tachisto.analysis.people.number_trials import Answers, add_fits
from tachisto.analysis.statistics import Estimate
from tachisto.data.boxes.boxed import BoxedSet
from tachisto.data.lab.export import Export
from tachisto.data.lab.sources import LabNumber, LabSearch
from tachisto.errors import InputError
from tachisto.records.files import rows_of
from tachisto.records.outcome import Gallery, Outcome
from tachisto.stimuli.draws import uniform
from tachisto.tasks.beside_people import GROUPS_NOTE, beside_people, independent_groups
from tachisto.tasks.number_comparison import NumberComparison
from tachisto.tasks.search import Search


class _Exported(BoxedSet):
    def __init__(self, export: Export, files: NDArray[np.str_]) -> None:
        self.export, self.names = export, files.tolist()
        self.truth = TrueBoxes.plain(*np.zeros((2, 0), np.intp), np.zeros((0, 4)))  # type: ignore[call-arg]

    def images(self, rows: Sequence[int]) -> NDArray[np.uint8]:
        return np.stack([self.export.image(self.names[row]) for row in rows])

    def samples(self, side: int, columns: int) -> Gallery:
        rows = np.linspace(0, len(self) - 1, columns).astype(int).tolist()
        names = [self.names[row] for row in rows]
        return Gallery.of("Sample stimuli", self.images(rows), names, columns, side)


def _items(data: LabNumber | LabSearch, observer: NDArray[np.integer]) -> list[dict[str, object]]:
    responses = data.responses
    keys = [trial["response_keys"].split() for trial in responses.trials]
    return rows_of(
        {
            "person": (responses.person + 1).tolist(),
            "trial_id": responses.column("trial_id").tolist(),
            "person_key": map(list.__getitem__, keys, responses.answer.tolist()),
            "observer_key": map(list.__getitem__, keys, observer.tolist()),
        }
    )


class NumberBesidePeople(NumberComparison):
    """The read-out of the model's last layer chooses the side with the larger estimate."""

    def prepare(self, data: LabNumber) -> None:  # type: ignore[override]
        if not isinstance(data, LabNumber):
            raise InputError("This task needs data=lab_number.")
        data.setup()

    def conduct(self, trainer: Trainer, data: LabNumber) -> Outcome:  # type: ignore[override]
        files, places = np.unique(data.files, return_inverse=True)
        shown, places = _Exported(data.export, files), places.reshape(-1, 2)
        pictures = shown.images(range(len(shown)))[..., 0]
        left, right = self.estimate(trainer, data, pictures)[list(self.units)[-1]][places].T
        coin = uniform(data.seed, "ties", places[:, 0], 1)[:, 0] < 0.5
        chose_left = {
            PEOPLE: data.responses.answer == 0,
            OBSERVER: np.where(left == right, coin, left > right),
        }
        comparison = Comparison()
        for who, groups in independent_groups(data.responses, files[places.min(axis=1)]).items():
            people = data.responses.person * (who == PEOPLE)
            add_fits(comparison, data.trials, Answers(who, chose_left[who], people, groups))
        standards = sorted(set([] if data.trials.standards is None else data.trials.standards))
        headline = [f"pse_{name}" for name in standards] or ["accuracy", "weber_fraction"]
        method = (
            f"{GROUPS_NOTE} People have a bias each, and share a Weber fraction. "
            "A PSE is the plain number that looks as many as the standard; it is "
            "undefined outside the numbers shown. A Weber fraction needs some inconsistent choices."
        )
        outcome = beside_people(comparison, headline, "people or stimuli", method, data)
        outcome.tables["items"] = _items(data, 1 - chose_left[OBSERVER])
        outcome.galleries["samples"] = shown.samples(150, 6)
        return outcome


def _signal_detection(trials: NDArray[np.bool_], rows: NDArray[np.bool_]) -> dict[str, float]:
    return signal_detection(*trials[:, rows])


def _fit_detection(trials: NDArray[np.bool_], groups: NDArray[np.intp]) -> dict[str, Estimate]:
    fitted = jackknife(partial(_signal_detection, trials), groups)
    if any(fitted[r].mean in (0, 1) for r in ("hit_rate", "false_alarm_rate") if r in fitted):
        # These then follow from the number of trials, which is all that the jackknife would see.
        for name in fitted.keys() & {"d_prime", "criterion"}:
            fitted[name] = replace(fitted[name], low=None, high=None)
    return fitted


class SearchBesidePeople(Search):
    """The observer has its own, longer training, and a threshold for each number of shapes."""

    def prepare(self, data: LabSearch) -> None:  # type: ignore[override]
        if not isinstance(data, LabSearch):
            raise InputError("This task needs data=lab_search.")
        super().prepare(data)

    def conduct(self, trainer: Trainer, data: LabSearch) -> Outcome:  # type: ignore[override]
        self.learn(trainer, data)
        responses, absent = data.responses, len(data.classes)
        files, places = np.unique(responses.column("image_file"), return_inverse=True)
        shown = _Exported(data.export, files)
        given = answers(shown.truth, self.detect(trainer, data, shown), len(shown))
        sizes, target = responses.column("total_shapes"), responses.column("category") - 1
        said = {PEOPLE: responses.answer, OBSERVER: np.full(len(sizes), absent)}
        for size in np.unique(sizes).tolist():
            threshold = self.threshold(trainer, data, replace(data.viewing, total_shapes=size))
            seen = (sizes == size) & (given.evidence[places] >= threshold)
            said[OBSERVER][seen] = given.named[places][seen]

        comparison = Comparison()
        first_showing = np.isin(np.arange(len(places)), np.unique(places, return_index=True)[1])
        for who, groups in independent_groups(responses, files[places]).items():
            trials = np.array([target >= 0, said[who] != absent, said[who] == target])
            # The observer answers a display once, however many people saw it.
            counted = first_showing | (who == PEOPLE)
            for size in [None, *np.unique(sizes).tolist()]:
                own = counted if size is None else counted & (sizes == size)
                for name, found in _fit_detection(trials[:, own], groups[own]).items():
                    comparison.measure(
                        who, name if size is None else f"{size}_shapes/{name}", found
                    )
                    if size is not None:
                        comparison.point(who, "shapes", name.replace("_", " "), size, found)
        headline = ["d_prime", "category_accuracy"]
        method = (
            f"{GROUPS_NOTE} Where a rate is 0 or 1, d′ and the criterion depend on the number of "
            "trials, and have no interval."
        )
        outcome = beside_people(comparison, headline, "people or stimuli", method, data)
        outcome.tables |= {"items": _items(data, said[OBSERVER]), "curves": self.learner.curves}
        outcome.galleries["samples"] = shown.samples(260, 4)
        return outcome

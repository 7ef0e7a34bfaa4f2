"""An observer takes the search displays that people took in a lab."""

from dataclasses import replace
from functools import partial

import numpy as np
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis.detection.search import answers, signal_detection
from tachisto.analysis.jackknife import jackknife
from tachisto.analysis.people.comparison import OBSERVER, PEOPLE, Comparison
from tachisto.analysis.statistics import Estimate
from tachisto.data.lab.sources import LabSearch
from tachisto.errors import InputError
from tachisto.records.outcome import Outcome
from tachisto.tasks.beside_people import GROUPS_NOTE, beside_people, independent_groups
from tachisto.tasks.lab import Exported, answer_rows
from tachisto.tasks.search import Search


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
        files, firsts, places = np.unique(
            responses.column("image_file"), return_index=True, return_inverse=True
        )
        shown = Exported(data.export, files)
        given = answers(shown.truth, self.detect(trainer, data, shown), len(shown))
        sizes, target = responses.column("total_shapes"), responses.column("category") - 1
        said = {PEOPLE: responses.answer, OBSERVER: np.full(len(sizes), absent)}
        for size in np.unique(sizes).tolist():
            threshold = self.threshold(trainer, data, replace(data.viewing, total_shapes=size))
            seen = (sizes == size) & (given.evidence[places] >= threshold)
            said[OBSERVER][seen] = given.named[places][seen]

        comparison = Comparison()
        first_showing = np.isin(np.arange(len(places)), firsts)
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
        given_by_people = np.array([target >= 0, said[PEOPLE] != absent, said[PEOPLE] == target])
        by_person = {
            person + 1: _signal_detection(given_by_people, responses.person == person)
            for person in np.unique(responses.person).tolist()
        }
        for own_rates in by_person.values():
            del own_rates["accuracy"]  # The table has that of the keys, categories included.
        outcome = beside_people(comparison, headline, "people or stimuli", method, data, by_person)
        outcome.tables |= {
            "items": answer_rows(data, said[OBSERVER]),
            "curves": self.learner.curves,
        }
        outcome.galleries["samples"] = shown.samples(260, 4)
        return outcome

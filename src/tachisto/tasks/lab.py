"""What the lab's tasks share: an export's images, and the table of both sides' answers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.detection.boxes import TrueBoxes
from tachisto.data.boxes.boxed import BoxedSet
from tachisto.data.lab.export import Export
from tachisto.data.lab.sources import LabNumber, LabSearch
from tachisto.records.files import rows_of
from tachisto.records.outcome import Gallery


class Exported(BoxedSet):
    def __init__(self, export: Export, files: NDArray[np.str_]) -> None:
        self.export, self.names = export, files.tolist()
        self.truth = TrueBoxes.plain(*np.zeros((2, 0), np.intp), np.zeros((0, 4)))  # type: ignore[call-arg]

    def images(self, rows: Sequence[int]) -> NDArray[np.uint8]:
        return np.stack([self.export.image(self.names[row]) for row in rows])

    def samples(self, side: int, columns: int) -> Gallery:
        rows = np.linspace(0, len(self) - 1, columns).astype(int).tolist()
        names = [self.names[row] for row in rows]
        return Gallery.of("Sample stimuli", self.images(rows), names, columns, side)


def answer_rows(
    data: LabNumber | LabSearch, observer: NDArray[np.integer]
) -> list[dict[str, object]]:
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

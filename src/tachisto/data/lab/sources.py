"""An export with its responses, as a data source for each kind of design."""

from pathlib import Path
from typing import Any

import numpy as np

from tachisto.analysis.people.number_trials import NumberTrials
from tachisto.data.lab.designs import SEARCH_CATEGORIES, SEARCH_LEVEL
from tachisto.data.lab.export import read_export
from tachisto.data.lab.responses import Responses, read_responses
from tachisto.data.number_arrays import DeWindArrays
from tachisto.data.participants import exclude
from tachisto.data.search import SearchDisplays
from tachisto.data.sessions import COORDINATES, SessionSource, side_by_side
from tachisto.data.source import Source
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.settings import PATTERN_TYPES, TRAINING, AnyPath, checked


class _FromTheLab(Source):
    def read(
        self,
        root: AnyPath,
        responses: AnyPath,
        column: str | None,
        keep_everyone: bool,
        experiment: str,
    ) -> Responses:
        self.export = read_export(Path(root).expanduser(), experiment)
        read = read_responses(Path(responses).expanduser(), self.export, column)
        self.people, exclusions = exclude(read.screened(), keep_everyone)
        self.fingerprint = fingerprint(read.fingerprint, self.people)
        self.notes += read.notes + exclusions
        return read.where(np.array([not row["excluded"] for row in self.people])[read.person])


class LabCategories(_FromTheLab, SessionSource):
    @checked
    def __init__(
        self,
        root: AnyPath,
        responses: AnyPath,
        response_column: str | None = None,
        seed: int = 0,
        keep_everyone: bool = False,
    ) -> None:
        SessionSource.__init__(self, seed)
        read = self.read(root, responses, response_column, keep_everyone, "lab_categories")
        people = [np.flatnonzero(read.person == person) for person in np.unique(read.person)]
        lists, training = read.column("list_number"), read.column("training")
        if any(len(set(lists[rows])) > 1 for rows in people):
            raise InputError(
                "One person answered several lists, which have different categories. Tell the "
                "sessions apart in the participant column."
            )
        kinds = np.array([PATTERN_TYPES.index(name) for name in read.column("pattern_type")])
        kinds[read.column("phase") == "training"] = TRAINING
        if unseen := sum(not (kinds[rows] == TRAINING).any() for rows in people):
            raise InputError(
                f"{unseen} participant(s) have no training trials, which the observer must see "
                "too. Include those rows, even without responses."
            )
        self.sessions = side_by_side(
            people,
            np.column_stack([read.column(name) for name in COORDINATES]).reshape(-1, 9, 2),
            read.column("category") - 1,
            kinds,
            read.answer,
            [str(training[rows[0]]) for rows in people],
        )


class LabSearch(_FromTheLab, SearchDisplays):
    """`lessons` are the settings of `SearchDisplays` by which the observer is trained."""

    @checked
    def __init__(
        self,
        root: AnyPath,
        responses: AnyPath,
        response_column: str | None = None,
        keep_everyone: bool = False,
        **lessons: Any,
    ) -> None:
        SearchDisplays.__init__(self, SEARCH_CATEGORIES, SEARCH_LEVEL, **lessons)
        self.responses = self.read(
            root, responses, response_column, keep_everyone, "lab_search"
        ).answered_tests()


class LabNumber(_FromTheLab, DeWindArrays):
    """The observer's read-out is fitted on `train_images` other arrays."""

    @checked
    def __init__(
        self,
        root: AnyPath,
        responses: AnyPath,
        response_column: str | None = None,
        train_images: int = 1500,
        batch_size: int = 32,
        seed: int = 0,
        keep_everyone: bool = False,
    ) -> None:
        DeWindArrays.__init__(self, train_images, batch_size=batch_size, seed=seed)
        del self.counts["test"]
        self.responses = read = self.read(
            root, responses, response_column, keep_everyone, "lab_number"
        ).answered_tests()
        self.files, numbers, areas, hulls = (
            np.column_stack([read.column(f"{side}_{cue}") for side in ("left", "right")])
            for cue in ("image", "number", "total_area", "hull_area")
        )
        standards = read.column("standard") if "standard" in read.trials[0] else None
        on_left = np.array([trial.get("standard_side") == "left" for trial in read.trials])
        self.trials = NumberTrials(numbers, areas, hulls, standards, on_left)

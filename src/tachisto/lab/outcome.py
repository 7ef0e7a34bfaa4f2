"""The outcome that every comparison with people's trials shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.lab.responses import Responses
from tachisto.lab.side_by_side import OBSERVER, PEOPLE, SideBySide
from tachisto.records.files import Row, rows_of
from tachisto.records.outcome import Outcome

SECTIONS, ITEM_MEANS = "tachisto.lab.report.sections", "tachisto.lab.items.item_means"
_STIMULUS_GROUPS = 20


def beside_people(
    comparison: SideBySide,
    headline: list[str],
    intervals_over: str,
    method: str,
    data: Any,
    by_person: dict[int, Row],
) -> Outcome:
    """`by_person` adds to the table of people, by their numbers there."""
    shown = [f"{who}/{name}" for name in headline for who in (OBSERVER, PEOPLE)]
    return Outcome(
        "beside_people",
        comparison.metrics,
        [name for name in shown if name in comparison.metrics or name in comparison.unpinned],
        {
            "points": comparison.points,
            "people": [row | by_person.get(row["person"], {}) for row in data.people],
        },
        details={
            "intervals": comparison.intervals,
            "intervals_over": intervals_over,
            "unpinned": comparison.unpinned,
            "method": method,
            "private": False,
        },
        notes=list(data.notes),
    )


def independent_groups(
    responses: Responses, stimuli: NDArray[np.str_]
) -> dict[str, NDArray[np.intp]]:
    """The units that intervals are over: people, or where there is one observer, stimuli."""
    by_stimulus = np.unique(stimuli, return_inverse=True)[1] % _STIMULUS_GROUPS
    several = len(set(responses.person)) > 1
    return {PEOPLE: responses.person if several else by_stimulus, OBSERVER: by_stimulus}


GROUPS_NOTE = (
    "Intervals are from the jackknife: over people, and for the observer or a "
    "single person over twenty groups of stimuli."
)


def answer_rows(responses: Responses, observer: NDArray[np.integer]) -> list[dict[str, object]]:
    keys = [trial["response_keys"].split() for trial in responses.trials]
    return rows_of(
        {
            "person": (responses.person + 1).tolist(),
            "trial_id": responses.column("trial_id").tolist(),
            "person_key": map(list.__getitem__, keys, responses.answer.tolist()),
            "observer_key": map(list.__getitem__, keys, observer.tolist()),
        }
    )

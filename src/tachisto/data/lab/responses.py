"""Reads people's responses from PsychoPy's, jsPsych's or a plain CSV.

Messages may name a file and a line. Notes go into reports, and so name neither files nor people.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.data.images import visible_files
from tachisto.data.lab.designs import Trial
from tachisto.data.lab.export import Export
from tachisto.data.tables import PERSON_COLUMN, UserTable, is_blank, read_columns
from tachisto.data.text_files import Faults
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint

_SIDES = {"left": 0, "arrowleft": 0, "right": 1, "arrowright": 1}
# Columns by which the two programs' files are known. They also write rows for other screens.
_PROGRAM_MARKS = ("trial_type", "psychopyVersion", "expName")


@dataclass(frozen=True)
class Responses:
    """A row for each trial that a person was shown, in the files' order."""

    person: NDArray[np.intp]  # numbered as they first appear
    trials: list[Trial]
    answer: NDArray[np.int64]  # a position in the trial's `response_keys`, or -1 for none
    notes: list[str]

    def column(self, name: str) -> NDArray[Any]:
        return np.array([trial[name] for trial in self.trials])

    def answered_tests(self) -> "Responses":
        rows = np.flatnonzero((self.answer >= 0) & (self.column("phase") == "test"))
        return Responses(
            self.person[rows], [self.trials[r] for r in rows], self.answer[rows], self.notes
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.person, self.column("trial_id").tolist(), self.answer)


def read_responses(source: Path, export: Export, column: str | None = None) -> Responses:
    """`source` is a file or a folder of them. `column` names the one that holds the responses."""
    files = [source]
    if source.is_dir():
        files = [f for f in visible_files(source) if f.suffix.lower() in (".csv", ".tsv")]
        if not files:
            raise InputError(f"{source} holds no CSV files. Check data.responses.")
    known = {trial["trial_id"]: trial for trials in export.lists for trial in trials}
    people: dict[object, int] = {}
    # By person and trial, in the order in which they were shown.
    answers: dict[tuple[int, str], int] = {}
    places: dict[tuple[int, str], str] = {}
    counts, faults = Counter[str](), Faults()
    for file in files:
        names = {"trial_id": (), "participant": PERSON_COLUMN}
        table = read_columns(file, names, ["trial_id"], "participant,trial_id,response")
        given = _response_cells(table, column)
        from_program = any(
            name in _PROGRAM_MARKS or name.endswith(".keys") for name in table.header
        )
        for row, name in enumerate(cell.casefold() for cell in table.columns["trial_id"]):
            if is_blank(name) and (from_program or not given[row]):
                counts["screens"] += 1
                continue
            try:
                if name not in known:
                    raise InputError(
                        f"Trial '{name}' is not in {export.folder}. Check trial_id and data.root."
                    )
                person = table.cell("participant", row)
                if not person and any(table.columns.get("participant", [])):
                    raise InputError("The participant is blank. Name them on every row.")
                key = people.setdefault(person or file, len(people)), name
                answer = _answer(given[row], known[name])
                if answers.get(key, -1) >= 0 and answer >= 0:
                    raise InputError(
                        f"This person answered trial {name} already, in {places[key]}. Remove one, "
                        "or tell people apart in a participant column."
                    )
            except InputError as fault:
                faults.add(table.place(row), fault)
                continue
            # A fixation or feedback screen may carry its trial's id, and no response.
            counts["screens"] += key in answers
            if answers.get(key, -1) < 0:
                answers[key], places[key] = answer, table.place(row)
    faults.refuse()
    notes = []
    if blank := [name for (_, name), answer in answers.items() if answer < 0]:
        notes.append(
            f"{len(blank):,} of {len(answers):,} trials have no response, such as {blank[0]}. "
            "They are left out of the people's and the observer's scores alike."
        )
    if counts["screens"]:
        notes.append(f"{counts['screens']:,} row(s) are other screens, such as instructions.")
    read = Responses(
        np.array([person for person, _ in answers], dtype=np.intp),
        [known[name] for _, name in answers],
        np.array(list(answers.values()), dtype=np.int64),
        notes,
    )
    if not read.answered_tests().trials:
        raise InputError(f"{source} holds no response to a test trial. Check data.responses.")
    return read


def _response_cells(table: UserTable, column: str | None) -> list[set[str]]:
    """Each row's distinct responses. PsychoPy has a column for each keyboard in the experiment."""
    lowered = [name.strip().casefold() for name in table.header]
    if column:
        positions = [i for i, name in enumerate(lowered) if name == column.casefold()]
    else:
        positions = [i for i, name in enumerate(lowered) if name in ("response", "answer", "key")]
        positions += [i for i, name in enumerate(lowered) if name.endswith(".keys")]
    if not positions:
        raise InputError(
            f"{table.path} has no column named {column or 'response, or ending in .keys'}. Name "
            f"the one with the responses in data.response_column: {', '.join(table.header)}"
        )
    # PsychoPy writes ['f'] when it stores all keys.
    cells = (
        {row[i].strip("[]'\" ").casefold() for i in positions if i < len(row)} for row in table.rows
    )
    return [{cell for cell in own if not is_blank(cell)} for own in cells]


def _answer(given: set[str], trial: Trial) -> int:
    if len(given) > 1:
        raise InputError(
            f"The response could be {' or '.join(sorted(given))}. Name its column in "
            "data.response_column."
        )
    if not given:
        return -1
    keys = trial["response_keys"].split()
    meanings = {key: place for place, key in enumerate(keys)} | (_SIDES if len(keys) == 2 else {})
    if (response := given.pop()) not in meanings:
        raise InputError(
            f"The response is '{response}'. Give one of {', '.join(meanings)}, or leave it blank."
        )
    return meanings[response]

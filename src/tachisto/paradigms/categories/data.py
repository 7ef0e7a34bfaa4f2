"""Category-learning sessions: simulated, or recorded from people."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch.utils.data import DataLoader

from tachisto.data.files.tables import PERSON_COLUMN, UserTable, is_blank, plain_name, read_columns
from tachisto.data.source import Source, batch_loader
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.lab.participants import exclude, is_stray, refuse_strays, response_seconds
from tachisto.lab.screening import screen
from tachisto.paradigms.categories.sessions import NO_TRIAL, Sessions
from tachisto.settings import FileOrFolder, Seed, checked
from tachisto.stimuli.dots import Level
from tachisto.stimuli.prototypes import PATTERN_TYPES, TRAINING, sample_session
from tachisto.stimuli.shapes import GRID

MAX_SESSION_TRIALS = 5000
COORDINATES = [f"{axis}{dot}" for dot in range(1, 10) for axis in "xy"]
_PHASES = dict.fromkeys(["1", "train", "training", "learning"], 0) | {
    "2": 1,
    "test": 1,
    "transfer": 1,
}
_KINDS = {
    spelling: kind
    for kind, name in enumerate(PATTERN_TYPES)
    for spelling in (str(kind + 1), name, f"new{name}")
}
_COLUMNS = {
    "participant": PERSON_COLUMN,
    "condition": ("group",),
    "pattern_type": ("type",),
    "category": ("label",),
    "response": ("answer",),
} | dict.fromkeys(["phase", "block", "trial", *COORDINATES], ())


class SessionSource(Source):
    private = False
    shareable = True
    sessions: Sessions

    def __init__(self, seed: int) -> None:
        super().__init__(batch_size=1, seed=seed)

    def test_dataloader(self) -> DataLoader[Any]:
        """One batch of everyone's dots (people, trials, 9, 2) and feedback (-1 for none)."""
        whole = self.sessions.points, self.sessions.feedback
        return batch_loader(lambda _: tuple(map(torch.from_numpy, whole)), [0])


def side_by_side(
    rows_by_person: Sequence[NDArray[np.intp]],
    points: NDArray[Any],
    labels: NDArray[Any],
    kinds: NDArray[Any],
    responses: NDArray[Any],
    conditions: list[str],
) -> Sessions:
    """From columns with a row a trial, and each person's rows in order."""
    if (longest := max(map(len, rows_by_person))) > MAX_SESSION_TRIALS:
        raise InputError(
            f"A session has {longest:,} trials; the most is {MAX_SESSION_TRIALS:,}. If that is "
            "several people's, give each a name in a participant column."
        )
    rows = np.full((len(rows_by_person), longest), -1)
    for own, given in zip(rows, rows_by_person, strict=True):
        own[: len(given)] = given
    return Sessions(
        points[rows].astype(np.float32),
        labels[rows],
        np.where(rows < 0, NO_TRIAL, kinds[rows]),
        np.where(rows < 0, -1, responses[rows]),
        conditions,
        int(labels.max()) + 1,
    )


class PrototypeDesign(SessionSource):
    """One simulated participant. `distortion` is a Posner level, or low, medium, high or mixed."""

    @checked
    def __init__(
        self,
        distortion: Literal["low", "medium", "high", "mixed"] | Level = "medium",
        category_count: Annotated[int, Field(ge=2, le=20)] = 3,
        train_per_class: Annotated[int, Field(ge=1, le=1000)] = 6,
        train_trials: Annotated[int, Field(ge=2, le=MAX_SESSION_TRIALS)] = 270,
        test_per_class: Annotated[int, Field(ge=1, le=1000)] = 20,
        seed: Seed = 0,
    ) -> None:
        super().__init__(seed)
        self.fingerprint = "generated"
        one = sample_session(
            distortion, category_count, train_per_class, train_trials, test_per_class, seed
        )
        rows = np.arange(len(one.labels))
        unanswered = np.full(len(rows), -1)
        self.sessions = side_by_side(
            [rows], one.points, one.labels, one.kinds, unanswered, [str(distortion)]
        )


class RecordedSessions(SessionSource):
    """A table with a row a trial. A person is a participant within a condition."""

    @checked
    def __init__(
        self, responses: FileOrFolder, seed: Seed = 0, keep_everyone: bool = False
    ) -> None:
        super().__init__(seed)
        self.path, self.keep_everyone = Path(responses).expanduser(), keep_everyone

    def setup(self, stage: str | None = None) -> None:
        if self.fingerprint:
            return
        required = ["participant", "phase", "pattern_type", "category", "response", *COORDINATES]
        table = read_columns(self.path, _COLUMNS, required, ",".join([*required[:7], "...", "y9"]))
        tested = _translate(table, "phase", _PHASES) == 1
        kinds = np.where(tested, _translate(table, "pattern_type", _KINDS, tested), TRAINING)
        names = sorted({_word(c) for c in set(table.columns["category"]) if not is_blank(c)})
        categories = {name: label for label, name in enumerate(names)}
        blanks = set(filter(is_blank, set(table.columns["response"])))
        answered = np.array([cell not in blanks for cell in table.columns["response"]])
        conditions = table.columns.get("condition", ["all"] * len(table.lines))
        people: dict[tuple[str, str], list[int]] = {}
        for row, key in enumerate(zip(table.columns["participant"], conditions, strict=True)):
            if not all(key):
                raise InputError(f"{table.place(row)}: Name the participant and the condition.")
            people.setdefault((key[0].casefold(), key[1].casefold()), []).append(row)
        for rows in people.values():
            if tested[rows].all():
                raise InputError(
                    f"{table.place(rows[0])}: This participant has no training trials in this "
                    "condition, and an observer must see those too. Add them, or remove the person."
                )
        refuse_strays(table, people.values())
        labels = _translate(table, "category", categories)
        _refuse_stray_category(table, labels)
        responses = _translate(table, "response", categories, answered)
        ordered, seconds = _in_order(table, list(people.values()), tested), response_seconds(table)
        screened = [
            {"condition": condition}
            | screen(responses[own], 1.0 * (responses[own] == labels[own]), seconds[own])
            for (_, condition), rows in zip(people, ordered, strict=True)
            for own in [rows[tested[rows] & answered[rows]]]
        ]
        self.people, exclusions = exclude(screened, self.keep_everyone)
        kept = [
            (rows, own["condition"])
            for rows, own in zip(ordered, self.people, strict=True)
            if not own["excluded"]
        ]
        self.sessions = side_by_side(
            [rows for rows, _ in kept],
            _on_the_grid(table),
            labels,
            kinds,
            responses,
            [condition for _, condition in kept],
        )
        if blank := int((~answered).sum()):
            self.notes.append(
                f"{blank:,} trial(s) have no response, the first on line "
                f"{table.lines[answered.argmin()]}. The observer sees them; neither is scored."
            )
        if idle := sum(not own["trials"] for own in self.people):
            self.notes.append(
                f"{idle:,} participant(s) answered no test trial, and are not scored."
            )
        self.notes += exclusions
        self.fingerprint = fingerprint(*vars(self.sessions).values(), self.people)


def _refuse_stray_category(table: UserTable, labels: NDArray[np.int64]) -> None:
    trials = np.bincount(labels)
    if is_stray(trials.min(), trials.max()):
        row = int((labels == trials.argmin()).argmax())
        raise InputError(
            f"{table.place(row)}: Category '{table.cell('category', row)}' is in {trials.min()} "
            f"trial(s), and another is in {trials.max():,}. Correct the cell, or remove the row(s)."
        )


def _word(cell: str) -> str:
    return cell.casefold().removesuffix(".0").removesuffix(",0")


def _translate(
    table: UserTable, name: str, meanings: dict[str, int], needed: NDArray[np.bool_] | None = None
) -> NDArray[np.int64]:
    cells = table.columns[name]
    # A sign is never dropped: -1 is a common code for no response.
    spelt = {c: plain_name(c) if c[:1].isalpha() else _word(c) for c in set(cells)}
    known = {c: meanings.get(_word(c), meanings.get(plain, -1)) for c, plain in spelt.items()}
    values = np.array([known[cell] for cell in cells])
    if (strange := (values < 0) & (True if needed is None else needed)).any():
        row = int(strange.argmax())
        raise InputError(
            f"{table.place(row)}: {name} is '{cells[row]}'. Give one of {', '.join(meanings)}"
            + (", or leave it blank." if name == "response" else ".")
        )
    return values


def _in_order(
    table: UserTable, people: list[list[int]], tested: NDArray[np.bool_]
) -> list[NDArray[np.intp]]:
    """By phase, block and trial; without a trial column, as the file has them."""
    counters = [table.numbers(name) for name in ("trial", "block") if name in table.columns]
    keys = np.array([*counters, tested])
    ordered = [np.array(rows)[np.lexsort(keys[:, rows])] for rows in people]
    for rows in ordered if "trial" in table.columns else []:
        if (same := ~np.diff(keys[:, rows]).any(axis=0)).any():
            raise InputError(
                f"{table.place(rows[same.argmax() + 1])} repeats the participant, phase, block and "
                f"trial of line {table.lines[rows[same.argmax()]]}. Remove or renumber one."
            )
    return ordered


def _on_the_grid(table: UserTable) -> NDArray[np.float64]:
    points = np.column_stack([table.numbers(name) for name in COORDINATES])
    points += GRID // 2 * (points.min() < 0)
    if (outside := ((points < 0) | (points > GRID - 1)).any(axis=1)).any():
        raise InputError(
            f"{table.place(int(outside.argmax()))}: A dot is off the grid. Give all coordinates "
            "from -25 to 24, or all from 0 to 49."
        )
    return points.reshape(-1, 9, 2)

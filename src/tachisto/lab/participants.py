"""Who counts in a file of people's trials: times are read, and strays and idlers are found."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.data.files.tables import UserTable, plain_name, to_number
from tachisto.errors import InputError
from tachisto.lab.screening import RULES

Row = dict[str, Any]

_TIMES = ("rt", "responsetime", "reactiontime", "latency")
_UNITS = {"ms": 0.001, "msec": 0.001, "s": 1, "sec": 1, "": None}
# No median response takes so many seconds, or so few milliseconds.
_BETWEEN_UNITS = 15


def response_seconds(table: UserTable, keyboard: str = "") -> NDArray[np.float64]:
    """For each row, or NaN. `keyboard` is the answers' column; PsychoPy has times for each."""
    plain = [plain_name(name) for name in table.header]
    options = {name + suffix: unit for name in _TIMES for suffix, unit in _UNITS.items()}
    if "trialtype" in plain and "timeelapsed" in plain:  # jsPsych
        options["rt"] = _UNITS["ms"]
    if keyboard.endswith(".keys"):
        options = {plain_name(keyboard.removesuffix("keys") + "rt"): 1} | options
    if (name := next((name for name in options if name in plain), None)) is None:
        return np.full(len(table.rows), np.nan)
    position = plain.index(name)
    cells = [row[position] for row in table.rows]
    known = {cell: _time(cell) for cell in set(cells)}
    times = np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))
    if np.isnan(times).all():
        return times
    return times * (options[name] or (0.001 if np.nanmedian(times) > _BETWEEN_UNITS else 1))


def _time(cell: str) -> float:
    """0 and -1 are codes for no time."""
    try:
        value = to_number(cell.strip("[]"), "time")
    except InputError:
        return np.nan
    return value if value > 0 else np.nan


def is_stray(trials: int, most: int) -> bool:
    """Whether a person or a category has so few trials that a mistyped cell must have made it."""
    return trials <= 2 and most >= 3 * trials


def refuse_strays(table: UserTable, people: Iterable[Sequence[int]]) -> None:
    """`people` are the rows of each person in one file."""
    ordered = sorted(people, key=len)
    if is_stray(len(ordered[0]), len(ordered[-1])):
        raise InputError(
            f"{table.place(ordered[0][0])}: This participant has {len(ordered[0])} trial(s), and "
            f"another has {len(ordered[-1]):,}. Correct the cell if a name or condition is "
            "mistyped, and else remove the row(s)."
        )


def exclude(screened: list[Row], keep_everyone: bool) -> tuple[list[Row], list[str]]:
    """The table of people, numbered and with who is `excluded`; and notes that count them."""
    people: list[Row] = [
        {"person": number} | row | {"excluded": int(bool(row["fault"]) and not keep_everyone)}
        for number, row in enumerate(screened, start=1)
    ]
    fate = "are kept" if keep_everyone else "are excluded; data.keep_everyone=true keeps them"
    notes = [
        f"{count:,} of {len(people):,} participant(s) {RULES[fault]}, and {fate}."
        for fault, count in Counter(row["fault"] for row in people if row["fault"]).items()
    ]
    if all(row["excluded"] or not row["trials"] for row in people) and notes:
        raise InputError("\n".join(["No participant is left.", *notes]))
    return people, notes

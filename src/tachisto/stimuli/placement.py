"""Places things one after another in many pictures at once, with a bound on the tries."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
_TRIES_A_SLOT = 40


def fill_slots(
    slots: NDArray[np.integer],
    place: Callable[[Rows, int, str], NDArray[np.bool_]],
    finish: Callable[[Rows, str], NDArray[np.bool_]] | None = None,
    layouts: int = 1000,
) -> bool:
    """Whether every picture got its `slots` filled. One that jams is started afresh.

    `place(rows, slot, stream)` tries one place in each of those pictures and says where it fits.
    `finish(rows, stream)` may adjust full pictures, and says which to keep. Both take their random
    numbers from `stream`, so no picture depends on the others.
    """
    unfinished = np.arange(len(slots))
    for layout in range(layouts):
        going = unfinished
        for slot in range(slots[going].max(initial=0)):
            waiting = going[slots[going] > slot]
            for attempt in range(_TRIES_A_SLOT):
                if not len(waiting):
                    break
                waiting = waiting[~place(waiting, slot, f"{layout} {slot} {attempt}")]
            going = np.setdiff1d(going, waiting, assume_unique=True)
        if finish and len(going):
            going = going[finish(going, str(layout))]
        unfinished = np.setdiff1d(unfinished, going, assume_unique=True)
        if not len(unfinished):
            return True
    return False

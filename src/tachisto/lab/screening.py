"""Finds the participants who did not do the task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SAME_KEY, FEWEST_TRIALS, FASTEST_SECONDS = 0.95, 10, 0.2
ONE_KEY, TOO_FAST = "one key", "too fast"
RULES = {
    ONE_KEY: f"gave one response on {SAME_KEY:.0%} or more of their test trials",
    TOO_FAST: f"had a median response time under {1000 * FASTEST_SECONDS:g} ms in the test",
}


def screen(
    keys: NDArray[Any], right: NDArray[np.float64], seconds: NDArray[np.float64]
) -> dict[str, Any]:
    """From one person's answered test trials. NaN marks no right answer, and no time.

    `fault` names the rule that the person breaks, if any.
    """
    same = np.unique(keys, return_counts=True)[1].max() / len(keys) if len(keys) else None
    right, seconds = right[~np.isnan(right)], seconds[~np.isnan(seconds)]
    accuracy = float(right.mean()) if len(right) else None
    median = float(np.median(seconds)) if len(seconds) else None
    # Where nearly every right answer is that key, pressing it is no fault.
    one_key = len(keys) >= FEWEST_TRIALS and (same or 0) >= SAME_KEY > (accuracy or 0)
    too_fast = median is not None and median < FASTEST_SECONDS
    return {
        "trials": len(keys),
        "accuracy": accuracy,
        "same_response": same and float(same),
        "median_seconds": median,
        "fault": ONE_KEY if one_key else TOO_FAST if too_fast else None,
    }

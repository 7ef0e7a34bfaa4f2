"""The textbook intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special


@dataclass(frozen=True)
class Estimate:
    """A mean of `n` values, with their sample sd and a 95% interval where those exist."""

    n: int
    mean: float
    sd: float | None = None
    low: float | None = None
    high: float | None = None
    # False for a fit that the data leave open, whose value is then not to be shown.
    pinned: bool = True


def t_interval(mean: float, standard_error: float, freedom: float) -> tuple[float, float]:
    """Student's 95% interval."""
    half_width = float(special.stdtrit(freedom, 0.975)) * standard_error
    return mean - half_width, mean + half_width


def estimate(values: Sequence[float]) -> Estimate:
    """With the t interval, which is right for independent values."""
    # So that equal values have an sd of exactly 0, and their order does not matter.
    n = len(values)
    mean = float(values[0]) if min(values) == max(values) else math.fsum(values) / n
    if n == 1:
        return Estimate(n, mean)
    sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1))
    return Estimate(n, mean, sd, *t_interval(mean, sd / math.sqrt(n), n - 1))


def p_value(found: Estimate, null: float) -> float | None:
    """Two-sided: Student's where the values vary, and else read from the interval."""
    if found.low is None or found.high is None:
        return None
    gap = abs(found.mean - null)
    if found.sd:
        return 2 * float(special.stdtr(found.n - 1, -gap * math.sqrt(found.n) / found.sd))
    reach = found.mean - found.low if found.mean > null else found.high - found.mean
    return 2 * float(special.ndtr(special.ndtri(0.025) * gap / reach)) if reach else float(not gap)


def wilson_interval(
    successes: float, trials: float, freedom: float = math.inf
) -> tuple[float, float]:
    """The 95% score interval of a share, which stays sensible near 0 and 1."""
    z = float(special.stdtrit(freedom, 0.975))
    centre = (successes + z**2 / 2) / (trials + z**2)
    half_width = (
        z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    )
    return max(centre - half_width, 0), min(centre + half_width, 1)


def share_interval(
    share: float, variance: float, freedom: float, clusters: float, most_trials: float = math.inf
) -> tuple[float, float]:
    """Wilson's, for the independent trials that would have this variance (Korn and Graubard 1998).

    Items that all agree show nothing of how they hang together, so each cluster then counts once.
    """
    if variance == math.inf:
        return 0, 1
    spread = share * (1 - share)
    trials = min(spread / variance if spread > 0 and variance > 1e-24 else clusters, most_trials)
    low, high = wilson_interval(share * trials, trials, freedom)
    return min(low, share), max(high, share)

"""What a metric's name says of its range."""

import math
import re
from dataclasses import replace

from tachisto.analysis.statistics import Estimate

_SHARE = re.compile(
    r"accuracy|(^|_)acc$|^(voc(07)?_)?ma[pr](_|$)|^bleu_\d$|^(precision|recall|probability)$|^guess"
    r"|(_rate|_share|_iou|_overlap|_nearer|congruent|(?<!weber)_fraction)$"
)
_POSITIVE_FIT = re.compile(r"weber_fraction|^pse(_|$)")
_WEIGHT = re.compile(r"dewind[/_](number|size|spacing|side)$")
_WIDEST_RATIO, _WIDEST_REACH = 10, 2


def is_share(metric: str) -> bool:
    """Whether it runs from 0 to 1."""
    name = metric.rpartition("/")[2]
    return bool(_SHARE.search(name)) and "_over_" not in name


def is_positive_fit(metric: str) -> bool:
    return bool(_POSITIVE_FIT.search(metric.rpartition("/")[2]))


def judged(metric: str, found: Estimate) -> Estimate:
    """Keeps a correlation's interval within its range, and marks a fit that is not pinned down.

    That is a Weber fraction or PSE whose interval spans a factor of ten, or a DeWind weight that
    could be off by more than its own size and by more than 2.
    """
    if found.low is None or found.high is None:
        return found
    if metric.endswith("/correlation") and abs(found.mean) < 1:
        # On Fisher's scale, where its error does not depend on its size.
        centre, slope = math.atanh(found.mean), 1 / (1 - found.mean**2)
        low, high = (
            math.tanh(centre + (end - found.mean) * slope) for end in (found.low, found.high)
        )
        return replace(found, low=low, high=high)
    if is_positive_fit(metric):
        loose = found.high > _WIDEST_RATIO * found.low
    else:
        reach = (found.high - found.low) / 2
        loose = bool(_WEIGHT.search(metric)) and reach > max(abs(found.mean), _WIDEST_REACH)
    return replace(found, low=None, high=None, pinned=False) if loose else found

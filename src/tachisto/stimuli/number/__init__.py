"""Arrays of items for studies of number. Needs no torch."""

from tachisto.stimuli.number.arrays import Arrays
from tachisto.stimuli.number.cues import measure_cues
from tachisto.stimuli.number.drawing import draw_arrays
from tachisto.stimuli.number.illusions import connected_arrays, paired_arrays
from tachisto.stimuli.number.sets import Controls, dewind_arrays, sample_arrays

__all__ = [
    "Arrays",
    "Controls",
    "connected_arrays",
    "dewind_arrays",
    "draw_arrays",
    "measure_cues",
    "paired_arrays",
    "sample_arrays",
]

"""Whole sweeps on a CUDA device, beside the stock scripts on the same card."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.studies import dots_against_the_tutorial, scenes_tuned
from benchmarks.timing import Row, Skipped


def sweeps() -> Iterator[Row]:
    import torch

    if not torch.cuda.is_available():
        raise Skipped("there is no CUDA device")
    print(torch.cuda.get_device_name())
    yield from replace(dots_against_the_tutorial(seeds=2), target=5).rows("dots", "two seeds")
    yield from replace(scenes_tuned("usual", seeds=5), target=5, floor=None).rows(
        "scenes", "five seeds"
    )

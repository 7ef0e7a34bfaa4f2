"""Times tachisto beside what a user could pick instead. Run nothing else meanwhile.

Usage: bench.py [ROW ...] [SIZE ...], by default all. Rows on real data need TACHISTO_TEST_DATA.
"""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import (
    descriptors,
    floors,
    gpu,
    people,
    pictures,
    plumbing,
    representations,
    scoring,
)
from benchmarks.studies import SIZES, STUDIES, dots_against_the_tutorial
from benchmarks.timing import HEADER, Row, Skipped, empty_cache

# These have sizes of their own.
PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "shapes": partial(pictures.stimuli, single=True),
    "displays": partial(pictures.stimuli, single=False),
    "arrays": pictures.arrays,
    "augment": pictures.augment,
    "loading": plumbing.loading,
    "scoring": scoring.scoring,
    "hog": descriptors.hog,
    "gist": descriptors.gist,
    "search": descriptors.search,
    "activations": representations.activations,
    "similarity": representations.similarity,
    "replay": people.replay,
    "start": plumbing.start,
    "report": plumbing.report,
    "passes": floors.passes,
    "recipe": lambda: dots_against_the_tutorial().rows("dots against the tutorial", "usual"),
    "gpu": gpu.sweeps,
}


def show(name: str, size: str) -> None:
    # Or a baseline's DataLoader would inherit "spawn", and each worker would import torch.
    multiprocessing.set_start_method(None, force=True)
    empty_cache()
    try:
        for row in STUDIES[name](size).rows(name, size) if size else PARTS[name]():
            print(row, flush=True)
    except Skipped as reason:
        print(f"Skipped {name}: {reason}.", flush=True)


if __name__ == "__main__":
    if set(sys.argv[1:]) - {*PARTS, *STUDIES, *SIZES}:
        sys.exit(f"Choose rows from: {' '.join([*PARTS, *STUDIES])}\nSizes: {' '.join(SIZES)}")
    sizes = [word for word in sys.argv[1:] if word in SIZES] or SIZES
    print(HEADER, flush=True)
    failed = False
    for name in [word for word in sys.argv[1:] if word not in SIZES] or [*PARTS, *STUDIES]:
        for size in sizes if name in STUDIES else [""]:
            # A new process, so that a row inherits no memory and no warm state.
            process = multiprocessing.get_context("spawn").Process(target=show, args=(name, size))
            process.start()
            process.join()
            failed |= bool(process.exitcode)
    sys.exit(failed)

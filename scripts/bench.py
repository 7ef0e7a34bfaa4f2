"""Times tachisto beside what a user could pick instead: `make bench ROWS="shapes augment"`.

Rows on real data need TACHISTO_TEST_DATA. Run nothing else meanwhile.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import detection, networks, pictures, retrieval
from benchmarks.timing import Row

BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "shapes": partial(pictures.stimuli, single=True),
    "displays": partial(pictures.stimuli, single=False),
    "augment": pictures.augment,
    "dots": networks.dots,
    "arrays": pictures.arrays,
    "probe": networks.probe,
    "scenes_frozen": partial(networks.scenes, "all", 5, 10),
    "scenes_tuned": partial(networks.scenes, "none", 3, 2),
    "scoring": detection.scoring,
    "detr": detection.detr,
    "hog": retrieval.hog,
    "search": retrieval.search,
    "lab": retrieval.lab,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"Choose rows from: {' '.join(BENCHMARKS)}")
    print(f"{'':<34}{'tachisto':>10} {'baseline':>11} {'ratio':>7} target")
    for benchmark in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[benchmark]():
            print(row, flush=True)

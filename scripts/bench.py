"""Times tachisto beside what a user could pick instead: `make bench ROWS="shapes augment"`.

Rows on real data need TACHISTO_TEST_DATA. Run nothing else meanwhile.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import detection, gpu, networks, people, pictures, plumbing, retrieval
from benchmarks.timing import Row

BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "shapes": partial(pictures.stimuli, single=True),
    "displays": partial(pictures.stimuli, single=False),
    "augment": pictures.augment,
    "dots": networks.dots,
    "arrays": pictures.arrays,
    "probe": networks.probe,
    "scenes_frozen": partial(networks.folder, "alexnet_frozen", 100, 50, 5, 5, target=10),
    "scenes_tuned": partial(networks.folder, "alexnet_tuned", 100, 50, 5, 3),
    "scenes_scratch": partial(networks.folder, "scene_net", 10, 4, 2, 1),
    "classify": partial(networks.folder, "mobilenet", 30, 20, 5, 1),
    "faces": partial(networks.folder, "face_net", 53, 6, 6, 3),
    "tutorial": networks.tutorial,
    "loading": plumbing.loading,
    "fixed_costs": plumbing.fixed_costs,
    "replay": people.replay,
    "gist": retrieval.gist,
    "scoring": detection.scoring,
    "detr": detection.detr,
    "hog": retrieval.hog,
    "search": retrieval.search,
    "lab": retrieval.lab,
    "gpu": gpu.sweeps,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"Choose rows from: {' '.join(BENCHMARKS)}")
    print(f"{'':<38}{'tachisto':>10} {'baseline':>11} {'ratio':>7} target  peak GB")
    for benchmark in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[benchmark]():
            print(row, flush=True)

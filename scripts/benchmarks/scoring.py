"""Scoring boxes from Python."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import coco_of_size
from benchmarks.timing import Row, best_of


def scoring() -> Iterator[Row]:
    import hotcoco
    from baselines.stock_scoring import COCO, COCOeval, average_precision

    from tachisto import score_detections

    def by(reader: type, scorer: type, truth: Path, found: Path) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            answers.append(average_precision(reader(str(truth)), str(found), scorer))

    def ours(*files: Path) -> None:
        answers.append(score_detections(*files)["map"])

    for count in (500, 5000):
        answers: list[float] = []
        _, *labels = files = coco_of_size(count)
        bare = partial(by, hotcoco.COCO, hotcoco.COCOeval, *labels)
        mine, library = best_of(partial(ours, *files), bare, rounds=2)
        (stock,) = best_of(partial(by, COCO, COCOeval, *labels), rounds=1)
        agrees = np.ptp(answers) < 1e-9
        yield Row(f"scoring {count:,} images", mine, stock, 10, agrees, f"AP {answers[0]:.4f}")
        yield Row("  against hotcoco's part of it", mine, library, 0, agrees)

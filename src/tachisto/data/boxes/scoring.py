"""Scores a file of detections from Python."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from tachisto.analysis.detection.scoring import require_same_scale, score_boxes
from tachisto.data.boxes.readers import read_annotations
from tachisto.data.boxes.results import read_results
from tachisto.settings import AnyPath, check


def score_detections(
    root: AnyPath,
    annotations: AnyPath,
    predictions: AnyPath,
    *,
    classes: Sequence[str] | str | None = None,
    rename: dict[str, str] | None = None,
    numbering: Sequence[str] | str | None = None,
    score_threshold: float = 0.5,
    iou_threshold: float = 0.5,
) -> dict[str, float]:
    """The metrics of `+experiment=detect model=predictions`; `numbering` is its `model.classes`."""
    given = {"root": root, "annotations": annotations, "path": predictions}
    thresholds = {"score_threshold": score_threshold, "iou_threshold": iou_threshold}
    for name, value in (given | thresholds).items():
        check(name, value)
    read = read_annotations(
        Path(root).expanduser(), Path(annotations).expanduser(), classes, rename
    )
    found, names, notes = read_results(Path(predictions).expanduser(), read, numbering)
    require_same_scale(score_threshold, found.score)
    for note in read.notes + notes:
        warnings.warn(note, stacklevel=2)
    found, _, scored = read.by_name(found, names)
    images = len(read.photos)
    return score_boxes(read.truth, found, images, scored, score_threshold, iou_threshold).metrics

"""Scores a file of detections from Python."""

import warnings
from pathlib import Path
from typing import Any, Literal

from tachisto.paradigms.detection.analysis.scoring import require_same_scale, score_boxes
from tachisto.paradigms.detection.formats.readers import read_annotations
from tachisto.paradigms.detection.formats.results import read_results
from tachisto.settings import (
    File,
    FileOrFolder,
    Folder,
    Names,
    Share,
    Text,
    checked,
)


@checked
def score_detections(
    root: Folder,
    annotations: FileOrFolder,
    predictions: File,
    *,
    classes: Names | Text | None = None,
    rename: dict[Any, Any] | None = None,
    numbering: Names | Literal["coco", "from_0", "from_1"] | None = None,
    class_names: File | None = None,
    score_threshold: float = 0.5,
    iou_threshold: Share = 0.5,
) -> dict[str, float]:
    """The metrics of `+experiment=detect model=predictions`; `numbering` is its `model.classes`."""
    names_file = Path(class_names).expanduser() if class_names else None
    read = read_annotations(
        Path(root).expanduser(), Path(annotations).expanduser(), classes, rename, names_file
    )
    found, names, notes = read_results(Path(predictions).expanduser(), read, numbering)
    require_same_scale(score_threshold, found.score)
    for note in read.notes + notes:
        warnings.warn(note, stacklevel=2)
    found, _, scored = read.by_name(found, names)
    images = len(read.photos)
    return score_boxes(read.truth, found, images, scored, score_threshold, iou_threshold).metrics

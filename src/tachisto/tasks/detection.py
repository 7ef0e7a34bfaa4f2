"""Scores a detector's boxes against true ones."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis.detection.boxes import Detections
from tachisto.analysis.detection.scoring import JACKKNIFE_PARTS, require_same_scale, score_boxes
from tachisto.data.boxes.boxed import BoxedImages, BoxedSet
from tachisto.data.boxes.photos import AnnotatedPhotos
from tachisto.data.boxes.results import read_results, results_text
from tachisto.data.detection_cache import DetectionCache
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_fingerprint
from tachisto.models import detectors
from tachisto.models.detectors import Detector, Predictions
from tachisto.records.outcome import Outcome
from tachisto.settings import checked
from tachisto.tasks.base import Task, arithmetic_of
from tachisto.tasks.detection_outcome import summarise

# (detections, 6), as a `Detector` gives them.
Raw = NDArray[np.float32]


class Detection(Task):
    """The thresholds decide the IoUs, errors and pictures. Average precision needs neither."""

    detector: Detector

    @checked
    def __init__(
        self, model: Any, score_threshold: float = 0.5, iou_threshold: float = 0.5
    ) -> None:
        super().__init__(model)
        self.score_threshold, self.iou_threshold = score_threshold, iou_threshold

    def prepare(self, data: AnnotatedPhotos) -> None:
        named = isinstance(self.model, Detector) and hasattr(self.model, "classes")
        if not (named or isinstance(self.model, Predictions)):
            raise InputError("This task needs a detector: model=faster_rcnn, detr or predictions.")
        if not isinstance(data, AnnotatedPhotos):
            raise InputError("This task needs images with boxes: data=boxes.")
        data.setup()
        if isinstance(self.model, Predictions):
            self._stored = read_results(self.model.path, data.annotations, self.model.numbering)
            require_same_scale(self.score_threshold, self._stored[0].score)
        else:
            require_same_scale(self.score_threshold)
            self.detector = self.model
            data.annotations.require_known(self.detector.classes)

    def conduct(self, trainer: Trainer, data: AnnotatedPhotos) -> Outcome:
        if isinstance(self.model, Predictions):
            found, own_names, notes = self._stored
        else:
            found, own_names, notes = self._detect_once(trainer, data), self.detector.classes, []
        found, names, scored = data.annotations.by_name(found, own_names)
        outcome = self.score(data, data.test, found, names, scored)
        outcome.notes += notes
        if not isinstance(self.model, Predictions):
            outcome.files["detections.json"] = results_text(found, names, data.annotations)
        if self.model.weights_fingerprint:
            outcome.details["seedless"] = True
        return outcome

    def score(
        self,
        data: BoxedImages,
        images: BoxedSet,
        found: Detections,
        names: list[str],
        scored: NDArray[np.bool_],
    ) -> Outcome:
        thresholds = {"score": self.score_threshold, "iou": self.iou_threshold}
        parts = min(len(images), JACKKNIFE_PARTS) * (len(images) > 1)
        scores = score_boxes(
            images.truth,
            found,
            len(images),
            scored,
            self.score_threshold,
            self.iou_threshold,
            parts,
        )
        outcome = summarise(images, scores, names)
        outcome.details |= {"thresholds": thresholds, "private": data.private}
        outcome.notes += data.notes
        if len(found) and not len(scores.confident):
            outcome.notes.append(
                f"No detection reaches the score threshold of {self.score_threshold:g}, so every "
                "box counts as missed in all but average precision and recall."
            )
        return outcome

    def _detect_once(self, trainer: Trainer, data: AnnotatedPhotos) -> Detections:
        if not self.detector.recipe:
            return self.detect(trainer, data, data.test)
        code = source_fingerprint(set(Path(detectors.__file__).parent.glob("*.py")))
        machine = arithmetic_of(trainer)
        key = fingerprint(self.detector.weights_fingerprint, self.detector.recipe, code, machine)
        cache = DetectionCache(key, data.test.digests)
        return self.detect(trainer, data, data.test, cache.known, cache.keep)

    def detect(
        self,
        trainer: Trainer,
        data: BoxedImages,
        images: BoxedSet,
        known: dict[int, Raw] | None = None,
        keep: Callable[[int, Raw], None] = lambda row, raw: None,
    ) -> Detections:
        """Runs the detector on the images that are not `known`, and lets `keep` see each result."""
        self._raw, self._keep = dict(known or {}), keep
        if waiting := [row for row in range(len(images)) if row not in self._raw]:
            began = time.perf_counter()
            trainer.test(self, data.loader(images, waiting), verbose=False)
            spent = self.methods.get("detector_seconds", 0) + time.perf_counter() - began
            self.methods["detector_seconds"] = round(spent, 2)
        if len(self._raw) != len(images):
            raise InputError("Every test image must be scored: limit no test batches.")
        parts = [self._raw[row].astype(np.float64) for row in range(len(images))]
        corners = np.concatenate([images.to_own_frame(r, p[:, :4]) for r, p in enumerate(parts)])
        scores, labels = np.concatenate(parts)[:, 4:].T
        return Detections(
            np.repeat(np.arange(len(images)), [len(part) for part in parts]),
            labels.astype(np.intp),
            np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(3),
            scores,
        )

    def test_step(self, batch: tuple[Sequence[int], torch.Tensor], batch_idx: int) -> None:
        rows, images = batch
        for row, found in zip(rows, self.detector(images), strict=True):
            self._raw[row] = raw = found.float().cpu().numpy()
            if not np.isfinite(raw).all():
                raise ArithmeticError("the detector's outputs are not finite.")
            self._keep(row, raw)

"""Scores a detector's boxes against true ones."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tachisto.data.manipulations import Degradation
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.models.detectors import Detector, PhotoDetector, Predictions
from tachisto.paradigms.detection.analysis.scoring import require_same_scale
from tachisto.paradigms.detection.boxed import BoxBatch, Raw
from tachisto.paradigms.detection.cache import DetectionCache
from tachisto.paradigms.detection.formats.results import read_results, results_text
from tachisto.paradigms.detection.outcome import summarise
from tachisto.paradigms.detection.photos import AnnotatedPhotos
from tachisto.records.outcome import Outcome
from tachisto.settings import Share, Text, checked
from tachisto.stimuli.draws import subseed
from tachisto.tasks.activations import arithmetic_of, repays_converting, store_for
from tachisto.tasks.base import Task

# About half of what a detector sees, since one takes twice as long to convert as a backbone.
_PIXELS_AN_IMAGE = 400_000


def detect(
    detector: Detector, batch: BoxBatch, rows: Sequence[int], device: Any, images: Any = None
) -> dict[int, Raw]:
    """`images` take the place of the batch's own."""
    images = batch.images(rows) if images is None else torch.from_numpy(images)
    found = [own.float().cpu().numpy() for own in detector(images.to(device))]
    if not all(np.isfinite(own).all() for own in found):
        raise ArithmeticError("the detector's outputs are not finite.")
    return dict(zip(rows, found, strict=True))


class Detection(Task):
    """The thresholds decide the IoUs, errors and pictures. Average precision needs neither."""

    method_version = 2
    sections = "tachisto.paradigms.detection.report.sections"
    item_means = "tachisto.paradigms.detection.items.item_means"

    @checked
    def __init__(
        self,
        model: Any,
        score_threshold: float = 0.5,
        iou_threshold: Share = 0.5,
        manipulation: Text | None = None,
        level: float | None = None,
    ) -> None:
        super().__init__(model)
        named = isinstance(model, Detector) and hasattr(model, "classes")
        if not (named or isinstance(model, Predictions)):
            raise InputError("This task needs a detector: model=faster_rcnn, detr or predictions.")
        if named:
            require_same_scale(score_threshold)
        self.thresholds = {"score": score_threshold, "iou": iou_threshold}
        self.save_hyperparameters({f"{n}_threshold": float(v) for n, v in self.thresholds.items()})
        self._read_for: object = None
        self.hparams.update(manipulation=manipulation, level=level)
        self._degradation = Degradation(manipulation) if manipulation else None
        if (manipulation is None) != (level is None):
            raise InputError("Give task.manipulation and task.level together.")
        if self._degradation and level is not None:
            self._degradation.checked_levels([level])
            if not named:
                raise InputError("Stored detections cannot see degraded images. Name a detector.")
            if self._degradation.moves_things or self._degradation.needs_a_spectrum:
                raise InputError(
                    f"{manipulation} would move the boxes, or needs images of one size. "
                    "Choose another."
                )

    def _seeds(self, rows: Sequence[int]) -> list[int]:
        return [subseed(self.data.seed, self.data.test.names[row]) for row in rows]

    def _degraded(self, batch: BoxBatch, rows: Sequence[int]) -> Any:
        if self._degradation is None:
            return None
        pairs, level = (
            zip(batch.set.images(rows), self._seeds(rows), strict=True),
            self.hparams["level"],
        )
        return np.concatenate([self._degradation(one[None], level, seed) for one, seed in pairs])

    def adapt_to(self, data: AnnotatedPhotos) -> None:
        if not isinstance(data, AnnotatedPhotos):
            raise InputError("This task needs images with boxes: data=boxes.")
        if not isinstance(self.model, Predictions):
            data.annotations.require_known(self.model.classes)
        elif self._read_for is not data:
            self._stored = read_results(self.model.path, data.annotations, self.model.numbering)
            require_same_scale(self.thresholds["score"], self._stored[0].score)
            self._read_for = data

    def on_test_start(self) -> None:
        self._cache, self.methods["detector_seconds"] = None, 0
        if recipe := getattr(self.model, "recipe", ""):
            code = source_fingerprint(source_files([type(self.model).__module__]))
            key = self.model.weights_fingerprint, recipe, code, arithmetic_of(self.trainer)
            pixels = len(self.data.test) * _PIXELS_AN_IMAGE
            self.model.engine = None
            if converts := isinstance(self.model, PhotoDetector) and repays_converting(
                self.model, pixels, self.trainer
            ):
                self.model.use_engine(store_for(*key))
            digests = self.data.test.digests
            if self._degradation:
                changed = self._degradation.key, self.hparams["level"]
                pairs = zip(digests, self._seeds(range(len(digests))), strict=True)
                digests = [fingerprint(*changed, *pair) for pair in pairs]
            self._cache = DetectionCache(fingerprint(*key, converts), digests)
        self._raw = dict(self._cache.known) if self._cache else {}

    def on_predict_start(self) -> None:
        self.on_test_start()

    def test_step(self, batch: BoxBatch, batch_idx: int) -> None:
        waiting = [row for row in batch.rows if row not in self._raw]
        if isinstance(self.model, Predictions) or not waiting:
            return
        began = time.perf_counter()
        degraded = self._degraded(batch, waiting)
        for row, raw in detect(self.model, batch, waiting, self.device, degraded).items():
            self._raw[row] = raw
            if self._cache:
                self._cache.keep(row, raw)
        self.methods["detector_seconds"] += time.perf_counter() - began

    def predict_step(self, batch: BoxBatch, batch_idx: int) -> dict[str, Any]:
        """An array each for `image` (its place in `data.test.names`), `label`, `xywh`, `score`."""
        if isinstance(self.model, Predictions):
            return vars((found := self._stored[0])[np.isin(found.image, batch.rows)])
        self.test_step(batch, batch_idx)
        return vars(batch.set.detections({row: self._raw[row] for row in batch.rows}))

    def summarise(self) -> Outcome:
        data = self.data
        if isinstance(self.model, Predictions):
            found, own_names, notes = self._stored
        else:
            found, own_names, notes = data.test.detections(self._raw), self.model.classes, []
        found, names, scored = data.annotations.by_name(found, own_names)
        outcome = summarise(data, found, names, scored, self.thresholds)
        outcome.notes += notes
        if not isinstance(self.model, Predictions):
            outcome.files["detections.json"] = results_text(found, names, data.annotations)
        if self.model.weights_fingerprint and not self._degradation:
            outcome.details["seedless"] = True
        return outcome

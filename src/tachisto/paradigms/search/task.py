"""Visual search: is a member of a learned category there, which one, and where?"""

from collections import defaultdict
from typing import Any

import numpy as np
from torch import Tensor, nn

from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.models.searchers import SearchNet, ShapeByShape
from tachisto.paradigms.detection.analysis.boxes import Detections
from tachisto.paradigms.detection.analysis.precision import coco_scores
from tachisto.paradigms.detection.boxed import BoxBatch, BoxedSet, Raw
from tachisto.paradigms.detection.outcome import summarise
from tachisto.paradigms.detection.task import detect
from tachisto.paradigms.search.data import (
    NO_CATEGORY,
    DisplaySet,
    SearchDisplays,
    SingleShapes,
)
from tachisto.paradigms.search.signal_detection import answers, best_threshold, signal_detection
from tachisto.records.files import rows_of
from tachisto.records.outcome import Gallery, Outcome
from tachisto.tasks.base import Task
from tachisto.tasks.classification import Classification

_HEADLINE = [
    *("test/d_prime", "test/hit_rate", "test/false_alarm_rate"),
    *("test/category_accuracy", "test/map", "test/map_50"),
]


class Search(Classification):
    """`SearchNet` learns from displays, and any other model to classify single shapes."""

    method_version = 2
    sections = "tachisto.paradigms.search.report.sections"
    item_means = "tachisto.paradigms.search.items.item_means"

    def require_usable(self, model: Any) -> None:
        if not isinstance(model, Encoder | SearchNet):
            raise InputError("Search needs model=search_net, or a classifier such as dot_net.")

    @property
    def learns_from_shapes(self) -> bool:
        return isinstance(self.model, Encoder)

    @property
    def learns_by_gradient(self) -> bool:
        return not self.learns_from_shapes or super().learns_by_gradient

    def labelled(self, data: SearchDisplays) -> SingleShapes | None:
        return data.shapes if self.learns_from_shapes else None

    def adapt_to(self, data: SearchDisplays) -> None:
        if not isinstance(data, SearchDisplays):
            raise InputError("This task needs data=search_displays.")
        super().adapt_to(data)
        self.use_classes([*data.classes, NO_CATEGORY])

    def build_heads(self) -> None:
        if self.learns_from_shapes:
            super().build_heads()
        else:
            self.model.name_classes(self.classes[:-1])

    def body_and_head(self) -> tuple[nn.Module, nn.Module]:
        if self.learns_from_shapes:
            return super().body_and_head()
        return self.model.body, self.model.head

    def training_step(self, batch: Any, batch_idx: int) -> Tensor | None:
        if self.learns_from_shapes:
            return super().training_step(batch, batch_idx)
        loss = self.model.loss(*batch)
        self.train_metrics["train/loss"].update(loss.detach())
        return loss

    def _detect(self, batch: BoxBatch) -> dict[int, Raw]:
        detector = self.model
        if self.learns_from_shapes:
            detector = ShapeByShape(self.classifier, self.classes[:-1])
        return detect(detector, batch, batch.rows, self.device)

    def on_test_start(self) -> None:
        self._raw: dict[BoxedSet, dict[int, Raw]] = defaultdict(dict)

    def test_step(self, batch: BoxBatch, batch_idx: int) -> None:
        self._raw[batch.set] |= self._detect(batch)

    def predict_step(self, batch: BoxBatch, batch_idx: int, dataloader_idx: int = 0) -> Any:
        """As `Detection` gives them."""
        return vars(batch.set.detections(self._detect(batch)))

    def on_test_epoch_end(self) -> None:
        Task.on_test_epoch_end(self)

    def found_in(self, displays: BoxedSet) -> Detections:
        return displays.detections(self._raw[displays])

    def threshold(self, validation: DisplaySet) -> float:
        given = answers(validation.truth, self.found_in(validation), len(validation))
        return best_threshold(given.evidence, given.present)

    def summarise(self) -> Outcome:
        data = self.data
        measured = {
            viewing: _measure(
                own,
                self.found_in(own),
                self.threshold(data.validations[viewing]),
                len(data.classes),
            )
            for viewing, own in data.tests.items()
        }
        test, found = data.test, self.found_in(data.test)
        threshold, every_class = (
            measured[data.viewing]["threshold"],
            np.ones(len(data.classes), bool),
        )
        outcome = summarise(
            data, found, data.classes, every_class, {"score": threshold, "iou": 0.5}
        )
        outcome.metrics |= {f"test/{name}": v for name, v in measured[data.viewing].items()}
        outcome.metrics["val/threshold"] = outcome.metrics.pop("test/threshold")
        outcome.kind, outcome.headline = "search", _HEADLINE
        if "test/d_prime" not in outcome.metrics:
            outcome.notes.append("d′ needs displays with and without a target, and is left out.")
        given, names = answers(test.truth, found, len(test)), [*data.classes, NO_CATEGORY]
        said = np.where(given.evidence >= threshold, given.named, -1)
        outcome.tables |= {
            "variations": [
                {"factor": factor, "level": float(getattr(viewing, factor))} | measured[viewing]
                for factor, viewing in data.variations
            ],
            "items": rows_of(
                {
                    "name": test.names,
                    "target": [names[label] for label in given.category],
                    "answer": [names[label] for label in said],
                    "evidence": given.evidence.tolist(),
                    "iou": given.iou.round(6).tolist(),
                }
            ),
        }
        shown = range(min(4, len(test)))
        captions = [f"target: {names[given.category[row]]}" for row in shown]
        samples = Gallery.of("Sample displays", test.images(shown), captions, 4, 260)
        outcome.galleries = {"samples": samples} | outcome.galleries
        return outcome


def _measure(
    test: DisplaySet, found: Detections, threshold: float, classes: int
) -> dict[str, float]:
    given = answers(test.truth, found, len(test))
    said_yes = given.evidence >= threshold
    metrics = signal_detection(given.present, said_yes, given.named == given.category)
    if (hits := given.present & said_yes).any():
        metrics["location_accuracy"] = float((given.iou[hits] >= 0.5).mean())
    figures = coco_scores(test.truth, found, len(test), classes).figures
    return (
        metrics
        | {n: figures[n] for n in ("map", "map_50") if n in figures}
        | {"threshold": threshold}
    )

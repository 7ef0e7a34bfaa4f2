"""Visual search: is a member of a learned category there, which one, and where?"""

from typing import Any

import numpy as np
from lightning import Trainer
from torch import Tensor, nn

from tachisto.analysis.detection.boxes import Detections
from tachisto.analysis.detection.precision import coco_scores
from tachisto.analysis.detection.search import answers, best_threshold, signal_detection
from tachisto.data.search import NO_CATEGORY, DisplaySet, SearchDisplays, SingleShapes, Viewing
from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.models.searchers import SearchNet, ShapeByShape
from tachisto.records.files import rows_of
from tachisto.records.outcome import Gallery, Outcome
from tachisto.tasks.classification import Classification
from tachisto.tasks.detection import Detection
from tachisto.tasks.learning import Learner

_HEADLINE = [
    *("test/d_prime", "test/hit_rate", "test/false_alarm_rate"),
    *("test/category_accuracy", "test/map", "test/map_50"),
]


class _DetectorTraining(Learner):
    model: SearchNet

    def prepare(self, data: SearchDisplays) -> None:
        self.model.name_classes(data.classes)

    @property
    def learns_by_gradient(self) -> bool:
        return True

    def learn(self, trainer: Trainer, data: SearchDisplays) -> None:
        self.descend(trainer, data, validate=False)

    def body_and_head(self) -> tuple[nn.Module, nn.Module]:
        return self.model.body, self.model.head

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor], batch_idx: int) -> Tensor:
        loss = self.model.loss(*batch)
        self.tally("train/loss", loss, 1)
        return loss


class Search(Detection):
    """`SearchNet` learns from displays, and any other model from single shapes.

    `recipe` holds the settings of `Learner`.
    """

    def __init__(self, model: Encoder | SearchNet, **recipe: Any) -> None:
        super().__init__(model)
        if not isinstance(model, Encoder | SearchNet):
            raise InputError("Search needs model=search_net, or a classifier such as dot_net.")
        learner: Any = _DetectorTraining if isinstance(model, SearchNet) else Classification
        self.learner: Any = learner(model, **recipe)
        self.learner.methods = self.methods

    def prepare(self, data: SearchDisplays) -> None:  # type: ignore[override]
        if not isinstance(data, SearchDisplays):
            raise InputError("This task needs data=search_displays.")
        self._lessons = data if isinstance(self.model, SearchNet) else SingleShapes(data)
        self.learner.prepare(self._lessons)
        self.detector = (
            self.model
            if isinstance(self.model, SearchNet)
            else ShapeByShape(self.learner.classifier, data.classes)
        )

    @property
    def learns_by_gradient(self) -> bool:
        return self.learner.learns_by_gradient

    def learn(self, trainer: Trainer, data: SearchDisplays) -> None:
        self.learner.learn(trainer, self._lessons)

    def conduct(self, trainer: Trainer, data: SearchDisplays) -> Outcome:  # type: ignore[override]
        self.learn(trainer, data)
        test, found, self.score_threshold = self._view(trainer, data, data.viewing)
        outcome = self.score(data, test, found, data.classes, np.ones(len(data.classes), np.bool_))
        measured = {data.viewing: _measure(test, found, self.score_threshold, len(data.classes))}
        for _, viewing in data.variations:
            if viewing not in measured:
                measured[viewing] = _measure(*self._view(trainer, data, viewing), len(data.classes))
        outcome.metrics |= {f"test/{name}": v for name, v in measured[data.viewing].items()}
        outcome.metrics["val/threshold"] = outcome.metrics.pop("test/threshold")
        outcome.kind, outcome.headline = "search", _HEADLINE
        if "test/d_prime" not in outcome.metrics:
            outcome.notes.append("d′ needs displays with and without a target, and is left out.")
        given, names = answers(test.truth, found, len(test)), [*data.classes, NO_CATEGORY]
        said = np.where(given.evidence >= self.score_threshold, given.named, -1)
        outcome.tables |= {
            "curves": self.learner.curves,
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

    def _view(
        self, trainer: Trainer, data: SearchDisplays, viewing: Viewing
    ) -> tuple[DisplaySet, Detections, float]:
        """Test displays, their detections, and the threshold from validation displays like them."""
        test = data.sample(viewing, data.test_displays, "test")
        return test, self.detect(trainer, data, test), self.threshold(trainer, data, viewing)

    def threshold(self, trainer: Trainer, data: SearchDisplays, viewing: Viewing) -> float:
        val = data.sample(viewing, data.val_displays, "val")
        given = answers(val.truth, self.detect(trainer, data, val), len(val))
        return best_threshold(given.evidence, given.present)

    def learned_state(self) -> dict[str, Tensor]:
        return getattr(self.detector, "classifier", self.detector).state_dict()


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

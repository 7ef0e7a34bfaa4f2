"""One class an image."""

from typing import Any

import torch
from lightning import Trainer
from torch import Tensor, nn
from torch.nn import functional

from tachisto.analysis.invariance import nuisance_wins
from tachisto.data.labelled import Batch, LabelledImages
from tachisto.errors import InputError
from tachisto.models.classifier import Classifier, to_unit_range
from tachisto.models.encoder import Encoder
from tachisto.records.outcome import Outcome
from tachisto.tasks.classification_outcome import pool_folds, summarise
from tachisto.tasks.earlier_run import carry_on, trained_on
from tachisto.tasks.features import FrozenPart
from tachisto.tasks.graphs import Replayed
from tachisto.tasks.learning import Diverged, Learner

_BATCH_OF_FEATURES = 128


class Classification(Learner):
    """Tests the weights after the last step. Validation draws curves and calibrates.

    `recipe` holds the settings of `Learner`.
    """

    model: Encoder
    classifier: Classifier

    def __init__(self, model: Encoder, *args: Any, **recipe: Any) -> None:
        super().__init__(model, *args, **recipe)
        if not isinstance(model, Encoder):
            raise InputError(
                "This task needs a network or descriptor that gives features. For a class of your "
                "own: model=custom model.network._target_=..."
            )
        self._scores: list[Tensor] = []
        # The test images as the read-out sees them, where the data names a nuisance.
        self._embeddings: Tensor | None = None
        # How many of those are wanted, and how many are there so far.
        self._kept = self._filled = 0

    def prepare(self, data: LabelledImages) -> None:
        if not isinstance(data, LabelledImages):
            raise InputError("Classification needs labelled images, such as data=folder.")
        data.preferred_size = self.model.size
        data.setup()
        self.classifier = Classifier(self.model, len(data.classes))
        self.about_weights = {"classes": data.classes, "trained_on": trained_on(self.model, data)}
        self._notes = carry_on(self.classifier, data)
        if data.augment and not self.classifier.learns_by_gradient:
            raise InputError(
                f"model.head={self.model.head} sees each training image once, so augmentation "
                "would do nothing. Set augment=none, or model.head=linear."
            )

    @property
    def learns_by_gradient(self) -> bool:
        return self.classifier.learns_by_gradient

    def learn(self, trainer: Trainer, data: LabelledImages) -> None:
        if self.model.has_frozen_part:
            frozen = FrozenPart(self.model, trainer)
            if self.model.worth_storing:
                frozen.attach(
                    [s for n, s in data.splits.items() if n != "train" or not data.augment]
                )
            if self.model.fits_in_closed_form or not self.classifier.learns_by_gradient:
                train = data.splits["train"]
                labels = torch.from_numpy(train.labels).to(frozen.device)
                self.classifier.fit(frozen.gather(train), labels)
        if self.classifier.learns_by_gradient:
            with data.kept_on(trainer.strategy.root_device):
                self.descend(trainer, data, validate="val" in data.splits)

    def conduct(self, trainer: Trainer, data: LabelledImages) -> Outcome:
        self.learn(trainer, data)
        scores: dict[str, Tensor] = {}
        for name in ("val", "test"):
            if split := data.splits.get(name):
                self._scores, self._embeddings = [], None
                self._kept = len(split) if name == "test" and split.nuisance is not None else 0
                # No network runs on such a batch, and a larger one is a faster matrix product.
                ready = split.features is not None or not self.model.worth_storing
                least = _BATCH_OF_FEATURES if ready and not self.learns_by_gradient else 1
                loader = data.loader(name, batch_size=max(data.batch_size, least))
                trainer.test(self, loader, verbose=False)
                scores[name] = torch.cat(self._scores).cpu()
                if len(scores[name]) != len(data.splits[name]):
                    raise InputError("Every test image must be scored: limit no test batches.")
                if not scores[name].isfinite().all():
                    raise Diverged
        nearer = None
        if self._embeddings is not None and (nuisance := data.splits["test"].nuisance) is not None:
            embeddings, self._embeddings = self._embeddings.numpy(), None
            nearer = nuisance_wins(embeddings, data.splits["test"].labels, nuisance)
        outcome = summarise(data, scores, self.curves, self.classifier, nearer)
        outcome.notes += self._notes
        return outcome

    def pool(self, folds: list[Outcome]) -> Outcome:
        return pool_folds(folds)

    def learned_state(self) -> dict[str, Tensor]:
        return self.classifier.state_dict()

    def body_and_head(self) -> tuple[nn.Module, nn.Module]:
        return self.model, self.classifier.readout

    def forward(self, inputs: Tensor) -> Tensor:
        """Scores for a batch's inputs: uint8 images, or the frozen part's stored outputs."""
        return self.classifier.score(self._features(inputs))

    def _features(self, inputs: Tensor) -> Tensor:
        if inputs.dtype == torch.uint8:
            return self.model(to_unit_range(inputs))
        return self.model.learned_part(inputs)

    def on_train_start(self) -> None:
        alone = self.model.replayable and self.trainer.world_size == 1
        steps = self.trainer.estimated_stepping_batches if alone else 0
        self._replayed = Replayed(self.classifier, self.forward, steps)

    def on_train_end(self) -> None:
        del self._replayed  # and with it the memory of its graphs

    def _step(self, batch: Batch, scores: Tensor, split: str) -> Tensor:
        count = len(batch.labels)
        smoothing = self.label_smoothing if split == "train" else 0.0
        loss = functional.cross_entropy(scores, batch.labels, label_smoothing=smoothing)
        self.tally(f"{split}/loss", loss.detach() * count, count)
        self.tally(f"{split}/accuracy", (scores.argmax(dim=1) == batch.labels).sum(), count)
        return loss

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._step(batch, self._replayed(batch.inputs, self.global_step), "train")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._step(batch, self(batch.inputs), "val")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        features = self._features(batch.inputs).float()
        self._scores.append(self.classifier.score(features))
        if self._kept:
            if self._embeddings is None:
                self._embeddings, self._filled = torch.empty(self._kept, features.shape[1]), 0
            cosine = self.model.head == "nearest_cosine"
            places = slice(self._filled, self._filled + len(features))
            self._embeddings[places] = functional.normalize(features) if cosine else features
            self._filled = places.stop

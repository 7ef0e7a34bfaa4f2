"""One class an image."""

import math
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor
from torch.nn import functional

from tachisto.analysis.invariance import nuisance_wins
from tachisto.data.labelled import Batch, LabelledImages
from tachisto.errors import InputError
from tachisto.models.classifier import Classifier, to_unit_range
from tachisto.models.encoder import Encoder
from tachisto.records.outcome import Outcome
from tachisto.settings import checked
from tachisto.tasks.base import Task
from tachisto.tasks.batch_norm import ForgetInitialStatistics
from tachisto.tasks.classification_outcome import summarise
from tachisto.tasks.features import FrozenPart
from tachisto.tasks.optimisers import make_optimizer, warm_cosine


class Diverged(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the network's outputs are no longer finite. Lower task.lr.")


class Classification(Task):
    """Tests the weights after the last step. Validation only draws curves and selects nothing.

    `head_lr` is the new last layer's own rate. For Adam, `momentum` is β₁.
    """

    model: Encoder
    classifier: Classifier

    @checked
    def __init__(
        self,
        model: Encoder,
        optimizer: str = "adamw",
        lr: float = 1e-3,
        head_lr: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 1e-4,
        schedule: str = "cosine",
        label_smoothing: float = 0,
    ) -> None:
        super().__init__(model)
        if not isinstance(model, Encoder):
            raise InputError("Wrap your own network: model=custom model.network._target_=...")
        self.optimizer_kind, self.schedule = optimizer, schedule
        self.lr, self.head_lr = lr, head_lr or lr
        self.momentum, self.weight_decay = momentum, weight_decay
        self.label_smoothing = label_smoothing
        # By split: summed loss, correct answers and items, kept on the device during an epoch.
        self._tallies: dict[str, Tensor] = {}
        self._batches_trained = 0
        self._scores: list[Tensor] = []
        # The test images as the read-out sees them, where the data names a nuisance.
        self._embeddings: list[Tensor] | None = None

    def prepare(self, data: LabelledImages) -> None:
        if not isinstance(data, LabelledImages):
            raise InputError("Classification needs labelled images, such as data=folder.")
        data.preferred_size = self.model.size
        data.setup()
        self.classifier = Classifier(self.model, len(data.classes))
        if data.augment and not self.classifier.learns_by_gradient:
            raise InputError(
                f"model.head={self.model.head} sees each training image once, so augmentation "
                "would do nothing. Set augment=none, or model.head=linear."
            )

    def conduct(self, trainer: Trainer, data: LabelledImages) -> Outcome:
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
        if self.classifier.learns_by_gradient and trainer.max_epochs != 0:
            if "val" not in data.splits:
                trainer.limit_val_batches = 0
            trainer.fit(self, datamodule=data)
        scores: dict[str, Tensor] = {}
        for name in ("val", "test"):
            if name in data.splits:
                self._scores = []
                self._embeddings = None if data.splits[name].nuisance is None else []
                trainer.test(self, data.loader(name), verbose=False)
                scores[name] = torch.cat(self._scores).cpu()
                if len(scores[name]) != len(data.splits[name]):
                    raise InputError("Every test image must be scored: limit no test batches.")
                if not scores[name].isfinite().all():
                    raise Diverged
        outcome = summarise(data, scores, self.curves, self.classifier)
        if self._embeddings and (nuisance := data.splits["test"].nuisance) is not None:
            embeddings = torch.cat(self._embeddings).cpu().numpy()
            share = nuisance_wins(embeddings, data.splits["test"].labels, nuisance)
            if share is not None:
                outcome.metrics["test/other_class_nearer"] = share
        return outcome

    def learned_state(self) -> dict[str, Tensor]:
        return self.classifier.state_dict()

    def forward(self, inputs: Tensor) -> Tensor:
        """Scores for a batch's inputs: uint8 images, or the frozen part's stored outputs."""
        return self.classifier.score(self._features(inputs))

    def _features(self, inputs: Tensor) -> Tensor:
        if inputs.dtype == torch.uint8:
            return self.model(to_unit_range(inputs))
        return self.model.learned_part(inputs)

    def _step(self, batch: Batch, split: str) -> Tensor:
        scores = self(batch.inputs)
        smoothing = self.label_smoothing if split == "train" else 0.0
        loss = functional.cross_entropy(scores, batch.labels, label_smoothing=smoothing)
        correct = scores.argmax(dim=1) == batch.labels
        count = len(correct)
        tally = torch.stack([loss.detach() * count, correct.sum(), loss.new_tensor(count)])
        self._tallies[split] = self._tallies.get(split, 0) + tally
        return loss

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self._batches_trained += 1
        return self._step(batch, "train")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._step(batch, "val")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        features = self._features(batch.inputs).float()
        self._scores.append(self.classifier.score(features))
        if self._embeddings is not None:
            cosine = self.model.head == "nearest_cosine"
            self._embeddings.append(functional.normalize(features) if cosine else features)

    def on_validation_epoch_end(self) -> None:
        self._add_curve_point()

    def on_train_epoch_end(self) -> None:
        if not self.trainer.enable_validation:
            self._add_curve_point()

    def _add_curve_point(self) -> None:
        if "train" not in self._tallies:
            self._tallies = {}
            return
        row = {"epoch": round(self._batches_trained / self.trainer.num_training_batches, 4)}
        for split, tally in self._tallies.items():
            loss, correct, count = tally.tolist()
            if not math.isfinite(loss):
                raise Diverged
            row |= {f"{split}/loss": loss / count, f"{split}/accuracy": correct / count}
        self._tallies = {}
        self.curves.append(row)

    def configure_callbacks(self) -> Callback:
        return ForgetInitialStatistics()

    def configure_optimizers(self) -> Any:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.model.parameters() if p.requires_grad]},
            {"params": list(self.classifier.readout.parameters()), "lr": self.head_lr},
        ]
        # Lightning refuses to clip gradients for a fused optimiser under mixed precision.
        self.methods["fused_optimizer"] = fused = not self.trainer.gradient_clip_val
        optimizer = make_optimizer(
            self.optimizer_kind,
            groups,
            self.momentum,
            lr=self.lr,
            weight_decay=self.weight_decay,
            fused=fused,
        )
        if self.schedule == "constant":
            return optimizer
        schedule = warm_cosine(optimizer, int(self.trainer.estimated_stepping_batches))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

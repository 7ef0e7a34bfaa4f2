"""What tachisto's tasks have beyond a LightningModule."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning import LightningModule
from lightning.pytorch.plugins.io import TorchCheckpointIO

from tachisto.errors import InputError
from tachisto.models.checkpoints import read_state
from tachisto.models.description import build_described, description_of
from tachisto.records.outcome import Outcome


class Task(LightningModule):
    """Tests a model. A subclass that also trains it gives the usual hooks for that."""

    # To be raised when a change gives other results: runs of two versions are never pooled.
    method_version: ClassVar[int] = 1
    # The function that adds this task's sections to a report, or its dotted name.
    sections: ClassVar[Callable[..., Any] | str | None] = None
    # The dotted name of the function that reads its metrics' items from a stored run.
    item_means: ClassVar[str | None] = None

    def __init__(self, model: Any = None) -> None:
        super().__init__()
        if model is not None:
            self.model = model
        # Those that the heads were built for.
        self.classes: list[str] = []
        # The last whole test's tables and pictures, for a task that has more than it logs.
        self.outcome: Outcome | None = None
        # How the work was done, for the run's provenance.
        self.methods: dict[str, Any] = {}

    @property
    def learns_by_gradient(self) -> bool:
        return type(self).training_step is not Task.training_step

    @property
    def data(self) -> Any:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        self.adapt_to(self.data)

    def adapt_to(self, data: Any) -> None:
        """Refuses data that cannot work, and builds the heads. It may be called many times."""

    def use_classes(self, classes: list[str]) -> None:
        """Builds the heads for them, the first time."""
        if self.classes and self.classes != classes:
            raise InputError(
                f"This task was built for the classes {self.classes}, and these data have "
                f"{classes}. Use data with its classes, or make a new task of its model."
            )
        if not self.classes:
            self.classes = classes
            self.build_heads()

    def build_heads(self) -> None:
        """The layers whose size follows from `classes`."""

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        # One idle step, so that callbacks and checkpoints see a finished fit.
        self.trainer.should_stop = True

    def configure_optimizers(self) -> Any:
        return None

    def summarise(self) -> Outcome | None:
        """From what the test steps have gathered."""
        return None

    def on_test_epoch_end(self) -> None:
        whole = sum(self.trainer.num_test_batches) == len(self.trainer.test_dataloaders or ())
        self.outcome = self.summarise() if whole else None
        for name, value in self.outcome.metrics.items() if self.outcome else ():
            self.log(name, float(value), batch_size=1)

    def pool(self, folds: list[Outcome]) -> Outcome:
        """One outcome from those of `data.folds`."""
        raise InputError("This task cannot pool folds. Leave out data.folds.")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["classes"] = self.classes
        checkpoint["model"] = description_of(getattr(self, "model", None))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint.get("classes"):
            self.use_classes(checkpoint["classes"])

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Builds the model too, unless `model` is given."""
        checkpoint = TorchCheckpointIO().load_checkpoint(
            checkpoint_path, weights_only=kwargs.get("weights_only") is not False
        )
        if "rest" in checkpoint:
            checkpoint["state_dict"] = read_state(Path(checkpoint_path), checkpoint)
        if "model" not in kwargs and checkpoint.get("model"):
            with torch.random.fork_rng(devices=[]):
                untrained = "trained_on" in checkpoint
                kwargs["model"] = build_described(checkpoint["model"], untrained)
        torch.save(checkpoint, whole := io.BytesIO())
        whole.seek(0)
        return super().load_from_checkpoint(whole, *args, **kwargs)

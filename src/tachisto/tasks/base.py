"""What a run needs from a task."""

from typing import Any

import torch
from lightning import LightningModule, Trainer
from torch import Tensor

from tachisto.errors import InputError
from tachisto.records.files import Row
from tachisto.records.outcome import Outcome


def arithmetic_of(trainer: Trainer) -> list[object]:
    """What decides a network's rounding, and so belongs in the key of its cached outputs."""
    device = trainer.strategy.root_device.type
    return [trainer.precision, device, torch.__version__, torch.get_num_threads()]


class Task(LightningModule):
    """Knows no particular data set or model."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        # How the work was done, for the run's provenance.
        layout = "channels_last" if getattr(model, "channels_last", False) else "contiguous"
        self.methods: dict[str, Any] = {"memory_format": layout}
        # A row for each epoch, or each validation within one.
        self.curves: list[Row] = []
        # Stored beside `learned_state`: what a later run needs to know of those weights.
        self.about_weights: dict[str, Any] = {}

    def prepare(self, data: Any) -> None:
        """Set the data up, and refuse a pairing of data and model that cannot work."""
        raise NotImplementedError

    @property
    def learns_by_gradient(self) -> bool:
        """Whether `learn` has work that several devices can share."""
        return False

    def learn(self, trainer: Trainer, data: Any) -> None:
        """The part of `conduct` before the test."""

    def conduct(self, trainer: Trainer, data: Any) -> Outcome:
        """Learn what there is to learn, then test."""
        raise NotImplementedError

    def pool(self, folds: list[Outcome]) -> Outcome:
        """One outcome from those of `data.folds`."""
        raise InputError("This task cannot pool folds. Leave out data.folds.")

    def learned_state(self) -> dict[str, Tensor]:
        """The weights to store with the run; none for a task that learns nothing."""
        return {}

"""Keeps short trainings from being tested with BatchNorm's initial statistics."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn


class ForgetInitialStatistics(Callback):
    """A new BatchNorm layer starts with a variance of 1, which fades by only a tenth a step.

    After a few dozen steps it can still swamp the true variance, and a network that has learned
    then tests at chance. Here the running mean starts as a plain mean of the steps so far.
    """

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self._fresh = {
            module: module.momentum
            for module in task.modules()
            if isinstance(module, nn.modules.batchnorm._BatchNorm)
            and module.momentum
            and module.running_var is not None
            and bool((module.running_var == 1).all())
        }

    def on_train_batch_start(self, trainer: Trainer, *args: Any) -> None:
        for module, momentum in self._fresh.items():
            module.momentum = max(momentum, 1 / (trainer.global_step + 1))

"""Keeps short trainings from being tested with BatchNorm's initial statistics."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn


class ForgetInitialStatistics(Callback):
    """A new BatchNorm layer starts with a variance of 1, which fades by only a tenth a step.

    After a few dozen steps it can still swamp the true variance, and a network that has learned
    then tests at chance. Here the running mean starts as a plain mean of the steps so far.
    """

    def __init__(self) -> None:
        # By name, each new layer's own momentum.
        self._fresh: dict[str, float] = {}

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self._fresh |= {
            name: module.momentum
            for name, module in task.named_modules()
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.SyncBatchNorm)
            and module.training
            and module.momentum
            and module.running_var is not None
            and bool((module.running_var == 1).all())
        }
        self._layers: list[Any] = list(map(task.get_submodule, self._fresh))

    def on_train_batch_start(self, trainer: Trainer, *args: Any) -> None:
        for module, momentum in zip(self._layers, self._fresh.values(), strict=True):
            wanted = max(momentum, 1 / (trainer.global_step + 1))
            # None is another callback's, which is measuring the statistics afresh.
            if module.momentum not in (wanted, None):
                module.momentum = wanted

    def state_dict(self) -> dict[str, Any]:
        return self._fresh

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._fresh = state

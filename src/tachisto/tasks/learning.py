"""The base of tasks that learn by gradient: their optimiser and their learning curves."""

import math
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from tachisto.data.source import BatchOrder
from tachisto.errors import InputError
from tachisto.settings import checked
from tachisto.tasks.base import Task
from tachisto.tasks.batch_norm import ForgetInitialStatistics
from tachisto.tasks.checkpoints import EachEpoch
from tachisto.tasks.optimisers import make_optimizer, warm_cosine


class Diverged(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the network's outputs are no longer finite. Lower task.lr.")


class Learner(Task):
    """`head_lr` is the new last layer's own rate. For Adam, `momentum` is β₁."""

    @checked
    def __init__(
        self,
        model: Any,
        optimizer: str = "adamw",
        lr: float = 1e-3,
        head_lr: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 1e-4,
        schedule: str = "cosine",
        label_smoothing: float = 0,
    ) -> None:
        super().__init__(model)
        self.optimizer_kind, self.schedule = optimizer, schedule
        self.lr, self.head_lr = lr, head_lr or lr
        self.momentum, self.weight_decay = momentum, weight_decay
        self.label_smoothing = label_smoothing
        # By column of the curves: a sum that stays on the device during an epoch, and its items.
        self._sums: dict[str, Tensor] = {}
        self._items: dict[str, int] = {}
        self._batches_trained, self._weight = 0, 1.0
        # A checkpoint leaves out the frozen weights.
        self.strict_loading = False

    def body_and_head(self) -> tuple[torch.nn.Module, torch.nn.Module]:
        raise NotImplementedError

    def descend(self, trainer: Trainer, data: Any, validate: bool) -> None:
        if trainer.max_epochs != 0:
            if not validate:
                trainer.limit_val_batches = 0
            saved = next(
                (c.saved() for c in trainer.checkpoint_callbacks if isinstance(c, EachEpoch)), None
            )
            trainer.fit(self, datamodule=data, ckpt_path=saved, weights_only=True)

    def tally(self, column: str, total: Tensor, items: int) -> None:
        self._sums[column] = self._sums.get(column, 0) + total.detach()
        self._items[column] = self._items.get(column, 0) + items

    def on_fit_start(self) -> None:
        # Lightning leaves each module's mode as it is, and a partly frozen network starts in eval.
        self.train()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        self._batches_trained += 1
        if self.trainer.world_size > 1:
            order = getattr(self.trainer.train_dataloader, "sampler", None)
            if not isinstance(order, BatchOrder):
                raise InputError("Several devices need the batches of LabelledImages.loader.")
            self._weight = order.weight(batch_idx)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        super().backward(loss if self._weight == 1 else loss * self._weight, *args, **kwargs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["learner"] = self.curves, self._batches_trained
        for name, parameter in self.named_parameters(remove_duplicate=False):
            if not parameter.requires_grad:
                del checkpoint["state_dict"][name]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.curves[:], self._batches_trained = checkpoint["learner"]
        self.methods["resumed_after_epoch"] = checkpoint["epoch"] + 1

    def on_validation_epoch_end(self) -> None:
        self._add_curve_point()

    def on_train_epoch_end(self) -> None:
        if not self.trainer.enable_validation:
            self._add_curve_point()
        self._sums, self._items = {}, {}

    def _add_curve_point(self) -> None:
        means = {}
        for column, total in self._sums.items():
            both = torch.stack([total.float(), total.new_tensor(self._items[column]).float()])
            summed, items = self.trainer.strategy.reduce(both, reduce_op="sum").tolist()
            means[column] = summed / items
        self._sums, self._items = {}, {}
        if not all(map(math.isfinite, means.values())):
            raise Diverged
        if "train/loss" in means:
            epoch = round(self._batches_trained / self.trainer.num_training_batches, 4)
            self.curves.append({"epoch": epoch} | means)

    def configure_callbacks(self) -> Callback:
        return ForgetInitialStatistics()

    def configure_optimizers(self) -> Any:
        body, head = self.body_and_head()
        groups: list[dict[str, Any]] = [
            {"params": [p for p in body.parameters() if p.requires_grad]},
            {"params": list(head.parameters()), "lr": self.head_lr},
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

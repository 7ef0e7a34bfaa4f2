"""The base of tasks that learn by gradient: their optimiser and what they log of training."""

from typing import Annotated, Any, Literal

from lightning import Callback, Trainer
from pydantic import Field
from torch import Tensor, nn
from torchmetrics import MeanMetric

from tachisto.data.source import BatchOrder
from tachisto.settings import Positive, checked, plain
from tachisto.tasks.base import Task
from tachisto.tasks.batch_norm import ForgetInitialStatistics
from tachisto.tasks.optimisers import Maker, as_partial, make_optimizer, make_schedule, storable


class Diverged(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the network's outputs are no longer finite. Lower task.lr.")


def validates(trainer: Trainer) -> bool:
    """During a fit. Data without validation images give no batches."""
    unseen = trainer.val_dataloaders is None
    return trainer.enable_validation and (unseen or sum(trainer.num_val_batches) > 0)


def mean_metrics(*names: str) -> nn.ModuleDict:
    # Looking for NaN would make every step wait for a GPU.
    return nn.ModuleDict({name: MeanMetric(nan_strategy="disable") for name in names})


class Learner(Task):
    """`head_lr` is the new last layer's own rate. For Adam, `momentum` is β₁."""

    @checked
    def __init__(
        self,
        model: Any,
        optimizer: Maker = "adamw",
        lr: Positive = 1e-3,
        head_lr: Positive | None = None,
        momentum: Annotated[float, Field(ge=0, le=0.999)] = 0.9,
        weight_decay: Annotated[float, Field(ge=0, le=10)] = 1e-4,
        schedule: Maker = "cosine",
        label_smoothing: Annotated[float, Field(ge=0, le=0.9)] = 0,
        schedule_interval: Literal["step", "epoch"] | None = None,
    ) -> None:
        super().__init__(model)
        self.makers = {"optimizer": optimizer, "schedule": schedule}
        for setting, maker in self.makers.items():
            if isinstance(maker, str):
                as_partial(maker, setting)
        recipe = {
            **{setting: storable(maker) for setting, maker in self.makers.items()},
            **{"lr": lr, "head_lr": head_lr, "momentum": momentum, "weight_decay": weight_decay},
            **{"label_smoothing": label_smoothing, "schedule_interval": schedule_interval},
        }
        self.save_hyperparameters(plain(recipe))
        self.train_metrics: Any = mean_metrics("train/loss")
        self._weight = 1.0

    def body_and_head(self) -> tuple[nn.Module, nn.Module]:
        raise NotImplementedError

    def on_fit_start(self) -> None:
        # Lightning leaves each module's mode as it is, and a partly frozen network starts in eval.
        self.train()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        order = getattr(self.trainer.train_dataloader, "sampler", None)
        self._weight = order.weight(batch_idx) if isinstance(order, BatchOrder) else 1

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        super().backward(loss if self._weight == 1 else loss * self._weight, *args, **kwargs)

    def on_validation_epoch_end(self) -> None:
        self._log_training()

    def on_train_epoch_end(self) -> None:
        if not validates(self.trainer):
            self._log_training()
        for metric in self.train_metrics.values():
            metric.reset()

    def _log_training(self) -> None:
        """The means since the last time. Logging at each step would slow a small network's."""
        for name, metric in self.train_metrics.items():
            if metric.update_called:
                if not (mean := metric.compute()).isfinite():
                    raise Diverged
                self.log(name, mean, prog_bar=True, batch_size=1)
                metric.reset()

    def configure_callbacks(self) -> Callback:
        return ForgetInitialStatistics()

    def configure_optimizers(self) -> Any:
        if not self.learns_by_gradient:
            return None
        recipe, (body, head) = self.hparams, self.body_and_head()
        tuned, new = [p for p in body.parameters() if p.requires_grad], list(head.parameters())
        groups: list[dict[str, Any]] = [{"params": tuned + new}]
        if recipe["head_lr"]:
            groups = [{"params": tuned}] * bool(tuned) + [{"params": new, "lr": recipe["head_lr"]}]
        # Lightning refuses to clip gradients for a fused optimiser under mixed precision.
        fused = self.makers["optimizer"] in ("sgd", "adam", "adamw")
        fused &= not self.trainer.gradient_clip_val
        self.methods["fused_optimizer"] = fused
        settings = {name: recipe[name] for name in ("lr", "momentum", "weight_decay")}
        optimizer = make_optimizer(
            self.makers["optimizer"], groups, **settings, fused=fused or None
        )
        if self.makers["schedule"] == "constant":
            return optimizer
        steps, interval = self.trainer.estimated_stepping_batches, recipe["schedule_interval"]
        return [optimizer], [make_schedule(self.makers["schedule"], optimizer, steps, interval)]

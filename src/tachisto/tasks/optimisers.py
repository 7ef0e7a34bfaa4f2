"""Optimisers and learning-rate schedules: by name, or as a partial of any class."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import optim
from torch.optim import Optimizer, lr_scheduler

from tachisto.errors import InputError, unknown
from tachisto.settings import plain

# A name, a function that takes the parameters or the optimiser, or a config of one of torch's.
Maker = str | Callable[..., Any] | dict[str, Any]

_WARM_UP_SHARE = 0.1


def _classes(module: Any, base: type) -> dict[str, Any]:
    found = {name.lower(): getattr(module, name) for name in module.__all__}
    return {
        name: kind
        for name, kind in found.items()
        if isinstance(kind, type) and issubclass(kind, base) and kind is not base
    }


class WarmCosine(lr_scheduler.LRScheduler):
    """Rises over the first tenth of the steps, then falls to zero along a cosine."""

    def __init__(self, optimizer: Optimizer, total_steps: int) -> None:
        self.total_steps = total_steps
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        step, warm_up = self.last_epoch, math.ceil(_WARM_UP_SHARE * self.total_steps)
        angle = math.pi * (step - warm_up) / max(self.total_steps - warm_up, 1)
        factor = (step + 1) / warm_up if step < warm_up else (1 + math.cos(angle)) / 2
        # A fine-tuning callback may add groups on the way.
        groups = self.optimizer.param_groups
        return [group.setdefault("initial_lr", group["lr"]) * factor for group in groups]


_NAMED = {
    "optimizer": _classes(optim, Optimizer),
    "schedule": {"constant": lr_scheduler.ConstantLR, "cosine": WarmCosine}
    | _classes(lr_scheduler, lr_scheduler.LRScheduler),
}


def as_partial(maker: Maker, setting: str) -> partial[Any]:
    """`setting` is "optimizer" or "schedule"."""
    if callable(maker):
        return maker if isinstance(maker, partial) else partial(maker)
    keywords = {"_target_": maker} if isinstance(maker, str) else dict(maker)
    home, _, name = str(keywords.pop("_target_", "")).rpartition(".")
    if home and not home.startswith("torch.optim"):
        raise InputError(f"{home}.{name} is not torch's. Give it as a partial, in `{setting}=`.")
    if name.lower() not in _NAMED[setting]:
        raise unknown(setting, name, _NAMED[setting], setting=setting)
    return partial(_NAMED[setting][name.lower()], **keywords)


def storable(maker: Maker) -> Any:
    """A checkpoint with a partial in it would not load with `weights_only`."""
    if not callable(maker):
        return plain(maker)
    made = as_partial(maker, "")
    target = ".".join(getattr(made.func, part, "own") for part in ("__module__", "__name__"))
    if any(map(callable, made.keywords.values())):
        return {"_target_": f"own.{target}"}
    return {"_target_": target} | plain(made.keywords)


def _taken(make: partial[Any], **offered: Any) -> dict[str, Any]:
    parameters = inspect.signature(make).parameters
    return {k: v for k, v in offered.items() if k in parameters and k not in make.keywords}


def make_optimizer(
    maker: Maker, groups: list[dict[str, Any]], lr: float, momentum: float, **more: Any
) -> Optimizer:
    """One that is named takes the settings that it knows. A partial takes only a missing `lr`."""
    make = as_partial(maker, "optimizer")
    if not isinstance(maker, str):
        return make(groups, **_taken(make, lr=lr))
    if betas := inspect.signature(make).parameters.get("betas"):
        more["betas"] = momentum, betas.default[1]
    return make(groups, **_taken(make, lr=lr, momentum=momentum, **more))


def make_schedule(
    maker: Maker, optimizer: Optimizer, steps: float, interval: str | None
) -> dict[str, Any]:
    """As Lightning takes it. Without an `interval`, it steps as its own docs describe."""
    make = as_partial(maker, "schedule")
    if (length := _taken(make, total_steps=steps)) and not 0 <= steps < math.inf:
        raise InputError("This schedule needs an end. Set the Trainer's max_epochs or max_steps.")
    length = {} if "epochs" in make.keywords else {name: int(steps) for name in length}
    try:
        inspect.signature(make).bind(optimizer, **length)
    except TypeError as error:
        raise InputError(
            f"task.schedule: {error}. Give it with its settings, as in 'task.schedule="
            "{_target_:torch.optim.lr_scheduler.StepLR,_partial_:true,step_size:2}'."
        ) from None
    scheduler = make(optimizer, **length)
    each_step = bool(length) or isinstance(
        scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR
    )
    return {
        "scheduler": scheduler,
        "interval": interval or ("step" if each_step else "epoch"),
        "monitor": "val/loss",
    }

"""Makes the objects that a config names."""

import copy
import functools
import inspect
import json
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning import Callback, Trainer, seed_everything

from tachisto.errors import InputError, unknown
from tachisto.tasks.base import Task


def build(config: dict[str, Any], **extra: Any) -> Any:
    """Like Hydra's `instantiate`, with the constructor's own error in place of Hydra's wrapper."""
    try:
        # As a partial, because Hydra would copy the extra objects into a config.
        make = instantiate(config, _convert_="all", _partial_=True)
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(
            f"{error}\nA _target_ is module.Class, from an installed module or the working folder."
        ) from error
    try:
        inspect.signature(make).bind(**extra)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{config['_target_']} does not fit its config: {error.__cause__ or error}"
        ) from None
    return make(**extra)


@functools.lru_cache(maxsize=2)
def _pretrained(config: str) -> Any:
    return build(json.loads(config))


def forget_models() -> None:
    """Weights files may change between commands."""
    _pretrained.cache_clear()


def assemble(config: dict[str, Any]) -> tuple[Task, Any]:
    """A job's task and its data, set up and seeded."""
    seed_everything(config["seed"], verbose=False)
    if config["model"].get("weights", "random") == "random":
        model = build(config["model"])
    else:
        model = copy.deepcopy(_pretrained(json.dumps(config["model"])))
    augment = build(config["augment"])
    data = build(config["data"], seed=config["seed"], **({"augment": augment} if augment else {}))
    # Again, so that nothing depends on whether the model was built just now or copied.
    seed_everything(config["seed"] ^ 0x5EED5EED, verbose=False)
    task = build(config["task"], model=model)
    task.prepare(data)
    return task, data


def has_fast_bf16(device: str) -> bool:
    """Emulated bf16 works everywhere, but is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def make_trainer(settings: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    known = inspect.signature(Trainer).parameters
    for name in settings.keys() - known.keys():
        raise unknown("key", f"trainer.{name}", (f"trainer.{key}" for key in known))
    device = settings["accelerator"]
    if device in ("auto", "gpu"):
        available = torch.accelerator.current_accelerator(check_available=True)
        device = available.type if available else "cpu" if device == "auto" else "cuda"
    if not torch.get_device_module(device).is_available():
        raise InputError(f"This machine has no {device} device. Set trainer.accelerator=auto.")
    precision = settings["precision"]
    if precision == "auto":
        precision = "bf16-mixed" if has_fast_bf16(device) else "32-true"
    defaults: dict[str, Any] = {
        # CPU kernels repeat exactly as they are.
        "deterministic": "warn" if device == "cuda" else None,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    resolved = {"accelerator": device, "precision": precision, "enable_progress_bar": False}
    return Trainer(**(defaults | settings | resolved), callbacks=callbacks)

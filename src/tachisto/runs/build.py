"""Makes the objects that a config names."""

import copy
import inspect
import json
import logging
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from tachisto.errors import InputError, unknown
from tachisto.runs.targets import build
from tachisto.tasks.base import Task

# By config: the latest models whose weights owe nothing to the seed.
_pretrained: dict[str, Any] = {}
_shared: dict[str, Any] = {}


def _model(config: dict[str, Any]) -> Any:
    key = json.dumps(config)
    if key not in _pretrained:
        model = build(config)
        if not getattr(model, "weights_fingerprint", ""):
            return model
        if len(_pretrained) == 2:
            del _pretrained[next(iter(_pretrained))]
        _pretrained[key] = model
    return copy.deepcopy(_pretrained[key])


def forget_built() -> None:
    """Weights and data may change between commands."""
    _shared.clear()
    _pretrained.clear()


def make_data(config: dict[str, Any]) -> Any:
    """The last source is used again if it is `shareable`, as in a sweep of models."""
    key = json.dumps([config["data"], config["augment"], config["seed"]])
    if key not in _shared:
        _shared.clear()
        augment = build(config["augment"])
        data = build(
            config["data"], seed=config["seed"], **({"augment": augment} if augment else {})
        )
        if not getattr(data, "shareable", False):
            return data
        _shared[key] = data
    return _shared[key]


def assemble(config: dict[str, Any], data: Any = None) -> tuple[Task, Any]:
    """A job's task and its data, set up and seeded."""
    seed_everything(config["seed"], verbose=False)
    model = _model(config["model"])
    data = data or make_data(config)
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
    if device == "cuda":
        # cuDNN's default of TF32 keeps ten bits, which is not the float32 that a run records.
        torch.backends.cudnn.allow_tf32 = False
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


def quieten_libraries() -> None:
    """Lightning's advice on workers, loggers and modes is about choices made here on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")

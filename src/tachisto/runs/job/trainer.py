"""Makes Lightning's Trainer from a config."""

import inspect
import logging
import os
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, ProgressBar
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
)
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from tachisto.errors import InputError, unknown
from tachisto.tasks.precision import MixedTraining

_KEYS = inspect.signature(Trainer).parameters
# Lightning's advice on choices that are made here on purpose.
_ADVICE = ".*(returned `?None|but have no (logger|`validation_step`)|is not empty|ranks is zero)"


def hardware(settings: dict[str, Any]) -> tuple[str, str, int]:
    """The kind of device, the precision, and how many devices this machine is to use."""
    device, devices = settings.get("accelerator", "auto"), settings.get("devices", 1)
    if device in ("auto", "gpu"):
        available = torch.accelerator.current_accelerator(check_available=True)
        device = available.type if available else "cpu" if device == "auto" else "cuda"
    if device not in ("cpu", "cuda", "mps"):
        raise unknown("trainer.accelerator", device, ["auto", "cpu", "cuda", "gpu", "mps"])
    if not torch.get_device_module(device).is_available():
        raise InputError(f"This machine has no {device} device. Set trainer.accelerator=auto.")
    if devices in ("auto", -1):
        devices = torch.get_device_module(device).device_count()
    if (precision := settings.get("precision", "auto")) == "auto":
        # Emulated bf16 works everywhere, but is slower than float32. An old torch cannot tell.
        able: Any = getattr(torch.cpu, "get_capabilities", dict)
        fast = device == "cpu" and able().get("avx512_bf16")
        fast = fast or (
            device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        )
        precision = "bf16-mixed" if fast else "32-true"
    precision = {"32": "32-true", "64": "64-true"}.get(str(precision), precision)
    return device, precision, len(devices) if isinstance(devices, list) else devices


def is_a_rank() -> bool:
    """Whether this process is one of several that torchrun, srun or `ranks` has started."""
    return "LOCAL_RANK" in os.environ or int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


class _OwnTermination(Callback):
    """Lightning answers SIGTERM by exiting with status 0, which also stops Slurm's requeueing."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL

    def on_train_start(self, *args: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)

    def on_test_start(self, *args: Any) -> None:
        self.on_train_start()


def _listed(nodes: Any) -> list[Any]:
    nodes = list(nodes.values()) if isinstance(nodes, dict) else nodes
    return [node for node in (nodes if isinstance(nodes, list) else [nodes]) if node]


def make_trainer(
    config: dict[str, Any],
    own_callbacks: list[Callback],
    folder: Path | None = None,
    shared: bool = True,
    **fixed: Any,
) -> Trainer:
    """Its files go into `folder`. Unless the work can be `shared`, it takes the first device."""
    kind = get_object(config["trainer"].get("_target_", "lightning.Trainer"))
    for name in config["trainer"].keys() - {
        *_KEYS,
        *inspect.signature(kind).parameters,
        "_target_",
    }:
        raise unknown("key", f"trainer.{name}", (f"trainer.{key}" for key in _KEYS))
    device, precision, count = hardware(config["trainer"])
    try:
        trainer = {key: value for key, value in config["trainer"].items() if key != "_target_"}
        made = instantiate({"trainer": trainer, "callbacks": config["callbacks"]}, _convert_="all")
    except InstantiationException as error:
        raise InputError(str(error)) from error
    settings = made["trainer"]
    callbacks = _listed(made["callbacks"]) + _listed(settings.pop("callbacks", None))
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise InputError(f"{callback} is no callback. Give it as +callbacks.NAME._target_=...")
        if isinstance(callback, ModelCheckpoint) and not callback.dirpath and folder:
            callback.dirpath = str(folder / "checkpoints")
    if device == "cuda":
        # cuDNN's default of TF32 keeps ten bits, which is not the float32 that a run records.
        torch.backends.cudnn.allow_tf32 = False
        # Deterministic mode would else fill every new tensor, a launch each.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if isinstance(strategy := settings.get("strategy"), str):
        # The ranks are started already, so Lightning need not spawn or fork them.
        settings["strategy"] = re.sub("_(spawn|fork|notebook)", "", strategy)
    devices = count if device == "cpu" else settings.get("devices", 1)
    if not shared:
        settings |= {"strategy": "auto", "num_nodes": 1}
        devices = devices[:1] if isinstance(devices, list) else 1
    plugins = _listed(settings.pop("plugins", None))
    if not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        if not (shared and is_a_rank()):
            plugins.append(LightningEnvironment())
        elif "LOCAL_RANK" not in os.environ:
            plugins.append(SLURMEnvironment(auto_requeue=False))
    if any(str(type(plugin).__mro__).count("precision.Precision") for plugin in plugins):
        precision = None  # type: ignore[assignment]
    # Strategies that shard a network bring plugins of their own.
    sharded = re.search("fsdp|deepspeed|parallel", str(settings.get("strategy")).lower())
    if precision == "bf16-mixed" and settings.get("precision", "auto") == "auto" and not sharded:
        plugins.append(MixedTraining("bf16-mixed", device))
        precision = None  # type: ignore[assignment]
    defaults: dict[str, Any] = {
        # CPU kernels repeat exactly as they are.
        "deterministic": "warn" if device == "cuda" else None,
        "default_root_dir": folder,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        # A DataModule's would take its paths to W&B. Each logger gets the config instead.
        "enable_autolog_hparams": False,
        "logger": fixed.pop("logger", False),
    }
    resolved = {
        "accelerator": device,
        "precision": precision,
        "devices": devices,
        "plugins": plugins,
        "callbacks": [*callbacks, *own_callbacks, _OwnTermination()],
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_checkpointing": bool(own_callbacks),
    }
    try:
        return kind(**(defaults | settings | resolved | fixed))
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"Lightning refuses the trainer's settings: {error}") from error


@contextmanager
def quiet_libraries() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        warnings.filterwarnings("ignore", _ADVICE)
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        # A profiler prints its table through this one.
        logging.getLogger("lightning.pytorch.profilers").setLevel(logging.INFO)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)

"""Makes Lightning's Trainer from a config."""

import inspect
import logging
import signal
import threading
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from tachisto.errors import InputError, unknown
from tachisto.tasks.checkpoints import WholeFiles

_KEYS = inspect.signature(Trainer).parameters
# These belong to the run's own machinery.
_RESERVED = ("callbacks", "plugins", "strategy", "num_nodes", "use_distributed_sampler")


def has_fast_bf16(device: str) -> bool:
    """Emulated bf16 works everywhere, but is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def device_count(settings: dict[str, Any]) -> int:
    devices = settings["devices"]
    return devices if isinstance(devices, int) else len(devices)


class _OwnTermination(Callback):
    """Lightning answers SIGTERM by exiting with status 0, which also stops Slurm's requeueing."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL

    def on_train_start(self, *args: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)

    def on_test_start(self, *args: Any) -> None:
        self.on_train_start()


def make_trainer(
    settings: dict[str, Any], callbacks: list[Callback], as_rank: bool = False
) -> Trainer:
    """On the first of the devices, unless this process is one rank of several."""
    for name in settings.keys() - _KEYS.keys():
        raise unknown("key", f"trainer.{name}", (f"trainer.{key}" for key in _KEYS))
    for name in _RESERVED:
        if name in settings and (name, settings[name]) != ("strategy", "ddp"):
            raise InputError(f"Leave out trainer.{name}. For DDP, set trainer.devices alone.")
    device, devices = settings["accelerator"], settings["devices"]
    if device in ("auto", "gpu"):
        available = torch.accelerator.current_accelerator(check_available=True)
        device = available.type if available else "cpu" if device == "auto" else "cuda"
    if not torch.get_device_module(device).is_available():
        raise InputError(f"This machine has no {device} device. Set trainer.accelerator=auto.")
    if device == "cpu":
        devices = device_count(settings)
    elif (highest := devices if isinstance(devices, int) else max(devices) + 1) > (
        present := torch.get_device_module(device).device_count()
    ):
        raise InputError(f"trainer.devices needs {highest} devices, and there are {present}.")
    precision = settings["precision"]
    if precision == "auto":
        precision = "bf16-mixed" if has_fast_bf16(device) else "32-true"
    if device == "cuda":
        # cuDNN's default of TF32 keeps ten bits, which is not the float32 that a run records.
        torch.backends.cudnn.allow_tf32 = False
        # Deterministic mode would else fill every new tensor, a launch each.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    defaults: dict[str, Any] = {
        # CPU kernels repeat exactly as they are.
        "deterministic": "warn" if device == "cuda" else None,
        "logger": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    resolved = {
        "accelerator": device,
        "precision": precision,
        "devices": devices if as_rank else 1 if isinstance(devices, int) else devices[:1],
        "strategy": "ddp" if as_rank else "auto",
        "use_distributed_sampler": False,
        "enable_progress_bar": False,
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        # Not Slurm's environment, in which Lightning would take over ranks and requeueing.
        "plugins": [LightningEnvironment(), WholeFiles()],
    }
    return Trainer(**(defaults | settings | resolved), callbacks=[*callbacks, _OwnTermination()])


def quieten_libraries() -> None:
    """Lightning's advice on workers, loggers and modes is about choices made here on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")

"""What a run was made with, beyond its config."""

import functools
import importlib.metadata
import os
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_object
from lightning import Trainer

from tachisto.analysis.intervals import Design
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.models.encoder import tensor_fingerprint
from tachisto.records.run import flatten

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES: tuple[str, ...] = (
    "tachisto",
    "torch",
    "torchvision",
    "lightning",
    "timm",
    "numpy",
    "pillow",
)
# Only some studies' numbers depend on these, and the last is an extra.
_LIBRARIES += ("scipy", "opencv-python-headless", "hotcoco", "nltk", "sacrebleu", "transformers")
_unsaved: dict[Any, str] = {}


@functools.cache
def _versions() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _LIBRARIES)
    versions = {name: own.version for name, own in zip(_LIBRARIES, found, strict=True) if own}
    return versions | {"python": platform.python_version()}


@functools.cache
def _own_code() -> str:
    # The report only shows results, so changing it leaves them valid.
    files = {file for file in _PACKAGE.rglob("*.py") if file.parent.name != "report"}
    return fingerprint(source_fingerprint(files), _versions())


def _users_code(config: dict[str, Any]) -> str:
    targets = [value for key, value in flatten(config).items() if key.endswith("_target_")]
    modules, unsaved = [], []
    for target in (target for target in targets if not target.startswith("tachisto.")):
        thing, parts = get_object(target), target.split(".")
        named = [".".join(parts[:end]) for end in range(1, len(parts))]
        modules += [*named, getattr(thing, "__module__", None) or named[0]]
        if not source_files(named):
            # A notebook's class has no file to compare, so it is known in this process alone.
            unsaved.append(_unsaved.setdefault(thing, os.urandom(8).hex()))
    return fingerprint(source_fingerprint(source_files(modules)), unsaved)


def bare_provenance() -> dict[str, Any]:
    """What is known of a run that could not be built."""
    return {
        "started": datetime.now(UTC).isoformat(),
        "versions": _versions(),
        "platform": platform.platform(),
        "device": None,
        "precision": None,
        "fingerprints": {},
    }


def _design(data: Any) -> Design:
    if data.fingerprint == "generated":
        return "generated"
    return "folds" if data.folds else "fixed" if data.fixed_test else "resampled"


def provenance(config: dict[str, Any], model: Any, data: Any, trainer: Trainer) -> dict[str, Any]:
    device = trainer.strategy.root_device
    return bare_provenance() | {
        "device": device.type,
        "device_name": torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else platform.machine(),
        "threads": torch.get_num_threads(),
        "precision": trainer.precision,
        "design": _design(data),
        "fingerprints": {
            "data": data.fingerprint,
            "split": data.split_fingerprint(),
            "weights": model.weights_fingerprint or None,
            "source": getattr(model, "source_fingerprint", "") or model.weights_fingerprint or None,
            "initial_weights": model.weights_fingerprint
            or tensor_fingerprint(model.state_dict().values()),
            "code": fingerprint(_own_code(), _users_code(config))[:8],
        },
    }

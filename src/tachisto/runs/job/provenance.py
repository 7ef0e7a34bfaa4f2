"""What a run was made with, beyond its config."""

import functools
import importlib.metadata
import os
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.utils import get_object

from tachisto.analysis.intervals import Design
from tachisto.fingerprints import content_fingerprint, fingerprint, source_files, source_fingerprint
from tachisto.records.identity import flatten, paths_by_content
from tachisto.runs.job.config import Job

if TYPE_CHECKING:
    from tachisto.runs.job.build import Parts

_LIBRARIES = (
    *("tachisto", "torch", "torchvision", "lightning", "timm", "numpy", "pillow", "scipy"),
    *("opencv-python-headless", "hotcoco", "nltk", "sacrebleu", "transformers", "torchmetrics"),
)
_unsaved: dict[Any, str] = {}


@functools.cache
def _versions() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _LIBRARIES)
    versions = {name: own.version for name, own in zip(_LIBRARIES, found, strict=True) if own}
    return versions | {"python": platform.python_version()}


def _users_code(config: dict[str, Any]) -> str | None:
    modules, unsaved = [], []
    for key, target in flatten(config | {"logger": None}).items():
        if key.endswith("_target_") and (parts := target.split("."))[0] not in _LIBRARIES:
            thing = get_object(target)
            named = [".".join(parts[:end]) for end in range(1, len(parts))]
            modules += [*named, getattr(thing, "__module__", None) or named[0]]
            if not source_files(named):
                # A notebook's class has no file to compare, so it is known in this process alone.
                unsaved.append(_unsaved.setdefault(thing, os.urandom(8).hex()))
    return fingerprint(source_fingerprint(source_files(modules)), unsaved)[:8] if modules else None


def bare_provenance(job: Job) -> dict[str, Any]:
    """What is known of a run that could not be built."""
    return {
        "started": datetime.now(UTC).isoformat(),
        "queued": job.queued,
        "versions": _versions(),
        "platform": platform.platform(),
        "device": None,
        "precision": None,
        "incidental": job.incidental,
        "fingerprints": {},
    }


def _design(data: Any) -> Design:
    if getattr(data, "fingerprint", "") == "generated":
        return "generated"
    if getattr(data, "fixed_test", None) is None:
        return "resampled"
    return "folds" if getattr(data, "folds", 0) else "fixed" if data.fixed_test else "resampled"


@functools.lru_cache(maxsize=8)
def _content(path: str, command: str) -> str:
    return content_fingerprint(Path(path))


def _files_of_plain_data(job: Job) -> dict[str, str]:
    """By key, the content of each file or folder that a plain DataModule's config names."""
    return {
        key: _content(value, job.queued.partition(" ")[0])
        for key, value in flatten(job.config["data"], "data.").items()
        if isinstance(value, str) and value and os.path.exists(value)  # noqa: PTH110
        if not job.study_folder.is_relative_to(Path(value).resolve())
        if Path(value).is_file() or any(Path(value).iterdir())
    }


def provenance(job: Job, parts: "Parts", device: str, precision: str) -> dict[str, Any]:
    import torch

    from tachisto.models.encoder import tensor_fingerprint

    model, data, _ = parts
    files = {} if hasattr(data, "fingerprint") else _files_of_plain_data(job)
    weights, code = getattr(model, "weights_fingerprint", None) or None, _users_code(job.config)
    raised = [
        f"{type(part).__name__} {version}"
        for part in parts
        if (version := getattr(part, "method_version", 1)) != 1
    ]
    known = {
        "data": fingerprint(files) if files else getattr(data, "fingerprint", None) or None,
        "weights": weights,
        "source": getattr(model, "source_fingerprint", None) or weights,
        "code": code,
        "method": ", ".join(raised) or None,
    }
    if code and hasattr(data, "split_fingerprint"):
        known["split"] = data.split_fingerprint()
    if code and model is not None:
        state = (t for t in model.state_dict().values() if not torch.nn.parameter.is_lazy(t))
        known["initial_weights"] = weights or tensor_fingerprint(state)
    return bare_provenance(job) | {
        "device": device,
        "device_name": torch.cuda.get_device_name() if device == "cuda" else platform.machine(),
        "threads": torch.get_num_threads(),
        "precision": precision,
        "memory_format": "channels_last" if getattr(model, "channels_last", 0) else "contiguous",
        "design": _design(data),
        "paths": paths_by_content(job.config, known) | dict.fromkeys(files, "data.fingerprint"),
        "fingerprints": known,
    }

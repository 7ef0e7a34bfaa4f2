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
from tachisto.records.identity import flatten, own_manipulations, paths_by_content
from tachisto.runs.job.config import Job

if TYPE_CHECKING:
    from tachisto.runs.job.build import Parts

_LIBRARIES = (
    *("tachisto", "torch", "torchvision", "lightning", "timm", "numpy", "pillow", "scipy"),
    *("opencv-python-headless", "hotcoco", "nltk", "sacrebleu", "transformers", "torchmetrics"),
    "onnxruntime",
)
_unsaved: dict[Any, str] = {}


@functools.cache
def _versions() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _LIBRARIES)
    versions = {name: own.version for name, own in zip(_LIBRARIES, found, strict=True) if own}
    return versions | {"python": platform.python_version()}


def _users_code(config: dict[str, Any]) -> str | None:
    modules = [name.rpartition(".")[0] for name in own_manipulations(config["task"])]
    unsaved = []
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


def _named_files(job: Job, section: str, folders: bool) -> dict[str, list[str]]:
    """By key, the existing files, and perhaps folders, that the user's own classes are given."""

    def counts(text: Any) -> bool:
        if not (isinstance(text, str) and text and os.path.exists(text)):  # noqa: PTH110
            return False
        if (path := Path(text).resolve()).is_file():
            return True
        return folders and not job.study_folder.is_relative_to(path) and any(path.iterdir())

    flat, found = flatten(job.config[section], f"{section}."), {}
    own = tuple(
        key.removesuffix("_target_")
        for key, target in flat.items()
        if key.endswith("._target_") and not target.startswith("tachisto.")
    )
    for key, value in flat.items():
        listed = value if isinstance(value, list) else [value]
        if (
            key.startswith(own)
            and key not in job.incidental
            and listed
            and all(map(counts, listed))
        ):
            found[key] = listed
    return found


def _contents(job: Job, files: dict[str, list[str]]) -> dict[str, list[str]]:
    command = job.queued.partition(" ")[0]
    return {key: [_content(path, command) for path in paths] for key, paths in files.items()}


def provenance(job: Job, parts: "Parts", device: str, precision: str) -> dict[str, Any]:
    import torch

    from tachisto.models.encoder import tensor_fingerprint

    model, data, task = parts
    files = {} if hasattr(data, "fingerprint") else _named_files(job, "data", folders=True)
    if any(Path(path).is_dir() for paths in files.values() for path in paths):
        data.setup("fit")  # It may write a cache of its own there.
    # A folder that is named here is as likely to be for output.
    loaded = _named_files(job, "model", folders=False) | _named_files(job, "task", folders=False)
    weights, code = getattr(model, "weights_fingerprint", None) or None, _users_code(job.config)
    source = getattr(model, "source_fingerprint", None) or weights
    if loaded:
        weights, source = (fingerprint(own, _contents(job, loaded)) for own in (weights, source))
    raised = [
        f"{type(part).__name__} {version}"
        for part in parts
        if (version := getattr(part, "method_version", 1)) != 1
    ]
    known = {
        "data": fingerprint(_contents(job, files))
        if files
        else getattr(data, "fingerprint", None) or None,
        "weights": weights,
        "source": source,
        "code": code,
        "method": ", ".join(raised) or None,
    }
    if code and hasattr(data, "split_fingerprint"):
        known["split"] = data.split_fingerprint()
    if code:
        state = (task if model is None else model).state_dict().values()
        known["initial_weights"] = tensor_fingerprint(
            t for t in state if isinstance(t, torch.Tensor) and not torch.nn.parameter.is_lazy(t)
        )
    return bare_provenance(job) | {
        "device": device,
        "device_name": torch.cuda.get_device_name() if device == "cuda" else platform.machine(),
        "threads": torch.get_num_threads(),
        "precision": precision,
        "memory_format": "channels_last" if getattr(model, "channels_last", 0) else "contiguous",
        "design": _design(data),
        "paths": paths_by_content(job.config, known)
        | dict.fromkeys(files, "data.fingerprint")
        | dict.fromkeys(loaded, "model.fingerprint"),
        "fingerprints": known,
    }

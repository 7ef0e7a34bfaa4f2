"""Saves the weights that a run was tested with."""

import io
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning import LightningModule

from tachisto.fingerprints import fingerprint
from tachisto.models.checkpoints import FROZEN
from tachisto.records.files import write_whole

# By study and weights: the file of frozen weights that this process wrote.
_frozen_files: dict[str, Path] = {}


def frozen_names(task: LightningModule) -> list[str]:
    """Of the pretrained weights that do not learn, and so need no saving with each run or epoch."""
    model: Any = getattr(task, "model", None)
    if not getattr(model, "weights_fingerprint", ""):
        return []
    fixed = {weight for weight in model.parameters() if not weight.requires_grad}
    return [name for name, own in task.named_parameters(remove_duplicate=False) if own in fixed]


def _save(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    torch.save(content, buffer := io.BytesIO())
    write_whole(path, buffer.getbuffer())


def save_weights(path: Path, task: Any) -> None:
    """Pretrained weights that stayed frozen go beside it, in a file that a sweep's runs share."""
    state = {name: tensor.cpu() for name, tensor in task.state_dict().items()}
    frozen = {name: state.pop(name) for name in frozen_names(task)}
    checkpoint = {
        "state_dict": state,
        "hyper_parameters": dict(task.hparams),
        "pytorch-lightning_version": lightning.__version__,
    }
    task.on_save_checkpoint(checkpoint)
    _save(path, checkpoint | ({"rest": FROZEN} if frozen else {}))
    if frozen:
        key = fingerprint(str(path.parents[2]), task.model.weights_fingerprint, list(frozen))
        try:
            path.with_name(FROZEN).hardlink_to(_frozen_files[key])
        except (KeyError, OSError):  # The first of its kind, or a disk without links.
            _save(path.with_name(FROZEN), frozen)
            _frozen_files[key] = path.with_name(FROZEN)

"""Saves a run's weights: at its end, and after each epoch, to go on from after an interruption."""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from tachisto.fingerprints import fingerprint
from tachisto.models.weights import FROZEN
from tachisto.records.files import write_whole
from tachisto.stimuli.draws import subseed
from tachisto.tasks.base import Task

# A last epoch shorter than this is quicker to repeat than to save in every run.
_WORTH_SAVING_SECONDS = 5
# By study and weights: the file of frozen weights that this process wrote.
_frozen_files: dict[str, Path] = {}


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    """Whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    torch.save(content, buffer := io.BytesIO())
    write_whole(path, buffer.getbuffer())


def save_learned(path: Path, task: Task) -> None:
    """Pretrained weights that stayed frozen go beside it, in a file that a sweep's runs share."""
    state = task.learned_state()
    if not state:
        return
    source = task.model.weights_fingerprint
    fixed = {p.data_ptr() for p in task.model.parameters() if source and not p.requires_grad}
    frozen = {name: tensor for name, tensor in state.items() if tensor.data_ptr() in fixed}
    own = {name: tensor.cpu() for name, tensor in state.items() if name not in frozen}
    save_tensors(
        path, {"state_dict": own} | task.about_weights | ({"rest": FROZEN} if frozen else {})
    )
    if frozen:
        key, rest = fingerprint(str(path.parents[2]), source, list(frozen)), path.with_name(FROZEN)
        try:
            rest.hardlink_to(_frozen_files[key])
        except (KeyError, OSError):  # The first of its kind, or a disk without links.
            save_tensors(rest, {name: tensor.cpu() for name, tensor in frozen.items()})
            _frozen_files[key] = rest


class WholeFiles(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        save_tensors(Path(path), checkpoint)


class EachEpoch(Checkpoint):
    """Saves to `path` after each epoch. With `always`, after a short last one too."""

    def __init__(self, seed: int, path: Path | None = None, always: bool = False) -> None:
        self.seed, self.path, self.always = seed, path, always

    def saved(self) -> Path | None:
        if self.path is None or not self.path.exists():
            return None
        # Torch does not check its archives' checksums.
        try:
            with zipfile.ZipFile(self.path) as archive:
                return None if archive.testzip() else self.path
        except zipfile.BadZipFile:
            return None

    def on_train_epoch_start(self, trainer: Trainer, task: LightningModule) -> None:
        # Dropout's draws then owe nothing to where the process began.
        stream = f"epoch {trainer.current_epoch} rank {trainer.global_rank}"
        seed_everything(subseed(self.seed, stream) % 2**32, verbose=False)
        self._began = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        last = trainer.current_epoch + 1 == trainer.max_epochs
        short = time.perf_counter() - self._began < _WORTH_SAVING_SECONDS
        if self.path and (self.always or not (last and short)):
            trainer.save_checkpoint(self.path)

"""Lets an interrupted training go on from its last whole epoch, to the very same result."""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from tachisto.records.files import write_whole
from tachisto.stimuli.draws import subseed

# A last epoch shorter than this is quicker to repeat than to save in every run.
_WORTH_SAVING_SECONDS = 5


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    """Whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    torch.save(content, buffer := io.BytesIO())
    write_whole(path, buffer.getbuffer())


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

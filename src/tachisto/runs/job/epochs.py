"""Keeps each epoch's point of the learning curves, and a checkpoint to go on from."""

import time
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint

from tachisto.records.files import Row
from tachisto.runs.job.weights import frozen_names
from tachisto.stimuli.draws import subseed
from tachisto.tasks.learning import validates

# A last epoch shorter than this is quicker to repeat than to save in every run.
_WORTH_SAVING_SECONDS = 5


def _logged(trainer: Trainer) -> dict[str, float]:
    return {n: float(v) for n, v in sorted(trainer.callback_metrics.items()) if n != "epoch"}


class EachEpoch(Checkpoint):
    """Saves to `path` after each epoch. With `always`, after a short last one too."""

    def __init__(self, seed: int, path: Path, always: bool) -> None:
        self.seed, self.path, self.always = seed, path, always
        # A row for each validation, or else for each epoch, of all that was logged by then.
        self.curves: list[Row] = []
        # How many have been trained, as a fraction. None outside the training.
        self.epochs: float | None = None
        self.resumed_after = self._batches = 0
        # All that had been logged at the end of the latest epoch.
        self.latest: dict[str, float] = {}
        self._saving = False

    def saved(self) -> Path | None:
        """Unless it is damaged, or a better checkpoint that it knows of has gone."""
        try:
            # Torch does not check its archives' checksums.
            with zipfile.ZipFile(self.path) as archive:
                if archive.testzip():
                    return None
        except (zipfile.BadZipFile, OSError):
            return None
        states = torch.load(self.path, "cpu", weights_only=True, mmap=True)["callbacks"].values()
        best = [Path(path) for state in states if (path := state.get("best_model_path"))]
        # In a copy of a study, that would be the original's.
        copied = any("runs" in path.parts and self.path.parent not in path.parents for path in best)
        return self.path if all(path.exists() for path in best) and not copied else None

    def _reseed(self, trainer: Trainer, epoch: int) -> None:
        # Dropout and shuffling then owe nothing to where the process began.
        stream = f"epoch {epoch} rank {trainer.global_rank}"
        seed_everything(subseed(self.seed, stream) % 2**32, verbose=False)

    def on_fit_start(self, trainer: Trainer, task: LightningModule) -> None:
        # A resumed epoch's DataLoader makes its draws before that epoch's own hook.
        if self.resumed_after:
            self._reseed(trainer, self.resumed_after)

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        # Lightning steps these after an epoch's checkpoint is saved, and not when it resumes.
        for own in trainer.lr_scheduler_configs if self.resumed_after else ():
            due = own.interval == "epoch" and self.resumed_after % own.frequency == 0
            if own.reduce_on_plateau and due and own.monitor in self.latest:
                own.scheduler.step(self.latest[own.monitor])  # type: ignore[arg-type]

    def on_train_epoch_start(self, trainer: Trainer, task: LightningModule) -> None:
        if not self.resumed_after or trainer.current_epoch > self.resumed_after:
            self._reseed(trainer, trainer.current_epoch)
        self._began, self._batches = time.perf_counter(), 0
        self.epochs = trainer.current_epoch

    def on_train_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        self._batches += 1
        self.epochs = round(trainer.current_epoch + self._batches / trainer.num_training_batches, 4)

    def _is_noted(self) -> bool:
        return bool(self.curves) and self.curves[-1]["epoch"] == self.epochs

    def _note(self, trainer: Trainer) -> None:
        if self._is_noted():
            self.curves.pop()
        self.curves.append({"epoch": self.epochs} | _logged(trainer))

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        if self.epochs is not None:
            self._note(trainer)

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.num_training_batches == float("inf"):
            self.epochs = trainer.current_epoch + 1
        if not validates(trainer) or self._is_noted():
            self._note(trainer)
        self.latest = _logged(trainer)
        last = trainer.current_epoch + 1 == trainer.max_epochs
        short = time.perf_counter() - self._began < _WORTH_SAVING_SECONDS
        # A checkpoint does not say that training was stopped, so that epoch is done again.
        skip = trainer.should_stop or (last and short and not self.always)
        if not trainer.strategy.broadcast(bool(skip)):
            self._saving = True
            trainer.save_checkpoint(partial := self.path.with_name(f".{self.path.name}.partial"))
            self._saving = False
            if trainer.is_global_zero:
                partial.replace(self.path)

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        self.epochs = None

    def on_save_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._saving:
            checkpoint["curves"], checkpoint["latest"] = self.curves, self.latest
            # The config gives these again, and they may need a pickle.
            for key in ("hyper_parameters", "datamodule_hyper_parameters"):
                checkpoint.pop(key, None)
            for name in frozen_names(task):
                del checkpoint["state_dict"][name]

    def on_load_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if "curves" in checkpoint:
            self.curves[:], self.resumed_after = checkpoint["curves"], checkpoint["epoch"] + 1
            self.latest = checkpoint["latest"]
            # In another folder, such as this command's own, it would forget its best score.
            for own in trainer.checkpoint_callbacks:
                state = checkpoint["callbacks"].get(own.state_key, {})
                if isinstance(own, ModelCheckpoint) and state.get("best_model_path"):
                    own.dirpath = state["dirpath"]

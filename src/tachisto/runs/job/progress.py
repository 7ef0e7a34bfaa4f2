"""Shows a run's progress. Lightning's own bar would slow a small network's step."""

import sys
from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm

from tachisto.records.files import Row
from tachisto.report.wandb.mirror import LiveRun


class Progress(Callback):
    """A bar on a terminal; a line an epoch in a log file."""

    def __init__(self, shown: bool, curves: list[Row], live: LiveRun) -> None:
        """`live` is told of the rows of `curves` that an earlier attempt made."""
        self.shown, self.curves, self.live = shown, curves, live
        self._passed_on = 0
        self._bar: tqdm[Any] = tqdm(disable=True)

    def _open(self, title: str, steps: float) -> None:
        disable = None if self.shown else True
        self._bar = tqdm(desc=f"  {title}", total=steps, leave=False, disable=disable, delay=0.3)

    def _show_rows(self) -> None:
        for row in self.curves[self._passed_on :]:
            text = ", ".join(f"{name} {value:.4g}" for name, value in row.items())
            self._bar.set_postfix_str(text, refresh=False)
            if self.shown and self._bar.disable:
                print(f"  {text}", file=sys.stderr)
        self._passed_on = len(self.curves)

    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        self.shown &= trainer.progress_bar_callback is None
        for row in self.curves:
            self.live.log_epoch(row)
        self._open("Training", trainer.estimated_stepping_batches)

    # A row is whole only after the callbacks' end of epoch, so it is picked up next.
    def on_train_batch_start(self, trainer: Trainer, task: Any, *args: Any) -> None:
        self._show_rows()

    def on_train_end(self, trainer: Trainer, task: Any) -> None:
        self._show_rows()
        self._bar.close()

    def on_test_start(self, trainer: Trainer, task: Any) -> None:
        self._open("Testing", sum(trainer.num_test_batches))

    def on_train_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.update()

    def on_test_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.update()

    def on_test_end(self, *args: Any) -> None:
        self._bar.close()

    def on_exception(self, *args: Any) -> None:
        self._bar.close()

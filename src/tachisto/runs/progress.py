"""Shows a run's progress, and passes each finished epoch on."""

import sys
from collections.abc import Callable
from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm

from tachisto.records.files import Row


class Progress(Callback):
    """A bar on a terminal; a line an epoch in a log file."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.listeners: list[Callable[[Row], None]] = []
        self._passed_on = 0
        self._bar: tqdm[Any] = tqdm(disable=True)

    def _open(self, title: str, steps: float) -> None:
        disable = None if self.shown else True
        self._bar = tqdm(desc=f"  {title}", total=steps, leave=False, disable=disable, delay=0.3)

    def pass_on(self, curves: list[Row]) -> None:
        for row in curves[self._passed_on :]:
            for listener in self.listeners:
                listener(row)
            text = ", ".join(f"{name} {value:.4g}" for name, value in row.items())
            self._bar.set_postfix_str(text, refresh=False)
            if self.shown and self._bar.disable:
                print(f"  {text}", file=sys.stderr)
        self._passed_on = len(curves)

    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        self._open("Training", trainer.estimated_stepping_batches)

    # A task adds its row after the callbacks' end of epoch, so the row is picked up next.
    def on_train_batch_start(self, trainer: Trainer, task: Any, *args: Any) -> None:
        self.pass_on(task.curves)

    def on_train_end(self, trainer: Trainer, task: Any) -> None:
        self.pass_on(task.curves)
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

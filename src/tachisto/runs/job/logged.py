"""Makes an outcome of what any LightningModule logs, and of the rows that its test steps return."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from tachisto.fingerprints import fingerprint
from tachisto.records.files import Row, rows_of
from tachisto.records.outcome import Outcome


class ItemRows(Callback):
    """Takes a mapping from `test_step` as columns, where they have a value for each item."""

    def __init__(self, data: Any) -> None:
        self.rows: list[Row] = []
        self.split = getattr(data, "splits", {}).get("test") if hasattr(data, "augment") else None

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not isinstance(outputs, Mapping):
            return
        columns = {
            name: values.double().tolist()
            if isinstance(values, Tensor)
            else np.asarray(values).tolist()
            for name, values in outputs.items()
            if isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
        }
        if len(lengths := set(map(len, columns.values()))) != 1:
            return
        places = slice(len(self.rows), len(self.rows) + (count := lengths.pop()))
        inputs = next(iter(batch.values() if isinstance(batch, Mapping) else batch))
        # An item must have the same name in every seed, wherever its split has put it.
        if names := getattr(self.split, "names", None):
            groups = self.split.groups  # type: ignore[union-attr]
            columns = (
                {"name": names[places]} | ({"group": groups[places]} if groups else {}) | columns
            )
        elif isinstance(inputs, Tensor) and inputs.shape[:1] == (count,):
            columns = {"name": list(map(fingerprint, inputs.float().cpu().numpy()))} | columns
        self.rows += rows_of(columns)


def logged_outcome(tested: dict[str, float], others: dict[str, float], rows: list[Row]) -> Outcome:
    # The first is the one that is plotted and compared, and a score says more than a loss.
    headline = sorted(tested or others, key=lambda name: ("loss" in name, "balanced" in name))
    return Outcome("logged", {}, headline[:6], {"items": rows})

"""Makes an outcome of what any LightningModule logs, and of the rows that its test steps return."""

from collections.abc import Iterable, Mapping
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from tachisto.fingerprints import fingerprint
from tachisto.records.files import Row, rows_of
from tachisto.records.outcome import Outcome
from tachisto.settings import plain


def _column(values: Any) -> list[Any]:
    """Nothing, unless it is a number or a text for each item."""
    if getattr(values, "ndim", 1) != 1 or not isinstance(values := plain(values), list):
        return []
    cells = [int(cell) if isinstance(cell, bool) else cell for cell in values]
    return cells if all(isinstance(cell, str | int | float) for cell in cells) else []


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
        found = {name: _column(values) for name, values in outputs.items()}
        columns = {name: values for name, values in found.items() if values}
        if len(lengths := set(map(len, columns.values()))) != 1:
            return
        places = slice(len(self.rows), len(self.rows) + (count := lengths.pop()))
        parts = batch.values() if isinstance(batch, Mapping) else batch
        parts = parts if isinstance(parts, Iterable) and not isinstance(parts, Tensor) else [batch]
        inputs = [part for part in parts if isinstance(part, Tensor) and part.shape[:1] == (count,)]
        # An item must have the same name in every seed, wherever its split has put it.
        if names := getattr(self.split, "names", None):
            groups = self.split.groups  # type: ignore[union-attr]
            columns = (
                {"name": names[places]} | ({"group": groups[places]} if groups else {}) | columns
            )
        elif inputs:
            items = zip(*(part.cpu().double().numpy() for part in inputs), strict=True)
            columns = {"name": [fingerprint(*item) for item in items]} | columns
        self.rows += rows_of(columns)


def logged_outcome(tested: dict[str, float], others: dict[str, float], rows: list[Row]) -> Outcome:
    # The first is the one that is plotted and compared, and a score says more than a loss.
    headline = sorted(tested or others, key=lambda name: ("loss" in name, "balanced" in name))
    return Outcome("logged", {}, headline[:6], {"items": rows})

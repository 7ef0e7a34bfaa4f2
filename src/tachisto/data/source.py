"""What a run needs from any data source."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from lightning import LightningDataModule
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset, Sampler

from tachisto.stimuli.draws import permutation

Rows = NDArray[np.intp]


class Source(LightningDataModule):
    # Whether the pictures are the user's own, and so stay off W&B unless they ask.
    private = True
    # Whether, once set up, it can serve runs of any model.
    shareable = False

    def __init__(self, batch_size: int, seed: int) -> None:
        super().__init__()
        self.batch_size, self.seed = batch_size, seed
        # What the reader should know about the data, such as files that were left out.
        self.notes: list[str] = []
        # Identifies the data whatever the seed: only runs that share it are averaged.
        self.fingerprint = ""

    def split_fingerprint(self) -> str:
        """Identifies exactly what this run sees, where its config and seed do not."""
        return ""


class BatchOrder(Sampler[tuple[int, Rows]]):
    """Positions in a split, batch by batch. With a seed, shuffled by that and the epoch alone."""

    def __init__(self, length: int, batch_size: int, seed: int | None) -> None:
        self.length, self.seed, self.epoch = length, seed, 0
        # A last batch of one image joins its neighbour: BatchNorm cannot train on it.
        self.starts = range(batch_size, length - (batch_size > 1), batch_size)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.starts) + 1

    def __iter__(self) -> Iterator[tuple[int, Rows]]:
        order = np.arange(self.length)
        if self.seed is not None:
            order = permutation(self.seed, f"order {self.epoch}", self.length)
        return ((self.epoch, positions) for positions in np.split(order, self.starts))


class _Made(Dataset[Any]):
    def __init__(self, make: Callable[[Any], Any]) -> None:
        self.make = make

    def __getitem__(self, request: Any) -> Any:
        return self.make(request)


def batch_loader(make: Callable[[Any], Any], requests: Any) -> DataLoader[Any]:
    """No workers: making a whole batch at once is cheaper than passing it between processes."""
    return DataLoader(_Made(make), batch_size=None, sampler=requests, collate_fn=lambda made: made)

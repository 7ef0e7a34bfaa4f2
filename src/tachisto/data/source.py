"""What a run needs from any data source."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Generator, distributed
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from tachisto.errors import InputError
from tachisto.stimuli.draws import permutation

_MOST_LISTED = 40


def listed_counts(kind: str, counts: dict[str, int]) -> str:
    shown = [f"{name} ({count:,})" for name, count in list(counts.items())[:_MOST_LISTED]]
    return f"{kind} in {len(counts):,} class(es): {', '.join(shown)}" + ", ..." * (
        len(counts) > len(shown)
    )


class Source(LightningDataModule):
    # To be raised when a change gives other results: runs of two versions are never pooled.
    method_version = 1
    # Whether the pictures are the user's own, and so stay off W&B unless they ask.
    private = True
    # Whether, once set up, it can serve runs of any model.
    shareable = False
    # Whether the items that are tested are known to be kept out of every seed's training.
    fixed_test = True
    # With several, a run trains and tests once for each, and `fold` says which is held out.
    folds: int | None = None
    fold = 0

    def __init__(self, batch_size: int, seed: int) -> None:
        super().__init__()
        self.batch_size, self.seed = batch_size, seed
        # What the reader should know about the data, such as files that were left out.
        self.notes: list[str] = []
        # A row for each participant, where the data are people's trials.
        self.people: list[dict[str, Any]] = []
        # Identifies the data whatever the seed: only runs that share it are averaged. A source that
        # draws new items for each seed gives "generated".
        self.fingerprint = ""

    def split_fingerprint(self) -> str:
        """Identifies exactly what this run sees, where its config and seed do not."""
        return ""

    def contents(self) -> list[str]:
        """Lines that say what was read, for the terminal."""
        return []

    @property
    def task(self) -> Any:
        """The LightningModule that this is serving, if any."""
        return self.trainer.lightning_module if self.trainer else None

    def train_dataloader(self) -> DataLoader[Any]:
        """One empty batch, where nothing is trained, so that `Trainer.fit` still goes through."""
        return batch_loader(torch.empty, [0])

    def predict_dataloader(self) -> Any:
        return self.test_dataloader()


class BatchOrder(DistributedSampler[Any]):
    """Positions in a split, batch by batch. With a seed, shuffled by that and the epoch alone.

    Under DDP each rank takes its part of every shuffled batch, so a step sees the same images.
    Without a seed each rank takes all, so no test item is padded in.
    """

    def __init__(self, length: int, batch_size: int, seed: int | None) -> None:
        super().__init__(range(length), num_replicas=1, rank=0)  # type: ignore[arg-type]
        self.length, self.order_seed = length, seed
        shared = seed is not None and distributed.is_available() and distributed.is_initialized()
        self.rank, self.ranks = (
            (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        )
        # BatchNorm cannot train on one image, so a last batch that small joins its neighbour.
        fewest = 2 * self.ranks
        if self.ranks > 1 and min(batch_size, length) < fewest:
            raise InputError(
                f"{self.ranks} devices need batches of {fewest}. Raise data.batch_size."
            )
        self.starts = range(batch_size, length - (fewest - 1) * (batch_size > 1), batch_size)

    def __len__(self) -> int:
        return len(self.starts) + 1

    def __iter__(self) -> Iterator[Any]:
        # A generator, since Lightning asks for this before it tells a resumed run its epoch.
        order = np.arange(self.length)
        if self.order_seed is not None:
            order = permutation(self.order_seed, f"order {self.epoch}", self.length)
        for positions in np.split(order, self.starts):
            yield self.epoch, positions[self.rank :: self.ranks]

    def weight(self, batch: int) -> float:
        """DDP averages the ranks' gradients, whose parts of a batch may differ by an image."""
        size = (
            self.starts.step if batch < len(self.starts) else self.length - batch * self.starts.step
        )
        return len(range(self.rank, size, self.ranks)) * self.ranks / size


class _Made(Dataset[Any]):
    def __init__(self, make: Callable[[Any], Any], requests: Any) -> None:
        self.make, self.requests = make, requests

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, request: Any) -> Any:
        if isinstance(request, int):
            # With `overfit_batches`, Lightning asks for a `BatchOrder`'s batches by place too.
            if isinstance(self.requests, BatchOrder):
                self.requests = list(self.requests)
            request = self.requests[request]
        return self.make(request)


def batch_loader(make: Callable[[Any], Any], requests: Any) -> DataLoader[Any]:
    """No workers: making a whole batch at once is cheaper than passing it between processes."""
    made = _Made(make, requests)
    # Every rank takes all requests. Lightning leaves a sampler of this class as it is.
    unsplit: Any = DistributedSampler(made, num_replicas=1, rank=0, shuffle=False)
    sampler = requests if isinstance(requests, BatchOrder) else unsplit
    # A generator of its own, or each pass would take a draw from dropout's.
    return DataLoader(made, None, sampler=sampler, collate_fn=lambda b: b, generator=Generator())

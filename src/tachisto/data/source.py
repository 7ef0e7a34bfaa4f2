"""What a run needs from any data source."""

from typing import Any

from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset


class Source(LightningDataModule):
    # Whether the pictures are the user's own, and so stay off W&B unless they ask.
    private = True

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


def _unchanged(batch: Any) -> Any:
    return batch


def batch_loader(batches: Dataset[Any], requests: Any) -> DataLoader[Any]:
    """No workers: making a whole batch at once is cheaper than passing it between processes."""
    return DataLoader(batches, batch_size=None, sampler=requests, collate_fn=_unchanged)

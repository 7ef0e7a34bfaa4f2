"""The base of every data source whose images have boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from tachisto.analysis.detection.boxes import Floats, TrueBoxes
from tachisto.data.source import Source, batch_loader


class BoxedSet:
    """Some images and their true boxes."""

    names: list[str]
    truth: TrueBoxes

    def __len__(self) -> int:
        return len(self.names)

    def images(self, rows: Sequence[int]) -> NDArray[np.uint8]:
        """(n, height, width, channels), as a detector is to see them; all of one size."""
        raise NotImplementedError

    def batches(self, rows: Sequence[int], size: int) -> list[Sequence[int]]:
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def picture(self, row: int) -> NDArray[np.uint8]:
        """An image in the frame of its true boxes."""
        return self.images([row])[0]

    def to_own_frame(self, row: int, corners: Floats) -> Floats:
        """Boxes (n, 4) on what `images` gives, in the frame of the true boxes."""
        return corners


class BoxedImages(Source):
    classes: list[str]
    test: BoxedSet

    def loader(self, images: BoxedSet, rows: Sequence[int]) -> DataLoader[Any]:
        """Batches of (rows, uint8 images)."""
        return batch_loader(
            lambda some: (some, torch.from_numpy(images.images(some))),
            images.batches(rows, self.batch_size),
        )

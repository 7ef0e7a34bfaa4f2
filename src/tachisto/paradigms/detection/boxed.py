"""The base of every data source whose images have boxes."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from tachisto.data.source import Source, batch_loader
from tachisto.paradigms.detection.analysis.boxes import Detections, Floats, TrueBoxes

# (detections, 6), as a `Detector` gives them.
Raw = NDArray[np.float32]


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

    def detections(self, raw: Mapping[int, Raw]) -> Detections:
        """From a detector's outputs by row."""
        rows = sorted(raw)
        parts = [raw[row].astype(np.float64) for row in rows]
        corners = np.concatenate(
            [self.to_own_frame(row, part[:, :4]) for row, part in zip(rows, parts, strict=True)]
        )
        scores, labels = np.concatenate(parts)[:, 4:].T
        return Detections(
            np.repeat(rows, [len(part) for part in parts]),
            labels.astype(np.intp),
            np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(3),
            scores,
        )


class BoxBatch:
    """Some images of a set. They are read only when asked for, since boxes may be stored."""

    def __init__(self, images: BoxedSet, rows: Sequence[int]) -> None:
        self.set, self.rows = images, rows

    def images(self, rows: Sequence[int] | None = None) -> torch.Tensor:
        """uint8 (n, height, width, channels)."""
        return torch.from_numpy(self.set.images(self.rows if rows is None else rows))


class BoxedImages(Source):
    classes: list[str]
    test: BoxedSet

    def loader(self, *sets: BoxedSet) -> DataLoader[BoxBatch]:
        batches = [
            BoxBatch(own, rows)
            for own in sets
            for rows in own.batches(range(len(own)), self.batch_size)
        ]
        return batch_loader(batches.__getitem__, range(len(batches)))

    def test_dataloader(self) -> DataLoader[BoxBatch]:
        return self.loader(self.test)

    def predict_dataloader(self) -> DataLoader[BoxBatch]:
        return self.loader(self.test)

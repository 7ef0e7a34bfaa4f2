"""The base of every data source whose images each have one class."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from tachisto.data.augment import Augmentation
from tachisto.data.images import ImageFormat
from tachisto.data.source import BatchOrder, Rows, Source, batch_loader
from tachisto.data.transfer import to_device
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.settings import MAX_BATCH_VALUES

_BYTES_A_COPY = 32_000_000


class Images(Protocol):
    """uint8 (n, height, width, channels): an array, or something that draws rows on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Rows, /) -> NDArray[Any]: ...


@dataclass
class Split:
    """Some `rows` of `images`, with a label and a name for each."""

    images: Images
    rows: Rows
    labels: NDArray[np.int64]
    names: list[str]
    # Identifies the content of `images`; an array that comes without one is hashed.
    source: str = ""
    # Per-item properties, such as the light's angle, by which test accuracy is broken down.
    factors: dict[str, NDArray[Any]] = field(default_factory=dict)
    # What each item shares with items of other classes and a model should ignore: its light.
    nuisance: NDArray[Any] | None = None
    # The name of each item's group, such as its subject, where items are not independent.
    groups: list[str] | None = None
    # A checksum of each item's file, where it has one.
    contents: list[str] = field(default_factory=list)
    # A frozen network's outputs for `images`, which batches then carry in place of pixels.
    features: Images | None = None

    def __post_init__(self) -> None:
        self.rows = np.asarray(self.rows, dtype=np.intp)
        self.labels = np.asarray(self.labels, dtype=np.int64)
        self.source = self.source or fingerprint(np.asarray(self.images))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def inputs(self) -> Images:
        return self.images if self.features is None else self.features


class Batch(NamedTuple):
    inputs: torch.Tensor  # uint8 images (n, height, width, channels), or float features
    labels: torch.Tensor
    rows: list[int]
    epoch: int


class LabelledImages(Source):
    """A subclass implements `load`, which sets `classes` and returns the splits.

    `fingerprint` defaults to that of the images, so a source that draws new ones for each seed
    sets it to "generated". In any other source, a name means the same image in every seed.
    """

    fixed_test = False

    def __init__(
        self, batch_size: int = 32, seed: int = 0, augment: Augmentation | None = None
    ) -> None:
        super().__init__(batch_size, seed)
        self.augment = augment or Augmentation()
        # The model's input size, which sources that decode files use unless given another.
        self.preferred_size = (224, 224)
        self.classes: list[str] = []
        self.splits: dict[str, Split] = {}
        # Other ways to divide the images, whose counts the report shows: their labels by split.
        self.other_splits: dict[str, dict[str, list[int]]] = {}
        # Of a fixed training folder, the share that every seed trains on; 0 without such a folder.
        self.settled_share = 0.0
        self._resident: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}

    def load(self) -> dict[str, Split]:
        """The splits "train" and "test", and optionally "val"."""
        raise NotImplementedError

    def image_format(self) -> ImageFormat:
        """How a new file must be decoded to match the training images."""
        train = self.splits["train"]
        _, height, width, channels = train.images[train.rows[:1]].shape
        return ImageFormat(height, width, grey=channels == 1)

    def setup(self, stage: str | None = None) -> None:
        if self.splits:
            return
        splits = {name: split for name, split in self.load().items() if len(split)}
        for name in ("train", "test"):
            if name not in splits:
                raise InputError(f"{type(self).__name__} has no {name} images.")
        sample = splits["train"].images[splits["train"].rows[:1]]
        if sample.dtype != np.uint8 or sample.ndim != 4 or sample.shape[3] not in (1, 3):
            raise InputError(
                f"{type(self).__name__} gives {sample.dtype} images of shape {sample.shape[1:]}. "
                "Give uint8 images of shape (height, width, 1 or 3)."
            )
        if (most := MAX_BATCH_VALUES // sample.size) < min(
            self.batch_size, max(map(len, splits.values()))
        ):
            raise InputError(
                f"A batch holds {most:,} of these images at most. Lower data.batch_size."
            )
        self.splits = splits
        self.fingerprint = self.fingerprint or fingerprint(
            sorted({s.source for s in splits.values()})
        )

    def split_fingerprint(self) -> str:
        parts = ((n, s.source, s.rows, s.labels) for n, s in self.splits.items())
        return fingerprint(self.classes, *(value for part in parts for value in part))

    @contextmanager
    def kept_on(self, device: torch.device) -> Iterator[None]:
        """On a GPU with room for them, the training and validation inputs stay there meanwhile."""
        try:
            if device.type == "cuda":
                self._upload(device)
            yield
        finally:
            self._resident = {}

    def _upload(self, device: torch.device) -> None:
        for name, split in self.splits.items():
            sample = torch.from_numpy(split.inputs[split.rows[:1]])
            held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
            room = (torch.cuda.mem_get_info(device)[0] + held) / 3
            if name == "test" or len(split) * sample.nbytes > room:
                continue
            inputs = sample.new_empty((len(split), *sample.shape[1:]), device=device)
            for start in range(0, len(split), step := max(_BYTES_A_COPY // sample.nbytes, 1)):
                some = split.inputs[split.rows[start : start + step]]
                inputs[start : start + step] = to_device(some, device)
            self._resident[name] = inputs, to_device(split.labels, device)

    def loader(self, name: str, shuffle: bool = False, batch_size: int = 0) -> DataLoader[Batch]:
        split = self.splits[name]

        def batch(request: tuple[int, Rows]) -> Batch:
            epoch, positions = request
            rows = split.rows[positions]
            if resident := self._resident.get(name):
                places = to_device(positions, resident[0].device)
                inputs, labels = (whole.index_select(0, places) for whole in resident)
            else:
                inputs, labels = map(
                    torch.from_numpy, (split.inputs[rows], split.labels[positions])
                )
            return Batch(inputs, labels, rows.tolist(), epoch)

        order = BatchOrder(
            len(split), batch_size or self.batch_size, self.seed if shuffle else None
        )
        return batch_loader(batch, order)

    def train_dataloader(self) -> DataLoader[Batch]:
        return self.loader("train", shuffle=True)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        return self.loader("val") if "val" in self.splits else []

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.loader("test")

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        return batch._replace(
            inputs=to_device(batch.inputs, device), labels=to_device(batch.labels, device)
        )

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.augment and self.trainer is not None and self.trainer.training:
            augmented = self.augment(batch.inputs, batch.rows, self.seed, batch.epoch)
            return batch._replace(inputs=augmented)
        return batch

"""The base of every data source whose images each have one class."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader

from tachisto.data.augment import Augmentation
from tachisto.data.files.images import ImageFormat
from tachisto.data.source import BatchOrder, Source, batch_loader, listed_counts
from tachisto.data.stimulus_set import Images, Rows, Split
from tachisto.data.transfer import to_device
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.framing import Framing

MAX_BATCH_VALUES = 500_000_000
_BYTES_A_COPY = 32_000_000
_BATCH_OF_FEATURES = 128


class Batch(NamedTuple):
    inputs: torch.Tensor  # uint8 images (n, height, width, channels), or float features
    labels: torch.Tensor
    rows: list[int]
    epoch: int


class LabelledImages(Source):
    """A subclass implements `load`, which sets `classes` and returns the splits.

    `fingerprint` defaults to that of the images, so a source that draws new ones for each seed
    sets it to "generated". In any other source, a name means the same image in every seed.

    A plain LightningModule gets pairs of images in 0..1 (n, channels, height, width) and labels.
    """

    fixed_test = False

    def __init__(
        self, batch_size: int = 32, seed: int = 0, augment: Augmentation | None = None
    ) -> None:
        super().__init__(batch_size, seed)
        self.augment = augment or Augmentation()
        # The model's input size, which sources that decode files use unless given another.
        self.preferred_size = (224, 224)
        self.preferred_framing: Framing | None = None
        self.classes: list[str] = []
        self.splits: dict[str, Split] = {}
        # Other ways to divide the images, whose counts the report shows: their labels by split.
        self.other_splits: dict[str, dict[str, list[int]]] = {}
        # Of a fixed training folder, the share that every seed trains on; 0 without such a folder.
        self.settled_share = 0.0

    def load(self) -> dict[str, Split]:
        """The splits "train" and "test", and optionally "val"."""
        raise NotImplementedError

    def image_format(self) -> ImageFormat:
        """How a new file must be decoded to match the training images."""
        train = self.splits["train"]
        _, height, width, channels = train.images[train.rows[:1]].shape
        return ImageFormat(height, width, grey=channels == 1)

    def ask_size(self, model: Any = None) -> None:
        """Of `model`, or else of the task's."""
        model = getattr(self.task, "model", None) if model is None else model
        if isinstance(size := getattr(model, "size", None), tuple):
            self.preferred_size, self.preferred_framing = size, getattr(model, "framing", None)

    def contents(self) -> list[str]:
        if not self.splits:
            return []
        labels = np.concatenate([split.labels for split in self.splits.values()])
        counts = np.bincount(labels, minlength=len(self.classes)).tolist()
        sizes = (f"{len(self.splits.get(name, ())):,} {name}" for name in ("train", "val", "test"))
        return [
            listed_counts("Images", dict(zip(self.classes, counts, strict=True))),
            f"Split: {', '.join(sizes)}"
            + f", in the first of {self.folds} folds" * bool(self.folds),
        ]

    def require_small_batches(self, values_an_image: int, images: int) -> None:
        if (most := MAX_BATCH_VALUES // values_an_image) < min(self.batch_size, images):
            raise InputError(
                f"A batch holds {MAX_BATCH_VALUES:,} values at most, which is {most:,} of these "
                "images. Lower data.batch_size."
            )

    def setup(self, stage: str | None = None) -> None:
        if self.splits:
            return
        self.ask_size()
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
        self.require_small_batches(sample.size, max(map(len, splits.values())))
        self.splits = splits
        self.fingerprint = self.fingerprint or fingerprint(
            sorted({s.source for s in splits.values()})
        )

    def split_fingerprint(self) -> str:
        parts = ((n, s.source, s.rows, s.labels) for n, s in self.splits.items())
        return fingerprint(self.classes, *(value for part in parts for value in part))

    def loader(self, name: str, shuffle: bool = False) -> DataLoader[Batch]:
        split, task, size = self.splits[name], self.task, self.batch_size
        if name == "train" and hasattr(task, "training_set"):
            split = task.training_set(split)
        inputs, resident = split.images, None
        if getattr(task, "takes_batches", False):
            stored = None if shuffle and self.augment else task.stored_features(split)
            inputs = inputs if stored is None else stored
            if task.learns_by_gradient:
                if task.device.type == "cuda" and name != "test":
                    resident = _uploaded(inputs, split, task.device)
            elif stored is not None or not task.model.worth_storing:
                # No network runs on such a batch, and a larger one is a faster matrix product.
                size = max(size, _BATCH_OF_FEATURES)

        def batch(request: tuple[int, Rows]) -> Batch:
            epoch, positions = request
            rows = split.rows[positions]
            if resident:
                places = to_device(positions, resident[0].device)
                own, labels = (whole.index_select(0, places) for whole in resident)
            else:
                own, labels = map(torch.from_numpy, (inputs[rows], split.labels[positions]))
            return Batch(own, labels, rows.tolist(), epoch)

        return batch_loader(batch, BatchOrder(len(split), size, self.seed if shuffle else None))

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

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Any:
        if self.augment and self.trainer is not None and self.trainer.training:
            augmented = self.augment(batch.inputs, batch.rows, self.seed, batch.epoch)
            batch = batch._replace(inputs=augmented)
        if getattr(self.task, "takes_batches", False):
            return batch
        # Contiguous, since a plain module may flatten them with `view`.
        images = batch.inputs.permute(0, 3, 1, 2).contiguous()
        return images.to(self.task.dtype) / 255, batch.labels


def _uploaded(
    inputs: Images, split: Split, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor] | None:
    """A split's inputs and labels on a GPU, if they fit in a third of its free memory."""
    sample = torch.from_numpy(inputs[split.rows[:1]])
    held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if len(split) * sample.nbytes > (torch.cuda.mem_get_info(device)[0] + held) / 3:
        return None
    whole = sample.new_empty((len(split), *sample.shape[1:]), device=device)
    for start in range(0, len(split), step := max(_BYTES_A_COPY // sample.nbytes, 1)):
        whole[start : start + step] = to_device(inputs[split.rows[start : start + step]], device)
    return whole, to_device(split.labels, device)

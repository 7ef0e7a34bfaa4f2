"""Reads a DataModule or DataLoader that was not written for tachisto."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tachisto.errors import InputError
from tachisto.models.classifier import to_unit_range


def images_and_labels(batch: Any) -> tuple[Tensor, Tensor]:
    """From a pair, or from a mapping with `image` and `label`."""
    images, labels = (batch["image"], batch["label"]) if isinstance(batch, Mapping) else batch[:2]
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        raise InputError(
            f"A batch holds images of shape {tuple(images.shape)}. Give (n, 1 or 3, height, width)."
        )
    if images.dtype == torch.uint8:
        return to_unit_range(images.permute(0, 2, 3, 1)), labels
    # Resampling may overshoot a little.
    if images.min() < -0.25 or images.max() > 1.25:
        raise InputError(
            "A batch holds values outside 0 to 1. The model normalises its own input, so give "
            "images as ToTensor makes them, without Normalize."
        )
    return images, labels


def training_batches(data: Any) -> Any:
    if data is None:
        raise InputError(
            "Give the Trainer a DataModule. A bare DataLoader will do only for a linear read-out, "
            "with Classification(model, num_classes=...)."
        )
    return data.train_dataloader()


def classes_of(data: Any) -> list[str]:
    """Its own `classes` or `num_classes`, its data set's, or else up to its highest label."""
    count, names = getattr(data, "num_classes", None), getattr(data, "classes", None)
    if not count and names is None:
        # Reading a batch takes random draws, which must not shift those of training.
        with torch.random.fork_rng(devices=[]):
            loader = training_batches(data)
            names = getattr(loader.dataset, "classes", None)
            if names is None:
                count = 1 + max(int(images_and_labels(batch)[1].max()) for batch in loader)
    return [str(name) for name in (range(count or 0) if names is None else names)]

"""Runs an encoder's frozen part over a split, through the feature cache."""

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.data.feature_cache import cached_features
from tachisto.data.labelled import Split
from tachisto.data.source import Rows
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.models.classifier import to_unit_range
from tachisto.models.encoder import Encoder, describe
from tachisto.models.winograd import each_image_alone
from tachisto.tasks.base import arithmetic_of


class FrozenPart:
    """At the trainer's precision and on its device, as a training step would run it.

    With `whole`, all of the encoder is taken as frozen.
    """

    def __init__(self, encoder: Encoder, trainer: Trainer, whole: bool = False) -> None:
        self.device, self.precision = trainer.strategy.root_device, trainer.precision_plugin
        self.encoder = encoder.to(self.device)
        self._whole = whole
        self._run = encoder if whole else encoder.frozen_part
        noise = (encoder.probe() * 255).byte().permute(0, 2, 3, 1).contiguous().numpy()
        self.key = fingerprint(
            describe(encoder.modules(), [*encoder.parameters(), *encoder.buffers()])
            if whole
            else encoder.frozen_fingerprint(),
            # Catches what a description cannot, such as a hook or a global setting.
            self(noise),
            arithmetic_of(trainer),
        )

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        pixels = torch.from_numpy(images).to(self.device)
        was_training = self.encoder.training
        self.encoder.eval()
        with torch.no_grad(), each_image_alone(), self.precision.forward_context():
            frozen = self._run(
                to_unit_range(self.encoder.shrink(pixels) if self._whole else pixels)
            )
        self.encoder.train(was_training)
        return frozen.float().cpu().numpy()

    def attach(self, splits: list[Split]) -> None:
        """From now on these splits' batches carry features, where the disk has room for them."""
        shape = self(splits[0].images[splits[0].rows[:1]]).shape[1:]
        for source in dict.fromkeys(split.source for split in splits):
            # Together, so that one pass reads their images in order.
            own = [split for split in splits if split.source == source]
            features = cached_features(own, self, shape, self.key)
            for split in own:
                split.features = features

    def gather(self, split: Split) -> torch.Tensor:
        """All of a split's features at once, for what is fitted in closed form."""
        if split.features is not None:
            return torch.from_numpy(split.features[split.rows]).to(self.device)
        batches = np.array_split(split.rows, -(-len(split) // 16))
        features = np.concatenate([self(split.images[rows]) for rows in batches])
        return torch.from_numpy(features).to(self.device)


class Described:
    """A split's features by position, read from the cache as they are needed."""

    def __init__(self, split: Split) -> None:
        if split.features is None:
            raise InputError(
                "The cache has no room for the descriptors. Choose a smaller layer, raise "
                "TACHISTO_CACHE_GB, or point TACHISTO_CACHE at a larger disk."
            )
        self.features, self.rows = split.features, split.rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: Rows) -> NDArray[np.float32]:
        return self.features[self.rows[positions]]

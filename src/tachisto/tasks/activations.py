"""The passes of an encoder that need no gradient: in evaluation mode, and through the cache."""

from collections.abc import Iterable

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray
from torch import Tensor

from tachisto.data.cache.features import cached_features
from tachisto.data.stimulus_set import Images, Rows, StimulusSet
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.models.backbones.winograd import each_image_alone
from tachisto.models.classifier import to_unit_range
from tachisto.models.encoder import Encoder, describe


def arithmetic_of(trainer: Trainer) -> list[object]:
    """What decides a network's rounding, and so belongs in the key of its cached outputs."""
    device = trainer.strategy.root_device.type
    return [trainer.precision, device, torch.__version__, torch.get_num_threads()]


def layer_responses(encoder: Encoder, images: Tensor) -> dict[str, NDArray[np.float32]]:
    """By layer, (images, units) for a batch of uint8 images. One pass serves every layer."""
    responses = {}
    for layer, outputs in encoder.responses(to_unit_range(images)).items():
        responses[layer] = outputs.float().cpu().numpy()
        if not np.isfinite(responses[layer]).all():
            raise ArithmeticError(f"Layer {layer} gives values that are not finite.")
    return responses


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

    # Some layers take other kernels in inference mode, and a feature must not depend on the stage.
    @torch.inference_mode(False)
    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        pixels = torch.from_numpy(images).to(self.device)
        modes = [(module, module.training) for module in self.encoder.modules()]
        self.encoder.eval()
        with torch.no_grad(), each_image_alone(), self.precision.forward_context():
            frozen = self._run(
                to_unit_range(self.encoder.shrink(pixels) if self._whole else pixels)
            )
        for module, training in modes:
            module.training = training
        return frozen.float().cpu().numpy()

    def stored(self, stimuli: StimulusSet, beside: Iterable[StimulusSet] = ()) -> Images | None:
        """The outputs by row of `stimuli.images`, or None if the cache has no room for them.

        Those of the sets `beside` are made in the same pass, where they share those images.
        """
        first = stimuli.images[np.zeros(1, np.intp)]
        together = [stimuli, *(other for other in beside if other.source == stimuli.source)]
        return cached_features(together, self, self(first).shape[1:], fingerprint(self.key, first))

    def gather(self, stimuli: StimulusSet, stored: Images | None) -> Tensor:
        """All of a set's outputs at once, for what is fitted in closed form."""
        if stored is not None:
            return torch.from_numpy(stored[stimuli.rows]).to(self.device)
        batches = np.array_split(stimuli.rows, -(-len(stimuli) // 16))
        features = np.concatenate([self(stimuli.images[rows]) for rows in batches])
        return torch.from_numpy(features).to(self.device)


class StoredFeatures:
    """A set's features by position, read from the cache as they are needed."""

    def __init__(self, part: FrozenPart, stimuli: StimulusSet, *beside: StimulusSet) -> None:
        if (features := part.stored(stimuli, beside)) is None:
            raise InputError(
                "The cache has no room for the descriptors. Choose a smaller layer, raise "
                "TACHISTO_CACHE_GB, or point TACHISTO_CACHE at a larger disk."
            )
        self.features, self.rows = features, stimuli.rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: Rows) -> NDArray[np.float32]:
        return self.features[self.rows[positions]]

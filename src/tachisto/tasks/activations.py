"""The passes of an encoder that need no gradient: in evaluation mode, and through the cache."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray
from torch import Tensor, nn

from tachisto.data.cache.features import cached_features
from tachisto.data.cache.networks import cached_network
from tachisto.data.stimulus_set import Images, Rows, StimulusSet
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.models.backbones.network import Network
from tachisto.models.classifier import to_unit_range
from tachisto.models.encoder import Encoder, describe
from tachisto.models.engine import Engine, Pass, Store, evaluating
from tachisto.tasks.precision import precision_of_tests

# Below these, converting a network takes longer than it saves. They are counts and not timings, so
# that a run's last digits do not depend on how busy the machine was.
_FEWEST_WEIGHTS, _FEWEST_PIXELS = 1_000_000, 150 * 224 * 224


def arithmetic_of(trainer: Trainer) -> list[object]:
    """What decides a network's rounding, and so belongs in the key of its cached outputs."""
    device = trainer.strategy.root_device.type
    return [precision_of_tests(trainer), device, torch.__version__, torch.get_num_threads()]


def repays_converting(network: nn.Module, pixels: int, trainer: Trainer | None = None) -> bool:
    """For a job of so many input pixels. The engine runs float32 on a CPU."""
    weights = list(network.parameters())
    exact = trainer is None or precision_of_tests(trainer) == "32-true"
    large = sum(map(Tensor.numel, weights)) >= _FEWEST_WEIGHTS and pixels >= _FEWEST_PIXELS
    return exact and large and weights[0].is_cpu and weights[0].dtype == torch.float32


def store_for(*key: object) -> Store:
    code = source_fingerprint(source_files([__name__, Engine.__module__]))
    return partial(cached_network, fingerprint(*key, code, torch.__version__))


def whole_fingerprint(encoder: Encoder) -> str:
    return describe(encoder.modules(), [*encoder.parameters(), *encoder.buffers()])


class Activations:
    """Named outputs for uint8 images (n, height, width, channels), from one pass.

    `run` is a method of `encoder`, and `key` identifies what it does. A job of enough `images` runs
    on the inference engine.
    """

    def __init__(
        self,
        encoder: Encoder,
        run: Callable[[Tensor], Tensor | dict[str, Tensor]],
        images: int,
        key: Callable[[], str],
        trainer: Trainer | None = None,
    ) -> None:
        self.encoder, self.run, self.key = encoder, run, key
        self.converts = repays_converting(encoder, images * math.prod(encoder.size), trainer)
        self._engines: dict[str, Pass] = {}

    def __call__(self, pixels: Tensor) -> dict[str, Tensor]:
        if not self.converts:
            with evaluating(self.encoder):
                return self._pass(pixels)
        if isinstance(self.encoder, Network) and pixels.shape[1:3] != self.encoder.size:
            # The engine lacks torch's smoothing resize.
            pixels = self.encoder.conform(to_unit_range(pixels))
        if (form := f"{pixels.dtype} {pixels.shape[1:]}") not in self._engines:
            store = store_for(self.key(), getattr(self.run, "__name__", ""), form)
            self._engines[form] = Engine(self.encoder, self._pass, store)
        return self._engines[form](pixels)

    def _pass(self, images: Tensor) -> dict[str, Tensor]:
        outputs = self.run(images if images.is_floating_point() else to_unit_range(images))
        return outputs if isinstance(outputs, dict) else {"features": outputs}


def layer_responses(activations: Activations, images: Tensor) -> dict[str, NDArray[np.float32]]:
    """By layer, (images, units)."""
    responses = {}
    for layer, outputs in activations(images).items():
        responses[layer] = outputs.float().cpu().numpy()
        if not np.isfinite(responses[layer]).all():
            raise ArithmeticError(f"Layer {layer} gives values that are not finite.")
    return responses


class FrozenPart:
    """On the trainer's device and at the precision of its tests, for a job of so many `images`.

    With `whole`, all of the encoder is taken as frozen.
    """

    def __init__(
        self, encoder: Encoder, trainer: Trainer, images: int, whole: bool = False
    ) -> None:
        self.device, self.precision = trainer.strategy.root_device, trainer.precision_plugin
        self.encoder, self._whole = encoder.to(self.device), whole
        run = encoder if whole else encoder.frozen_part
        self._few = Activations(encoder, run, 0, self._own_key)
        self._all = Activations(encoder, run, images, self._own_key, trainer)
        noise = (encoder.probe() * 255).byte().permute(0, 2, 3, 1).contiguous().numpy()
        self.key = fingerprint(
            whole_fingerprint(encoder) if whole else encoder.frozen_fingerprint(),
            # Catches what a description cannot, such as a hook or a global setting.
            self(noise),
            arithmetic_of(trainer),
            self._all.converts,
        )

    def _own_key(self) -> str:
        return self.key

    def __call__(self, images: NDArray[np.uint8], many: bool = False) -> NDArray[np.float32]:
        """In torch, unless they are one batch of `many`."""
        pixels = torch.from_numpy(images).to(self.device)
        pixels = self.encoder.shrink(pixels) if self._whole else pixels
        with self.precision.test_step_context():
            (frozen,) = (self._all if many else self._few)(pixels).values()
        return frozen.float().cpu().numpy()

    def stored(self, stimuli: StimulusSet, beside: Iterable[StimulusSet] = ()) -> Images | None:
        """The outputs by row of `stimuli.images`, or None if the cache has no room for them.

        Those of the sets `beside` are made in the same pass, where they share those images.
        """
        first = stimuli.images[np.zeros(1, np.intp)]
        together = [stimuli, *(other for other in beside if other.source == stimuli.source)]
        key, shape = fingerprint(self.key, first), self(first).shape[1:]
        return cached_features(together, partial(self, many=True), shape, key)

    def gather(self, stimuli: StimulusSet, stored: Images | None) -> Tensor:
        """All of a set's outputs at once, for what is fitted in closed form."""
        if stored is not None:
            return torch.from_numpy(stored[stimuli.rows]).to(self.device)
        batches = np.array_split(stimuli.rows, -(-len(stimuli) // 16))
        features = np.concatenate([self(stimuli.images[rows], many=True) for rows in batches])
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

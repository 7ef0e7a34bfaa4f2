"""The outputs of several layers from one pass, for a user's own analysis and for studies."""

import functools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray
from tqdm import tqdm

from tachisto.data.cache.entries import cache_root
from tachisto.data.cache.features import cached_features
from tachisto.data.files.images import ImageFormat, decode, pixel_range_of
from tachisto.data.files.listing import images_at
from tachisto.data.stimulus_set import StimulusSet, require_image_batch
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.models.encoder import Encoder
from tachisto.models.engine import evaluating
from tachisto.models.layer_pooling import Pool, pooled
from tachisto.settings import AnyPath, check, threads
from tachisto.tasks.activations import (
    Activations,
    arithmetic_of,
    layer_responses,
    whole_fingerprint,
)

Floats = NDArray[np.float32]
_BATCH, _MOST_BYTES_IN_MEMORY, _VALUES_AT_ONCE = 16, 2_000_000_000, 50_000_000


def require_fixed(model: Any) -> None:
    if not isinstance(model, Encoder) or model.fits_in_closed_form:
        raise InputError("This needs a network or a fixed descriptor, such as model=resnet18.")


class LayerReader:
    """Gives (images, units) by layer, for a job of so many `images`."""

    def __init__(
        self,
        encoder: Encoder,
        layers: Sequence[str],
        pool: Pool,
        images: int,
        trainer: Trainer | None = None,
    ) -> None:
        self.encoder, self.layers, self.pool = encoder, list(layers), pool
        self.device = next(encoder.buffers(), next(encoder.parameters(), torch.empty(0))).device
        with evaluating(encoder):
            self._probed = self._responses(encoder.probe().to(self.device))
        self.units = {name: own.shape[1] for name, own in self._probed.items()}
        self.passes = Activations(encoder, self._responses, images, self.key, trainer)

    def _responses(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        return self.encoder.responses(images, self.layers, self.pool)

    def key(self) -> str:
        code = source_fingerprint(source_files([pooled.__module__]))
        probed = [fingerprint(own.float().cpu().numpy()) for own in self._probed.values()]
        return fingerprint(whole_fingerprint(self.encoder), self.layers, self.pool, code, probed)

    def __call__(self, images: NDArray[np.uint8]) -> dict[str, Floats]:
        return layer_responses(self.passes, torch.from_numpy(images).to(self.device))


class StoredLayers:
    """The layers' outputs for some sets, kept in the cache and read back one layer at a time."""

    def __init__(
        self, encoder: Encoder, pool: Pool, sets: list[StimulusSet], trainer: Trainer
    ) -> None:
        images = sum({own.source: len(own.images) for own in sets}.values())
        reader = LayerReader(encoder, encoder.layers_to_compare(), pool, images, trainer)
        self.units, self._files = reader.units, {}
        ends = np.cumsum([0, *self.units.values()]).tolist()
        self._starts = dict(zip(self.units, ends, strict=False))
        key = fingerprint(reader.key(), arithmetic_of(trainer), reader.passes.converts)

        def encode(pixels: NDArray[np.uint8]) -> Floats:
            return np.hstack(list(reader(pixels).values()))

        for source in dict.fromkeys(own.source for own in sets):
            together = [own for own in sets if own.source == source]
            if (file := cached_features(together, encode, (ends[-1],), key)) is None:
                raise InputError(
                    f"The cache has no room for {ends[-1]:,} values an image. Set task.pool=mean, "
                    "name fewer model.layers, or raise TACHISTO_CACHE_GB."
                )
            self._files[source] = file

    def parts(self, layer: str, stimuli: StimulusSet) -> Iterator[Floats]:
        """(images, some units), until all have been given."""
        start, step = self._starts[layer], max(_VALUES_AT_ONCE // len(stimuli), 1)
        for at in range(start, stop := start + self.units[layer], step):
            yield self._files[stimuli.source].columns(stimuli.rows, at, min(at + step, stop))

    def whole(self, layer: str, stimuli: StimulusSet) -> Floats:
        return np.hstack(list(self.parts(layer, stimuli)))


class LayerOutputs(dict[str, Floats]):
    """An (images, units) array for each layer. `names` says which image each row is."""

    names: list[str]


def activations(
    images: AnyPath | Iterable[AnyPath] | NDArray[np.uint8],
    model: Encoder,
    layers: Sequence[str] | str | None = None,
    pool: Pool = None,
) -> LayerOutputs:
    """The outputs of `layers`, by default the ends of the model's stages, in evaluation mode.

    `images` is a folder, files, or a uint8 array (n, height, width, channels). Files are stretched
    to the model's size. Results of over 2 GB are memory maps of temporary files.
    """
    require_fixed(model)
    check("pool", pool, Pool)
    names, batches = _batches(images, model)
    named = [layers] if isinstance(layers, str) else list(map(str, layers or ()))
    reader = LayerReader(model, named or model.layers_to_compare(), pool, len(names))
    large = 4 * len(names) * sum(reader.units.values()) > _MOST_BYTES_IN_MEMORY
    outputs = LayerOutputs({n: _array((len(names), own), large) for n, own in reader.units.items()})
    outputs.names, starts = names, range(0, len(names), _BATCH)
    shown = tqdm(starts, "Activations", leave=False, disable=None, delay=0.5)
    for start, pixels in zip(shown, batches, strict=True):
        for name, values in reader(pixels).items():
            outputs[name][start : start + _BATCH] = values
    return outputs


def _array(shape: tuple[int, int], on_disk: bool) -> Floats:
    if not on_disk:
        return np.empty(shape, np.float32)
    # The system's folder for temporary files may itself be in memory.
    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_root()) as file:
        return np.memmap(file, np.float32, "w+", shape=shape)


def _batches(images: Any, model: Encoder) -> tuple[list[str], Iterator[NDArray[np.uint8]]]:
    if not isinstance(images, str | PathLike | np.ndarray | torch.Tensor):
        if not (images := list(images)):
            raise InputError("There are no images. Give a folder, files or an array.")
        if not isinstance(images[0], str | PathLike):
            if len({np.shape(image) for image in images}) > 1:
                raise InputError("These images differ in size. Resize them, or give their files.")
            images = np.stack(images)
    if isinstance(images, np.ndarray | torch.Tensor):
        if images.ndim == 3 and images.shape[2] <= 4:
            raise InputError("That is one image. Give a batch of them, as in image[None].")
        pixels = np.asarray(images)[(..., None) if images.ndim == 3 else ...]
        require_image_batch(pixels)
        parts = (pixels[start : start + _BATCH].copy() for start in range(0, len(pixels), _BATCH))
        return list(map(str, range(len(pixels)))), parts
    alone = isinstance(images, str | PathLike)
    files = images_at([images] if alone else images)
    root = Path(images).expanduser() if alone and files != [Path(images).expanduser()] else None
    names = [(file.relative_to(root) if root else file).as_posix() for file in files]
    return names, _decoded(files, ImageFormat(*model.size, pixel_range=pixel_range_of(files)))


def _decoded(files: list[Path], target: ImageFormat) -> Iterator[NDArray[np.uint8]]:
    with ThreadPoolExecutor(threads()) as pool:
        for start in range(0, len(files), _BATCH):
            some = files[start : start + _BATCH]
            yield np.stack(list(pool.map(functools.partial(decode, target=target), some)))

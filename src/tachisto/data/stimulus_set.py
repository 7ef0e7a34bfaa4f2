"""Named images, whether they come from files or from a generator."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.stimuli.draws import subseed

Rows = NDArray[np.intp]
# Takes uint8 (n, height, width, channels) images, a level and a seed, and gives such images.
Manipulation = Callable[[NDArray[np.uint8], float, int], NDArray[np.uint8]]


class Images(Protocol):
    """uint8 (n, height, width, channels): an array, or something that draws rows on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Rows, /) -> NDArray[Any]: ...


@dataclass
class StimulusSet:
    """Some `rows` of `images`, with a name for each. `labels` is empty where they have none."""

    images: Images
    rows: Rows
    labels: NDArray[np.int64]
    names: list[str]
    # Identifies the content of `images`, and so their cached features. An array is hashed for it.
    source: str = ""
    # Per-item properties, such as the light's angle, by which test accuracy is broken down.
    factors: dict[str, NDArray[Any]] = field(default_factory=dict)
    # What each item shares with items of other classes and a model should ignore: its light.
    nuisance: NDArray[Any] | None = None
    _: KW_ONLY
    # The name of each item's group, such as its subject, where items are not independent.
    groups: list[str] | None = None
    # A checksum of each item's file, where it has one.
    contents: list[str] = field(default_factory=list)
    # Whatever else is known of each item, such as a label table's other columns, by heading.
    columns: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = np.asarray(self.rows, dtype=np.intp)
        self.labels = np.asarray(self.labels, dtype=np.int64)
        self.source = self.source or fingerprint(np.asarray(self.images))

    def __len__(self) -> int:
        return len(self.rows)

    def under(self, manipulation: Manipulation, level: float, seed: int = 0) -> Self:
        """The same items, each changed with a seed that comes from its name and `seed` alone."""
        seeds = [subseed(seed, name) for name in self.names]
        code = getattr(manipulation, "key", None) or (
            source_fingerprint(source_files([manipulation.__module__])),
            manipulation.__qualname__,
        )
        changed = _Manipulated(self, manipulation, level, seeds)
        rows = np.arange(len(self))
        # The first image tells apart two functions of one file that share a name.
        key = self.source, self.rows, code, level, seeds
        return replace(self, images=changed, rows=rows, source=fingerprint(*key, changed[rows[:1]]))


@dataclass(frozen=True)
class _Manipulated:
    original: StimulusSet
    manipulation: Manipulation
    level: float
    seeds: list[int]

    def __len__(self) -> int:
        return len(self.original)

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        images = self.original.images[self.original.rows[rows]]
        return np.concatenate(
            [
                self.manipulation(image[None], self.level, self.seeds[row])
                for image, row in zip(images, rows, strict=True)
            ]
        )


# A data set's training, validation and test images are a stimulus set each.
Split = StimulusSet


def require_image_batch(images: NDArray[np.generic]) -> None:
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3):
        raise InputError(
            f"These are {images.dtype} of shape {images.shape}. Give uint8 images of shape "
            "(n, height, width, 1 or 3)."
        )

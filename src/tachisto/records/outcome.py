"""What a task hands over to be stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tachisto.records.files import Row


@dataclass
class Gallery:
    """Pictures of one size on one sheet, row by row, each with a caption."""

    title: str
    sheet: Image.Image
    captions: list[str]
    columns: int

    @classmethod
    def of(
        cls,
        title: str,
        images: Sequence[NDArray[np.uint8]] | NDArray[np.uint8],
        captions: list[str],
        columns: int = 8,
        side: int = 150,
    ) -> "Gallery":
        """From uint8 (height, width, channels) images, shrunk to fit a square of `side`."""
        tiles = [Image.fromarray(i[..., 0] if i.shape[2] == 1 else i) for i in images]
        width, height = ImageOps.contain(tiles[0], (side, side)).size
        if len({tile.size for tile in tiles}) > 1:
            width = height = side
        rows = -(-len(tiles) // columns)
        sheet = Image.new(tiles[0].mode, (columns * width, rows * height), "white")
        for index, tile in enumerate(tiles):
            place = index % columns * width, index // columns * height
            sheet.paste(ImageOps.pad(tile, (width, height), color="white"), place)
        return cls(title, sheet, captions, columns)


@dataclass
class Outcome:
    # Which sections the report draws, such as "classification".
    kind: str
    metrics: dict[str, float]
    # The metrics that the summary shows; the first is plotted and compared.
    headline: list[str]
    tables: dict[str, list[Row]] = field(default_factory=dict)
    galleries: dict[str, Gallery] = field(default_factory=dict)
    # Facts for this kind's sections and tools, such as the names of the classes.
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    # Text for other tools, by file name.
    files: dict[str, str] = field(default_factory=dict)

    def require_finite(self) -> None:
        """And makes the metrics plain numbers. An undefined one is to be left out."""
        self.metrics = {n: v if isinstance(v, int) else float(v) for n, v in self.metrics.items()}
        if broken := [name for name, value in self.metrics.items() if not math.isfinite(value)]:
            raise ArithmeticError(f"{broken[0]} is not finite.")

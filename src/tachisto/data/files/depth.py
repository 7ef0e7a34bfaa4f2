"""Brings pixels of more than eight bits down to eight, on one scale for a whole set of images."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from tachisto.errors import InputError
from tachisto.settings import such_that

FULL = (0, 65535)
# The values that are shown as black and as white.
PixelRange = Annotated[
    Sequence[int],
    such_that(lambda ends: len(ends) == 2 and ends[0] < ends[1], "two rising numbers"),
    Field(description="[black,white], such as [0,4095]"),
]
_FEWEST_GREYS = 8


class Span(NamedTuple):
    """The darkest and the brightest value of one deep image."""

    low: int
    high: int


def deep_values(image: Image.Image, file: BinaryIO) -> NDArray[Any] | None:
    """An opened image's whole numbers if they have over eight bits, and else None."""
    if image.mode.startswith("I"):
        return np.asarray(image)
    # Pillow reads 16-bit colour by dropping the lower eight bits.
    mark = {"PNG": ";16", "TIFF": ";16", "PPM": ", 65535)"}.get(str(image.format))
    if mark and mark in str(getattr(image, "tile", "")[:1]):
        import cv2

        file.seek(0, io.SEEK_SET)
        values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if values is not None and values.ndim == 3:
            return np.dstack([values[..., 2::-1], values[..., 3:]])
    return None


def span_of(values: NDArray[Any]) -> Span:
    """Without lone hot or dead pixels, unless the picture holds nothing else."""
    values = values[..., :3] if values.ndim == 3 else values
    pairs = values[:, 1:], values[:, :-1]
    if values.shape[1] > 1:
        span = Span(int(np.maximum(*pairs).min()), int(np.minimum(*pairs).max()))
        if span.low < span.high:
            return span
    return Span(int(values.min()), int(values.max()))


def common_range(spans: dict[Path, Span]) -> tuple[int, int] | None:
    """That of the fewest bits that hold every image. None for a set without deep images.

    Values that sit on a large offset, as a CT scan's do, get their own range.
    """
    if not spans:
        return None
    lows, highs = np.array(list(spans.values())).T
    low, high = int(lows.min()), int(highs.max())
    black, white = 0, 2 ** max(high.bit_length(), 8) - 1
    if low < 0 or 0 < high - low < min(low, white / 8):
        black, white = low, max(high, low + 1)
    own = (highs - lows)[highs > lows]
    crushed = len(own) and np.median(own) * 255 / (white - black) < _FEWEST_GREYS <= np.median(own)
    # A saturated patch in one file would cost all others three bits or more.
    if crushed or 255 < 8 * (np.quantile(highs, 0.9) - black) < white - black:
        raise InputError(
            f"Most of these 16-bit images span about {np.median(own):,.0f} values, and "
            f"{list(spans)[int(highs.argmax())]} reaches {high:,}. On one scale they would have "
            "a few greys left. Remove the odd files, or say what is black and white, as in "
            f"data.pixel_range=[{int(np.median(lows))},{int(np.median(highs))}]."
        )
    return black, white


def range_notes(pixel_range: Sequence[int] | None) -> list[str]:
    if pixel_range is None or tuple(pixel_range) == FULL:
        return []
    return [
        f"In the 16-bit images, {pixel_range[0]:,} is shown as black and {pixel_range[1]:,} as "
        "white. Set data.pixel_range for another scale."
    ]


def to_eight_bits(values: NDArray[Any], ends: Sequence[float]) -> Image.Image:
    shares = (values.astype(np.float32) - ends[0]) / (ends[1] - ends[0])
    if values.ndim == 3 and values.shape[2] == 4:
        shares[..., 3] = values[..., 3] / max(values[..., 3].max(), 1)
    return Image.fromarray(np.rint(shares.clip(0, 1) * 255).astype(np.uint8))

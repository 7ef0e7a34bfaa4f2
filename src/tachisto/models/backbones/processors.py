"""Learns what a Hugging Face image processor does, by giving it pictures.

Its settings do not tell: some processors turn the channels round, and some scale twice.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tachisto.errors import InputError
from tachisto.framing import Framing


class Preparation(NamedTuple):
    size: tuple[int, int]
    # In the network's order of channels.
    mean: list[float]
    std: list[float]
    bgr: bool
    framing: Framing | None


def preparation_of(processor: Any, name: str) -> Preparation:
    def prepared(picture: Image.Image) -> NDArray[np.float64]:
        values = np.asarray(processor(picture, return_tensors="pt").get("pixel_values", ()), float)
        if values.ndim != 4 or values.shape[:2] != (1, 3):
            raise _unusable(name, "does not give one colour image for each picture")
        return values[0].transpose(1, 2, 0)

    def centre(colour: tuple[int, int, int]) -> NDArray[np.float64]:
        values = prepared(Image.new("RGB", (64, 64), colour))
        return values[len(values) // 2, values.shape[1] // 2]

    black, gain = centre((0, 0, 0)), centre((255, 255, 255)) - centre((0, 0, 0))
    shown = (centre(colour := (51, 102, 204)) - black) * 255 / np.where(gain, gain, np.nan)
    bgr = np.allclose(shown, colour[::-1], atol=0.1)
    if not (bgr or np.allclose(shown, colour, atol=0.1)):
        raise _unusable(name, "does more to colours than shift and scale them")
    height, width = prepared(Image.new("RGB", (256, 256))).shape[:2]
    # Blotches, with margins of every remainder by four.
    blotches = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    pictures = [Image.fromarray(blotches).resize((640 + 3 * n, 480 - n)) for n in range(4)]
    wanted = [((prepared(p) - black) * 255 / gain)[..., :: -1 if bgr else 1] for p in pictures]

    def fits(framing: Framing) -> bool:
        framed = (np.asarray(framing.apply(picture, (width, height))) for picture in pictures)
        pairs = zip(framed, wanted, strict=True)
        return all(a.shape == b.shape and np.abs(a - b).mean() < 0.5 for a, b in pairs)

    framing = next(filter(fits, _framings(processor, height, width)), None)
    mean, std = ((values / gain).round(6).tolist() for values in (-black + 0.0, 1))
    return Preparation((height, width), mean, std, bgr, framing)


def _framings(processor: Any, height: int, width: int) -> list[Framing]:
    stated = dict(processor.size or {})
    side = stated.get("shortest_edge") or height
    scales = [
        (stated.get("height") or side, stated.get("width") or side),
        (int(side / (getattr(processor, "crop_pct", None) or 1)),) * 2,
        (int(side * 256 / 224),) * 2,
        (height, width),
    ]
    return [
        Framing(tall, wide, *rest)
        for (tall, wide), *rest in itertools.product(scales, (1, 0), (2, 3, 0, 1), (1, 0))
        if tall >= height and wide >= width
    ]


def _unusable(name: str, fault: str) -> InputError:
    return InputError(
        f"The image processor of {name} {fault}, so its features would not be its maker's. Wrap "
        "the model and its preparation in a module of your own, and use model=custom."
    )

"""How a network's maker resizes a picture and crops its centre."""

from typing import NamedTuple

from PIL import Image


class Framing(NamedTuple):
    # What the picture is scaled to before the crop.
    height: int
    width: int
    # Whether it keeps its proportions, and so only covers that size.
    proportional: int
    # Pillow's number for the filter.
    resample: int
    # Where the crop leaves an odd margin, torchvision rounds half of it, and transformers floors.
    floors: int = 0

    def apply(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """`size` is the crop's width and height."""
        width, height = self.width, self.height
        if self.proportional:
            width = max(width, self.height * image.width // image.height)
            height = max(height, self.width * image.height // image.width)
        left, top = (
            margin // 2 if self.floors else round(margin / 2)
            for margin in (width - size[0], height - size[1])
        )
        # Only the part that is kept is scaled.
        box = (
            left * image.width / width,
            top * image.height / height,
            (left + size[0]) * image.width / width,
            (top + size[1]) * image.height / height,
        )
        return image.resize(size, self.resample, box)

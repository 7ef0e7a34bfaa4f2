"""Decodes image files as a viewer shows them."""

import contextlib
import functools
import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from tachisto.data.files.depth import FULL, Span, common_range, deep_values, span_of, to_eight_bits
from tachisto.data.files.listing import FORMAT_NAMES
from tachisto.errors import InputError
from tachisto.framing import Framing
from tachisto.settings import threads

MAX_IMAGE_PIXELS = 80_000_000
THUMBNAIL = (16, 16, 3)
_ORIENTATION = 0x0112
_PILLOW_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "TIFF", "GIF", "WEBP", "AVIF", "HEIF")

pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class ImageFormat:
    height: int
    width: int
    grey: bool = False
    resize: str = "stretch"
    # For the `resize` of "maker": the fields of a `Framing`.
    framing: Sequence[int] | None = None
    # What is black and white in images of more than eight bits; None in a set that has none.
    pixel_range: Sequence[int] | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 1 if self.grey else 3


@contextlib.contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[tuple[Image.Image, BinaryIO]]:
    """Raises InputError, with the file's name and fault, for a file that cannot be read."""
    try:
        # Given a name, Pillow maps an uncompressed TIFF, and scrambles one that is rotated.
        with (
            io.BytesIO(content) if content else path.open("rb") as file,
            Image.open(file, formats=_PILLOW_FORMATS) as image,
        ):
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has over {MAX_IMAGE_PIXELS:,} pixels; save it smaller")
            yield image, file
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a {FORMAT_NAMES} image") from error
    # The decoders of HEIC and AVIF raise RuntimeError.
    except (
        *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
        Image.DecompressionBombError,
    ) as error:
        raise InputError(f"{path}: {error}") from error


def decode(path: Path, target: ImageFormat) -> NDArray[np.uint8]:
    with _opened(path) as (image, file):
        return _to_array(_shown(_drafted(image, target), file, target.pixel_range)[0], target)


def decode_for_cache(
    path: Path, target: ImageFormat, content: bytes
) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Span | None]:
    """With a thumbnail of the whole picture in colour, so that all formats find the same copies."""
    with _opened(path, content) as (image, file):
        shown, deep = _shown(_drafted(image, target), file, target.pixel_range)
        small = shown.resize(THUMBNAIL[:2], Image.Resampling.BILINEAR, reducing_gap=2)
        span = None if deep is None else span_of(deep)
        return _to_array(shown, target), np.asarray(small.convert("RGB")), span


def decode_whole(
    path: Path, upright: bool = True, pixel_range: Sequence[int] | None = None
) -> NDArray[np.uint8]:
    """In colour, at the file's own size.

    A colour profile is ignored, as it was when detectors were trained and their scores published.
    """
    with _opened(path) as (image, file):
        image.info.pop("icc_profile", None)
        shown, _ = _shown(image, file, pixel_range, upright)
        return _to_array(shown, ImageFormat(shown.height, shown.width))


def sample_pixels(path: Path, side: int) -> tuple[NDArray[Any], float]:
    """A grid of the file's own values, none of them blended; and its width over its height."""
    with _opened(path) as (image, _):
        proportion = image.width / image.height
        image.draft(None, (256, 256))
        return np.asarray(image.resize((side, side), Image.Resampling.NEAREST)), proportion


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The width and height as stored, and the EXIF orientation."""
    with _opened(path) as (image, _):
        # Pillow turns a TIFF as it reads it, and reports the turned size.
        orientation = 1 if image.format == "TIFF" else image.getexif().get(_ORIENTATION, 1)
        return image.size, orientation if orientation in range(1, 9) else 1


def pixel_range_of(files: Iterable[Path]) -> tuple[int, int] | None:
    """For files that do not go through the cache. One that cannot be read is passed over."""

    def span(path: Path) -> Span | None:
        with contextlib.suppress(InputError), _opened(path) as (image, file):
            return None if (deep := deep_values(image, file)) is None else span_of(deep)
        return None

    files = [file for file in files if file.suffix.lower() not in (".jpg", ".jpeg")]
    with ThreadPoolExecutor(threads()) as pool:
        spans = zip(files, pool.map(span, files), strict=True)
        return common_range({file: own for file, own in spans if own})


def unreadable(faults: list[str]) -> InputError:
    listed = "\n".join(f"  {fault}" for fault in faults)
    return InputError(f"{len(faults)} image(s) cannot be read. Replace or remove them:\n{listed}")


def _drafted(image: Image.Image, target: ImageFormat) -> Image.Image:
    # A large JPEG decodes several times faster at a fraction of its size.
    least = 2 * max(target.height, target.width)
    image.draft(None, (least, least))
    return image


def _shown(
    image: Image.Image, file: BinaryIO, pixel_range: Sequence[int] | None, upright: bool = True
) -> tuple[Image.Image, NDArray[Any] | None]:
    """Opaque, with eight bits a channel, still with its colour profile; and its deep values."""
    shown = image
    if (deep := deep_values(image, file)) is not None:
        shown = to_eight_bits(deep, pixel_range or FULL)
    elif image.mode == "F":
        if not 0 <= (values := np.asarray(image)).min() <= values.max() <= 1:
            raise ValueError("its pixels have no agreed black and white; save it with 8 or 16 bits")
        shown = to_eight_bits(values, (0, 1))
    if shown is not image and "exif" in image.info:
        shown.info["exif"] = image.info["exif"]
    if upright:
        ImageOps.exif_transpose(shown, in_place=True)
    shown = _opaque(shown)
    shown.info["icc_profile"] = image.info.get("icc_profile")
    return shown, deep


def _to_array(image: Image.Image, target: ImageFormat) -> NDArray[np.uint8]:
    profile = image.info["icc_profile"]
    if image.size != (size := (target.width, target.height)):
        if target.framing:
            image = Framing(*target.framing).apply(image, size)
        elif target.resize == "crop":
            image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
        else:
            image = image.resize(size, Image.Resampling.BILINEAR)
    if profile and image.mode != "L":
        # Viewers ignore a profile that they cannot use.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            image = _to_srgb(profile, image.mode).apply(image)
    mode = "L" if target.grey else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(target.shape)


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    # Without its one-pixel cache, a transform can be shared between threads.
    return ImageCms.buildTransform(
        source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
    )

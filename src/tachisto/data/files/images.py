"""Finds image files, and decodes them as a viewer shows them."""

import contextlib
import functools
import io
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from tachisto.errors import InputError

MAX_FILES, MAX_IMAGE_PIXELS = 1_000_000, 80_000_000
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("jpg", "jpeg", "jpe", "jfif", "png", "pgm", "ppm", "pbm", "pnm"),
        *("bmp", "tif", "tiff", "gif", "webp"),
    )
)
FORMAT_NAMES = "JPEG, PNG, PGM, BMP, TIFF, GIF or WebP"
THUMBNAIL = (16, 16, 3)
_ORIENTATION = 0x0112
_PILLOW_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "TIFF", "GIF", "WEBP")


@dataclass(frozen=True)
class ImageFormat:
    height: int
    width: int
    grey: bool = False
    resize: str = "stretch"

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 1 if self.grey else 3


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _is_hidden(name: str) -> bool:
    # Beside dot files: what macOS's zip, Windows and Synology drives leave among photographs.
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "$RECYCLE.BIN", "@eaDir")


def visible_entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files directly in `folder`, by name."""
    try:
        with os.scandir(folder) as scan:
            entries = sorted((e.name, e.is_dir()) for e in scan if not _is_hidden(e.name))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    return (
        [folder / name for name, is_folder in entries if is_folder],
        [folder / name for name, is_folder in entries if not is_folder],
    )


def visible_files(folder: Path) -> list[Path]:
    """Every file under `folder`. Links are followed, but not in a circle."""
    files = list(itertools.islice(_walk(folder, ()), MAX_FILES + 1))
    require_few_enough(folder, len(files))
    return files


def require_few_enough(folder: Path, files: int) -> None:
    if files > MAX_FILES:
        raise InputError(f"{folder} holds over {MAX_FILES:,} files, the most. Use a part of it.")


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        return
    folders, files = visible_entries(folder)
    yield from files
    for child in folders:
        yield from _walk(child, (*above, real))


@contextlib.contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    """Raises InputError, with the file's name and fault, for a file that cannot be read."""
    try:
        # Given a name, Pillow maps an uncompressed TIFF, and scrambles one that is rotated.
        with (
            io.BytesIO(content) if content else path.open("rb") as file,
            Image.open(file, formats=_PILLOW_FORMATS) as image,
        ):
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has over {MAX_IMAGE_PIXELS:,} pixels; save it smaller")
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a {FORMAT_NAMES} image") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from error


def decode(path: Path, target: ImageFormat) -> NDArray[np.uint8]:
    with _opened(path) as image:
        return _to_array(_upright(image, target), target)


def decode_with_thumbnail(
    path: Path, target: ImageFormat, content: bytes
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The thumbnail is of the whole picture in colour, so that all formats find the same copies."""
    with _opened(path, content) as image:
        upright = _upright(image, target)
        small = upright.resize(THUMBNAIL[:2], Image.Resampling.BILINEAR, reducing_gap=2)
        return _to_array(upright, target), np.asarray(small.convert("RGB"))


def _upright(image: Image.Image, target: ImageFormat) -> Image.Image:
    # A large JPEG decodes several times faster at a fraction of its size.
    least = 2 * max(target.height, target.width)
    image.draft(None, (least, least))
    ImageOps.exif_transpose(image, in_place=True)
    return _plain(image)


def decode_whole(path: Path, upright: bool = True) -> NDArray[np.uint8]:
    """In colour, at the file's own size.

    A colour profile is ignored, as it was when detectors were trained and their scores published.
    """
    with _opened(path) as image:
        image.info.pop("icc_profile", None)
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        return _to_array(_plain(image), ImageFormat(image.height, image.width))


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The width and height as stored, and the EXIF orientation."""
    with _opened(path) as image:
        # Pillow turns a TIFF as it reads it, and reports the turned size.
        orientation = 1 if image.format == "TIFF" else image.getexif().get(_ORIENTATION, 1)
        return image.size, orientation if orientation in range(1, 9) else 1


def unreadable(faults: list[str]) -> InputError:
    listed = "\n".join(f"  {fault}" for fault in faults)
    return InputError(f"{len(faults)} image(s) cannot be read. Replace or remove them:\n{listed}")


def _plain(image: Image.Image) -> Image.Image:
    """Opaque, with eight bits a channel, and still with its colour profile."""
    plain = _opaque(_eight_bit(image))
    plain.info["icc_profile"] = image.info.get("icc_profile")
    return plain


def _to_array(image: Image.Image, target: ImageFormat) -> NDArray[np.uint8]:
    profile = image.info["icc_profile"]
    size = target.width, target.height
    if image.size != size and target.resize == "crop":
        image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
    elif image.size != size:
        image = image.resize(size, Image.Resampling.BILINEAR)
    if profile and image.mode != "L":
        # Viewers ignore a profile that they cannot use.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            image = _to_srgb(profile, image.mode).apply(image)
    mode = "L" if target.grey else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(target.shape)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep pixels at 255, which turns the picture white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image, dtype=np.float32) / (1 if image.mode == "F" else 65535)
    if not 0 <= values.min() <= values.max() <= 1:
        raise ValueError("its pixels have no agreed black and white; save it with 8 or 16 bits")
    return Image.fromarray(np.rint(values * 255).astype(np.uint8))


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

"""Finds the files below a folder, and tells which are images."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tachisto.errors import InputError
from tachisto.settings import AnyPath

MAX_FILES = 1_000_000
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("jpg", "jpeg", "jpe", "jfif", "png", "pgm", "ppm", "pbm", "pnm"),
        *("bmp", "tif", "tiff", "gif", "webp", "heic", "heif", "hif", "avif"),
    )
)
FORMAT_NAMES = "JPEG, PNG, PGM, BMP, TIFF, GIF, WebP, HEIC or AVIF"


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


def images_at(places: Iterable[AnyPath]) -> list[Path]:
    """Each file, and the images below each folder."""
    files = []
    for place in (Path(place).expanduser() for place in places):
        found = list(filter(is_image, visible_files(place))) if place.is_dir() else [place]
        if not found:
            raise InputError(f"{place} holds no images.")
        files += found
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

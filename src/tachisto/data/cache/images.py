"""Decodes files once into an array on disk, and again only where a file has changed."""

import contextlib
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import numpy as np
import PIL
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from tachisto.data.cache.entries import claimed_entry, make_room, read_sealed, write_sealed
from tachisto.data.cache.row_file import RowFile
from tachisto.data.files.images import (
    THUMBNAIL,
    ImageFormat,
    decode,
    decode_with_thumbnail,
    unreadable,
)
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.settings import threads

_FILES_A_TASK = 16
_BYTES_IN_FLIGHT = 100_000_000


class _Index(msgspec.Struct):
    stamps: list[str]  # of each file's name and state on disk
    contents: list[str]  # of each file's bytes, and so the same at any size
    digests: list[str]  # of each image's pixels
    thumbnails: bytes
    has_pixels: bool

    def thumbnail_array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.thumbnails, np.uint8).reshape(-1, *THUMBNAIL)


class Pixels:
    """uint8 (n, height, width, channels), in the order of the files.

    A row that the cache had no room for, or that is damaged, comes from its file.
    """

    def __init__(self, entry: Path, index: _Index, files: list[Path], target: ImageFormat) -> None:
        self._entry, self._digests, self._files, self._target = entry, index.digests, files, target
        self.shape = (len(index.digests), *target.shape)
        self.stored = RowFile(entry / "pixels", np.uint8, self.shape) if index.has_pixels else None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: ArrayLike | slice) -> NDArray[np.uint8]:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        listed = rows.ravel().tolist()
        if self.stored is None:
            images = np.empty((len(listed), *self.shape[1:]), np.uint8)
            with ThreadPoolExecutor(threads()) as pool:
                for place, image in enumerate(pool.map(self._decode, listed)):
                    images[place] = image
        else:
            images = self.stored[listed]
            for place, row in enumerate(listed):
                if fingerprint(images[place]) != self._digests[row]:
                    images[place] = self._decode(row)
                    # So that the next run builds the entry anew.
                    (self._entry / "index").unlink(missing_ok=True)
        return images.reshape(*rows.shape, *self.shape[1:])

    def _decode(self, row: int) -> NDArray[np.uint8]:
        image = decode(self._files[row], self._target)
        if fingerprint(image) != self._digests[row]:
            raise InputError(f"{self._files[row]} changed during the run. Run it again.")
        return image


@dataclass(frozen=True)
class DecodedImages:
    pixels: Pixels
    thumbnails: NDArray[np.uint8]
    digests: list[str]
    contents: list[str]


def load_images(root: Path, files: list[Path], target: ImageFormat) -> DecodedImages:
    stamps = [_stamp(file) for file in files]
    needed = len(files) * math.prod(target.shape)
    decoder = PIL.__version__, source_fingerprint(source_files([decode.__module__]))
    with claimed_entry("images", str(root.resolve()), asdict(target), decoder) as entry:
        index = _read(entry, target)
        if index is None or index.stamps != stamps:
            index = _write(entry, files, stamps, target, index, make_room(entry, needed))
        elif not index.has_pixels and make_room(entry, needed):
            index = _write(entry, files, stamps, target, None, keep=True)
        pixels = Pixels(entry, index, files, target)
    return DecodedImages(pixels, index.thumbnail_array(), index.digests, index.contents)


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return ""  # Decoding names the fault, together with those of the other files.
    # The change time catches an edit that keeps the size and restores the modification time.
    return fingerprint(
        f"{file.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode(
            errors="surrogateescape"
        )
    )


def _read(entry: Path, target: ImageFormat) -> _Index | None:
    if (content := read_sealed(entry / "index")) is None:
        return None
    index, pixels = msgspec.msgpack.decode(content, type=_Index), entry / "pixels"
    size = len(index.stamps) * math.prod(target.shape) * index.has_pixels
    return index if pixels.exists() and pixels.stat().st_size == size else None


def _write(
    entry: Path,
    files: list[Path],
    stamps: list[str],
    target: ImageFormat,
    earlier: _Index | None,
    keep: bool,
) -> _Index:
    """Without `keep`, the files are only checked and fingerprinted."""
    known = {}
    if earlier and earlier.has_pixels:
        known = {stamp: row for row, stamp in enumerate(earlier.stamps)}
        old = RowFile(entry / "pixels", np.uint8, (len(earlier.stamps), *target.shape))
    contents, digests = [""] * len(files), [""] * len(files)
    thumbnails = np.zeros((len(files), *THUMBNAIL), dtype=np.uint8)
    faults: list[str] = []

    def read_row(row: int) -> NDArray[np.uint8]:
        if earlier and (before := known.get(stamps[row])) is not None:
            contents[row], digests[row] = earlier.contents[before], earlier.digests[before]
            thumbnails[row] = earlier.thumbnail_array()[before]
            if fingerprint(image := old[before]) == digests[row]:
                return image
        content = files[row].read_bytes()
        image, thumbnails[row] = decode_with_thumbnail(files[row], target, content)
        contents[row], digests[row] = fingerprint(content), fingerprint(image)
        return image

    def read_rows(rows: range) -> list[NDArray[np.uint8]]:
        images = []
        for row in rows:
            try:
                images.append(read_row(row))
            except InputError as fault:
                faults.append(str(fault))
            except OSError as error:
                faults.append(f"{files[row]}: {error.strerror}")
        return images

    in_flight = max(_BYTES_IN_FLIGHT // math.prod(target.shape), threads())
    step = min(_FILES_A_TASK, in_flight // threads())
    partial = entry / "pixels.partial"
    progress = tqdm(total=len(files), desc="Decoding", unit="image", leave=False, disable=None)
    with contextlib.ExitStack() as stack:
        stack.callback(partial.unlink, missing_ok=True)
        with partial.open("wb") as out, ThreadPoolExecutor(threads()) as pool, progress:
            for start in range(0, len(files), in_flight):
                rows = range(len(files))[start : start + in_flight]
                for images in pool.map(
                    read_rows, (rows[i : i + step] for i in range(0, len(rows), step))
                ):
                    out.writelines(image.data for image in images if keep)
                    progress.update(len(images))
        if faults:
            raise unreadable(sorted(faults))
        # No index may outlive the pixels that it describes.
        (entry / "index").unlink(missing_ok=True)
        partial.replace(entry / "pixels")
    index = _Index(stamps, contents, digests, thumbnails.tobytes(), keep)
    write_sealed(entry / "index", msgspec.msgpack.encode(index))
    return index

"""Decodes files once into an array on disk, and again only where a file has changed."""

import contextlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import PIL
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from tachisto.data.cache.entries import claimed_entry, make_room, read_sealed, write_sealed
from tachisto.data.cache.row_file import RowFile
from tachisto.data.files.depth import FULL, Span, common_range
from tachisto.data.files.images import THUMBNAIL, ImageFormat, decode, decode_for_cache, unreadable
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint, source_files, source_fingerprint
from tachisto.framing import Framing
from tachisto.settings import threads

_FILES_A_TASK = 16
_BYTES_IN_FLIGHT = 100_000_000


class _Index(msgspec.Struct):
    stamps: list[str]  # of each file's name and state on disk
    contents: list[str]  # of each file's bytes, and so the same at any size
    digests: list[str]  # of each image's pixels
    thumbnails: bytes
    spans: dict[int, Span]  # by row, of the images of more than eight bits
    # Each version has a file of its own, since Windows cannot replace one that is open.
    pixels: str | None

    def thumbnail_array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.thumbnails, np.uint8).reshape(-1, *THUMBNAIL)


class Pixels:
    """uint8 (n, height, width, channels), in the order of the files.

    A row that the cache had no room for, or that is damaged, comes from its file.
    """

    def __init__(self, entry: Path, index: _Index, files: list[Path], target: ImageFormat) -> None:
        self._entry, self._digests, self._files, self._target = entry, index.digests, files, target
        self.shape = (len(index.digests), *target.shape)
        self.stored = RowFile(entry / index.pixels, np.uint8, self.shape) if index.pixels else None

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
    # As it was asked for, and with the set's range of pixels.
    image_format: ImageFormat


def load_images(root: Path, files: list[Path], target: ImageFormat) -> DecodedImages:
    stamps = [_stamp(file) for file in files]
    # A set's range is known only once it has been read, and most sets need none.
    index, pixels = _load(root, files, stamps, target)
    if index.spans and target.pixel_range is None:
        found = common_range({files[row]: span for row, span in sorted(index.spans.items())})
        target = replace(target, pixel_range=found)
        if found != FULL:
            index, pixels = _load(root, files, stamps, target)
    return DecodedImages(pixels, index.thumbnail_array(), index.digests, index.contents, target)


def _load(
    root: Path, files: list[Path], stamps: list[str], target: ImageFormat
) -> tuple[_Index, Pixels]:
    needed = len(files) * math.prod(target.shape)
    decoder = (
        PIL.__version__,
        source_fingerprint(source_files(own.__module__ for own in (decode, Span, Framing))),
    )
    with claimed_entry("images", str(root.resolve()), asdict(target), decoder) as entry:
        index = _read(entry, target)
        if index is None or index.stamps != stamps:
            index = _write(entry, files, stamps, target, index, make_room(entry, needed))
        elif not index.pixels and make_room(entry, needed):
            index = _write(entry, files, stamps, target, None, keep=True)
        for old in entry.glob("pixels-*"):
            with contextlib.suppress(PermissionError):  # On Windows, a reader still holds it.
                if old.name != index.pixels:
                    old.unlink()
        return index, Pixels(entry, index, files, target)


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
    if not (index := msgspec.msgpack.decode(content, type=_Index)).pixels:
        return index
    pixels, size = entry / index.pixels, len(index.stamps) * math.prod(target.shape)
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
    if earlier and earlier.pixels:
        known = {stamp: row for row, stamp in enumerate(earlier.stamps)}
        old = RowFile(entry / earlier.pixels, np.uint8, (len(earlier.stamps), *target.shape))
    contents, digests = [""] * len(files), [""] * len(files)
    thumbnails = np.zeros((len(files), *THUMBNAIL), dtype=np.uint8)
    spans: dict[int, Span] = {}
    faults: list[str] = []

    def read_row(row: int) -> NDArray[np.uint8]:
        if earlier and (before := known.get(stamps[row])) is not None:
            contents[row], digests[row] = earlier.contents[before], earlier.digests[before]
            thumbnails[row] = earlier.thumbnail_array()[before]
            if before in earlier.spans:
                spans[row] = earlier.spans[before]
            if fingerprint(image := old[before]) == digests[row]:
                return image
        content = files[row].read_bytes()
        image, thumbnails[row], span = decode_for_cache(files[row], target, content)
        if span:
            spans[row] = span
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
        partial.rename(entry / (name := f"pixels-{os.urandom(8).hex()}"))
    index = _Index(stamps, contents, digests, thumbnails.tobytes(), spans, name if keep else None)
    write_sealed(entry / "index", msgspec.msgpack.encode(index))
    return index

"""Decodes files once into an array on disk, and again only where a file has changed."""

import json
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL
from numpy.typing import NDArray
from tqdm import tqdm

from tachisto.data.cache import claimed_entry
from tachisto.data.images import ImageFormat, decode, unreadable
from tachisto.data.row_file import RowFile
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint

_FILES_A_TASK = 16
_FILES_IN_FLIGHT = 512
_SKETCH = (8, 8)


@dataclass(frozen=True)
class DecodedImages:
    pixels: RowFile  # uint8 (n, height, width, channels), in the order of the files
    sketches: NDArray[np.uint8]  # the same at 8×8
    digests: list[str]  # of each image's pixels
    contents: list[str]  # of each file's bytes, and so the same at any size
    stamps: list[str]  # of each file's name and state on disk


def load_images(root: Path, files: list[Path], target: ImageFormat) -> DecodedImages:
    stamps = [_stamp(file) for file in files]
    with claimed_entry("images", str(root.resolve()), asdict(target), PIL.__version__) as entry:
        cached = _read(entry, target)
        if cached is None or cached.stamps != stamps:
            _write(entry, files, stamps, target, cached)
            cached = _read(entry, target)
    assert cached is not None
    return cached


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return ""  # Decoding names the fault, together with those of the other files.
    # The change time catches an edit that keeps the size and restores the modification time.
    return f"{file.absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read(entry: Path, target: ImageFormat) -> DecodedImages | None:
    try:
        index = json.loads((entry / "index.json").read_bytes())
        shape = (len(index["stamps"]), *target.shape)
        pixels = RowFile(entry / "pixels", np.uint8, shape)
        sketches = np.fromfile(entry / "sketches", np.uint8).reshape(shape[0], *_SKETCH, shape[3])
    except (OSError, ValueError):
        return None
    return DecodedImages(pixels, sketches, index["digests"], index["contents"], index["stamps"])


def _write(
    entry: Path,
    files: list[Path],
    stamps: list[str],
    target: ImageFormat,
    earlier: DecodedImages | None,
) -> None:
    needed = len(files) * math.prod(target.shape)
    if needed > shutil.disk_usage(entry).free:
        raise InputError(
            f"The decoded images need {needed / 1e9:.1f} GB, more than is free in {entry}. "
            "Point TACHISTO_CACHE at a larger disk, or lower data.size."
        )
    known = {stamp: row for row, stamp in enumerate(earlier.stamps)} if earlier else {}
    contents, digests = [""] * len(files), [""] * len(files)
    sketches = np.zeros((len(files), *_SKETCH, target.shape[2]), dtype=np.uint8)
    faults: list[str] = []

    def read_rows(first: int) -> list[NDArray[np.uint8]]:
        images = []
        for row in range(first, min(first + _FILES_A_TASK, len(files))):
            try:
                if earlier and stamps[row] in known:
                    images.append(earlier.pixels[known[stamps[row]]])
                    contents[row] = earlier.contents[known[stamps[row]]]
                else:
                    content = files[row].read_bytes()
                    images.append(decode(files[row], target, content))
                    contents[row] = fingerprint(content)
                digests[row] = fingerprint(images[-1])
                cv2.resize(images[-1], _SKETCH, sketches[row], interpolation=cv2.INTER_AREA)
            except InputError as fault:
                faults.append(str(fault))
            except OSError as error:
                faults.append(f"{files[row]}: {error.strerror}")
        return images

    partial = entry / "pixels.partial"
    progress = tqdm(total=len(files), desc="Decoding", unit="image", leave=False, disable=None)
    with partial.open("wb") as out, ThreadPoolExecutor(os.cpu_count()) as pool, progress:
        for start in range(0, len(files), _FILES_IN_FLIGHT):
            firsts = range(start, min(start + _FILES_IN_FLIGHT, len(files)), _FILES_A_TASK)
            for images in pool.map(read_rows, firsts):
                out.writelines(image.data for image in images)
                progress.update(len(images))
    if faults:
        partial.unlink()
        raise unreadable(sorted(faults))
    # No index may outlive the pixels that it describes.
    (entry / "index.json").unlink(missing_ok=True)
    partial.replace(entry / "pixels")
    sketches.tofile(entry / "sketches")
    index = {"stamps": stamps, "digests": digests, "contents": contents}
    (entry / "index.json").write_text(json.dumps(index))

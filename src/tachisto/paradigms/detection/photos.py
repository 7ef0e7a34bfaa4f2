"""The user's photographs and their true boxes."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.data.files.depth import PixelRange, range_notes
from tachisto.data.files.images import decode_whole, pixel_range_of
from tachisto.data.source import listed_counts
from tachisto.fingerprints import content_fingerprint, fingerprint
from tachisto.paradigms.detection.analysis.boxes import Floats, TrueBoxes
from tachisto.paradigms.detection.boxed import BoxedImages, BoxedSet
from tachisto.paradigms.detection.formats.annotations import Photo
from tachisto.paradigms.detection.formats.readers import read_annotations
from tachisto.settings import (
    Count,
    File,
    FileOrFolder,
    Folder,
    Names,
    Seed,
    Text,
    checked,
    threads,
)

# By EXIF orientation: whether the upright image's x and y run backwards in the stored one.
_REVERSED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
_PIXELS_A_BATCH = 50_000_000


class Photos(BoxedSet):
    def __init__(
        self, photos: list[Photo], truth: TrueBoxes, pixel_range: Sequence[int] | None = None
    ) -> None:
        self.photos, self.truth = photos, truth
        self.pixel_range = pixel_range or pixel_range_of(photo.path for photo in photos)
        self.names = [photo.name for photo in photos]
        self.digests = [fingerprint(photo.path.read_bytes()) for photo in photos]
        if range_notes(self.pixel_range):
            self.digests = [fingerprint(digest, self.pixel_range) for digest in self.digests]

    def images(self, rows: Sequence[int]) -> NDArray[np.uint8]:
        decode = partial(decode_whole, pixel_range=self.pixel_range)
        with ThreadPoolExecutor(threads()) as pool:
            return np.stack(list(pool.map(decode, (self.photos[row].path for row in rows))))

    def batches(self, rows: Sequence[int], size: int) -> list[Sequence[int]]:
        """Only images of one size share a batch, since padding changes what a detector finds."""
        alike = defaultdict(list)
        for row in rows:
            photo = self.photos[row]
            alike[photo.width, photo.height, photo.turn].append(row)
        return [
            batch
            for (width, height, _), group in alike.items()
            for batch in BoxedSet.batches(
                self, group, min(size, _PIXELS_A_BATCH // (width * height) or 1)
            )
        ]

    def picture(self, row: int) -> NDArray[np.uint8]:
        return decode_whole(self.photos[row].path, self.photos[row].turn == 1, self.pixel_range)

    def to_own_frame(self, row: int, corners: Floats) -> Floats:
        photo = self.photos[row]
        if photo.turn == 1:
            return corners
        points = corners.reshape(-1, 2, 2)
        points = np.where(_REVERSED[photo.turn], [photo.height, photo.width] - points, points)
        return np.sort(points[..., ::-1], axis=1).reshape(-1, 4)


class AnnotatedPhotos(BoxedImages):
    """`annotations` is a COCO, Label Studio, CVAT or CSV file, or a VOC, YOLO or LabelMe folder.

    `classes` restricts the scoring, and `rename` gives the file's classes the detector's names.
    """

    shareable = True
    test: Photos

    @checked
    def __init__(
        self,
        root: Folder,
        annotations: FileOrFolder,
        classes: Names | Text | None = None,
        rename: dict[Any, Any] | None = None,
        batch_size: Count = 8,
        seed: Seed = 0,
        class_names: File | None = None,
        pixel_range: PixelRange | None = None,
    ) -> None:
        super().__init__(batch_size, seed)
        self.root, self.source = Path(root).expanduser(), Path(annotations).expanduser()
        self._wanted, self._rename = classes, rename
        self._names_file = Path(class_names).expanduser() if class_names else None
        self._pixel_range = pixel_range

    def contents(self) -> list[str]:
        read = self.annotations
        boxes = np.bincount(read.truth.label, minlength=len(self.classes)).tolist()
        scored = {self.classes[label]: boxes[label] for label in np.flatnonzero(read.scored)}
        return [listed_counts("Boxes", scored), f"Images: {len(self.test):,}"]

    def setup(self, stage: str | None = None) -> None:
        if self.fingerprint:
            return
        self.annotations = read = read_annotations(
            self.root, self.source, self._wanted, self._rename, self._names_file
        )
        self.test, self.classes = Photos(read.photos, read.truth, self._pixel_range), read.classes
        self.notes += read.notes + range_notes(self.test.pixel_range)
        self.fingerprint = fingerprint(
            self.test.digests,
            self.test.names,
            self.classes,
            *vars(read.truth).values(),
            # Its ids say what stored detections mean.
            content_fingerprint(self.source) if self.source.is_file() else None,
        )

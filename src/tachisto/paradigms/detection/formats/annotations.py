"""What the reader of every format fills in, and the checks that they share."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.images import read_header
from tachisto.data.files.text import Faults
from tachisto.errors import InputError, unknown
from tachisto.paradigms.detection.analysis.boxes import Detections, Flags, TrueBoxes
from tachisto.paradigms.detection.formats.names import class_key

# Says where in which file something stands. Called only for a message, since it can be slow.
Place = Callable[[], str]
Points = Sequence[Sequence[float]]
_SLACK = 2  # pixels by which a box may pass the image's edge without a note


@dataclass(frozen=True)
class Photo:
    name: str
    path: Path
    # Of the frame that its boxes are in.
    width: int
    height: int
    # Its EXIF orientation where that frame is the stored pixels', and 1 where it is the viewer's.
    turn: int = 1


class Annotations:
    truth: TrueBoxes
    scored: Flags  # by class

    def __init__(self, root: Path, rename: dict[str, str]) -> None:
        self.finder, self.faults = ImageFinder(root), Faults()
        self.photos: list[Photo] = []
        self.classes: list[str] = []
        # The numbers by which the file knows its images and classes, in formats that have them.
        self.image_ids: dict[int | str, int] = {}
        self.class_ids: dict[int | str, int] = {}
        # Those of `class_ids` that only stand above the others, as Roboflow's first does.
        self.headings: set[int | str] = set()
        self.rows: dict[str, int] = {}  # by photo's name
        self.first_box: dict[int, Place] = {}  # by class
        self.notes: list[str] = []
        self._rename = {class_key(str(old)): str(new) for old, new in rename.items()}
        self._labels: dict[str, int] = {}
        self._by_key: dict[str, int] = {}
        self._boxes: list[tuple[float, ...]] = []
        self._overhanging: list[Place] = []
        self._flat: list[Place] = []
        # Boxes that were turned, outlines and the like; and shapes that enclose nothing.
        self.enclosed = 0
        self.passed_over: Counter[str] = Counter()

    def photo(self, given: str, width: float = 0, height: float = 0) -> int:
        """An image's row. The size, if the file states one, tells which frame its boxes are in."""
        name = self.finder.require(given)
        if name not in self.rows:
            path = self.finder.files[name]
            stored, orientation = read_header(path)
            shown = stored[::-1] if orientation > 4 else stored
            if width and height and (width, height) != shown:
                if (width, height) != stored:
                    raise InputError(
                        f"{name} is {shown[0]}×{shown[1]}, but was labelled at {width:g}×"
                        f"{height:g}. Use the images that were labelled, or scale the boxes."
                    )
                self.photos.append(Photo(name, path, *stored, turn=orientation))
            else:
                self.photos.append(Photo(name, path, *shown))
            self.rows[name] = len(self.photos) - 1
        return self.rows[name]

    def numbered(self) -> list[int | str]:
        """The file's numbers for its classes, in rising order."""
        return sorted(
            self.class_ids.keys() - self.headings, key=lambda key: (isinstance(key, str), key)
        )

    def renamed(self, name: str) -> str:
        return self._rename.get(class_key(name), name.strip())

    def label(self, name: str) -> int:
        if name not in self._labels:
            if not name.strip():
                raise InputError("The class is blank. Name it.")
            renamed = self.renamed(name)
            self._labels[name] = self._by_key.setdefault(class_key(renamed), len(self.classes))
            self.classes += [renamed] * (self._labels[name] == len(self.classes))
        return self._labels[name]

    def box(
        self,
        place: Place,
        row: int,
        label: int,
        xywh: Sequence[float],
        area: float | None = None,
        crowd: bool = False,
        difficult: bool = False,
    ) -> None:
        (x, y, w, h), photo = xywh, self.photos[row]
        if not (w >= 0 and h >= 0):
            raise InputError(
                f"The box is {w:g} wide and {h:g} high. Neither may be below 0: right is beyond "
                "left, and bottom below top."
            )
        if not (0 <= x + w / 2 <= photo.width and 0 <= y + h / 2 <= photo.height):
            raise InputError(
                f"The box from ({x:g}, {y:g}) to ({x + w:g}, {y + h:g}) lies mostly outside "
                f"{photo.name}, which is {photo.width}×{photo.height}. Give pixels of the whole "
                "image, from its top left corner."
            )
        if max(-x, -y, x + w - photo.width, y + h - photo.height) > _SLACK:
            self._overhanging.append(place)
        if not w * h:
            self._flat.append(place)
        self.first_box.setdefault(label, place)
        self._boxes.append((row, label, *xywh, w * h if area is None else area, crowd, difficult))

    def shape(self, place: Place, row: int, label: str, points: Points, **flags: Any) -> None:
        """Any other shape than an upright box."""
        (x1, y1), (x2, y2) = np.min(points, axis=0).tolist(), np.max(points, axis=0).tolist()
        self.box(place, row, self.label(label), from_corners(x1, y1, x2, y2), **flags)
        self.enclosed += not all(x in (x1, x2) and y in (y1, y2) for x, y in points)

    def finish(self, source: Path) -> None:
        self.faults.refuse()
        if not self._boxes:
            raise InputError(f"{source} holds no boxes. Check data.annotations.")
        columns = np.array(self._boxes, dtype=np.float64)
        if columns[:, 2:6].max() <= 1.01:
            raise InputError(f"The boxes of {source} are shares of the image. Give pixels.")
        if len(self._flat) > len(self._boxes) / 2:
            raise InputError(
                f"{self._flat[0]()}: Like most in this file, the box has no width or height. Give "
                "boxes, and not points."
            )
        if self._flat:
            self.notes.append(
                f"{len(self._flat):,} box(es) have no width or height, and count as missed, as in "
                f"COCO's own scoring. The first: {self._flat[0]()}."
            )
        if self.enclosed:
            self.notes.append(
                f"{self.enclosed:,} rotated box(es) or outline(s) are scored as the upright boxes "
                "around them."
            )
        self.notes += [f"Left out {count:,} {kind}." for kind, count in self.passed_over.items()]
        if self._overhanging:
            self.notes.append(
                f"{len(self._overhanging):,} box(es) reach past their image's edge, and are "
                f"scored as given. The first: {self._overhanging[0]()}."
            )
        if turned := sum(photo.turn != 1 for photo in self.photos):
            self.notes.append(
                f"{turned:,} image(s) were labelled without their EXIF rotation. The detector "
                "sees them upright, and its boxes are turned back."
            )
        if unlisted := [name for name in self.finder.files if name not in self.rows]:
            self.notes.append(
                f"{len(unlisted):,} image(s) in data.root are not in the annotations and are "
                f"left out, such as {unlisted[0]}."
            )
        image, label = columns[:, :2].T.astype(np.intp)
        crowd, difficult = columns[:, 7:].T.astype(np.bool_)
        self.truth = TrueBoxes(image, label, columns[:, 2:6], columns[:, 6], crowd, difficult)

    def restrict(self, classes: Sequence[str]) -> None:
        keys, wanted = list(map(class_key, self.classes)), list(map(str, classes))
        for name in wanted:
            if class_key(name) not in self._by_key:
                raise unknown("class in data.classes", name, self.classes)
        self.scored = np.isin(keys, list(map(class_key, wanted)))
        if not (self.scored[self.truth.label] & self.truth.required).any():
            raise InputError(
                "There is no box to find: those of the scored classes are absent, crowds or "
                "difficult. Check data.classes."
            )

    def by_name(self, found: Detections, names: list[str]) -> tuple[Detections, list[str], Flags]:
        """The detections under these classes and then their own others, and which are scored."""
        known = {class_key(name): name for name in self.classes}
        for name in names:
            known.setdefault(class_key(name), name)
        places = {key: place for place, key in enumerate(known)}
        labels = np.array([places[class_key(name)] for name in names], dtype=np.intp)
        scored = np.pad(self.scored, (0, len(known) - len(self.scored)))
        return replace(found, label=labels[found.label]), list(known.values()), scored

    def require_known(self, detector_classes: Sequence[str]) -> None:
        """Refuse to score a class that the detector cannot name, which would look like misses."""
        known = {class_key(name): name for name in detector_classes}
        for label, place in self.first_box.items():
            if self.scored[label] and class_key(self.classes[label]) not in known:
                fault = unknown("class", self.classes[label], known.values())
                raise InputError(
                    f"{place()}: {fault}\nThose are the detector's classes. Correct the file, map "
                    "its name with data.rename={old:new}, or score only some classes, as with "
                    "data.classes=[car]."
                )


@contextmanager
def noting_faults(place: Place, into: Annotations) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        into.faults.add(place(), fault)


def line_of(file: Path, number: int | None) -> Place:
    return lambda: f"{file}, line {number}"


def from_corners(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    # Rounded, so that corners and sides that were written from one box give that box.
    return [round(value, 6) for value in (x1, y1, x2 - x1, y2 - y1)]


def turned_corners(xywh: Sequence[float], degrees: float, pivot: float = 0.5) -> Points:
    """Clockwise on the screen, about the centre or, with a `pivot` of 0, the top left corner."""
    x, y, w, h = xywh
    if min(w, h) < 0:
        raise InputError(f"The box is {w:g} wide and {h:g} high. Neither may be below 0.")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    arms = [((i - pivot) * w, (j - pivot) * h) for i in (0, 1) for j in (0, 1)]
    x, y = x + pivot * w, y + pivot * h
    return [(round(x + a * cos - b * sin, 6), round(y + a * sin + b * cos, 6)) for a, b in arms]


def ellipse_extent(x: float, y: float, across: float, down: float, degrees: float = 0) -> Points:
    """Its outermost reach in each direction, from its centre and radii."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    wide, high = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return [(x - wide, y), (x + wide, y), (x, y - high), (x, y + high)]


def refuse_unexplained_angle(degrees: float | None) -> None:
    if degrees:
        raise InputError(
            f"The box is rotated by {degrees:g}, and tools differ in the unit and the pivot. "
            "Export it in CVAT's or Label Studio's own format, or give the upright box around it."
        )
